import { messageOf } from '../../base/errors.ts';
import type { Fields, Log } from '../../base/log.ts';
import type { Tree } from '../../tree/decoder.ts';
import { refuse } from '../../tree/decoder.ts';
import type { Irregularity } from '../../tree/format.ts';
import type { Item } from '../../tree/item.ts';
import { Meter } from '../meter.ts';
import type { Destination } from './destination.ts';
import type { Packing } from './pack.ts';
import { packInto } from './pack.ts';

export interface SaveOptions {
  /** The artifact's, for the log. */
  name: string;
  log: Log;
  /** Promises that no other save to this destination follows. */
  isLast: boolean;
  /**
   * Any change during an earlier save throws `Changed`. In the last it is a warning, unless a file
   * shrank, or this is set and bytes that were read already have changed.
   */
  isStrict?: boolean;
  signal?: AbortSignal;
}

const WARNINGS: Record<Exclude<Irregularity, 'shrank'> | 'special', string> = {
  grew: 'stored files that grew meanwhile as they were when opened',
  touched: 'stored files that were written to while they were read',
  rewritten: 'stored files that were rewritten while they were read, and may mix two versions',
  vanished: 'left out files that were removed meanwhile',
  unlisted: "left out folders that can't be read",
  special: 'left sockets, FIFOs and devices out',
};

/** Reads, packs and stores as one stream. If the tree fails, its own error is thrown. */
export async function saveTree(
  tree: Tree,
  destination: Destination,
  packing: Packing,
  { name, log, isLast, signal, isStrict }: SaveOptions,
): Promise<void> {
  using meter = new Meter(log, 'saving', name);
  meter.total = tree.survey.bytes;
  meter.share = destination.storedShare;
  const warnings = new Map<string, Fields>();
  const warn = (about: keyof typeof WARNINGS, entry: Buffer): void => {
    const { first = entry.toString() || '.', count = 0 } = warnings.get(WARNINGS[about]) ?? {};
    warnings.set(WARNINGS[about], { artifact: name, count: String(Number(count) + 1), first });
  };
  tree.onIrregular = (kind, entry) => {
    const isTorn = kind === 'rewritten' && isStrict;
    // Argo's executor passes over such a folder too, as it must over a volume's lost+found.
    const isRefused = kind === 'unlisted' ? packing.format !== 'none' : !isLast;
    if (isRefused || isTorn || kind === 'shrank') refuse(kind, entry);
    warn(kind, entry);
  };

  // The store would pass it on as an error of its own.
  let treeFailure: unknown;
  async function* watched<T>(source: AsyncIterable<T>): AsyncIterable<T> {
    try {
      for await (const value of source) {
        signal?.throwIfAborted();
        yield value;
      }
    } catch (error) {
      throw (treeFailure ??= error);
    }
  }
  async function* items(): AsyncIterable<Item> {
    for await (const item of watched(tree.items)) {
      if (item.kind === 'other') warn('special', item.name);
      else yield { ...item, content: meter.counting(watched(item.content)) };
    }
  }

  try {
    await packInto(destination, tree, items(), packing, isLast);
  } catch (cause) {
    const doing = `failed to save to ${destination.description}`;
    throw treeFailure ?? new Error(`${doing}: ${messageOf(cause)}`, { cause });
  }
  for (const [message, fields] of warnings) log.warn(message, fields);
  meter.summarize('saved', destination.description);
}
