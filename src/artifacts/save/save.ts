import { messageOf } from '../../base/errors.ts';
import type { Fields, Log } from '../../base/log.ts';
import type { OnIrregular, Tree } from '../../tree/decoder.ts';
import { refuse } from '../../tree/decoder.ts';
import type { Irregularity } from '../../tree/format.ts';
import type { Item } from '../../tree/item.ts';
import { Meter } from '../meter.ts';
import type { Destination } from './destination.ts';
import type { Packing } from './pack.ts';
import { packInto } from './pack.ts';

export type Tolerable = Extract<Irregularity, 'grew' | 'touched' | 'vanished'>;

export interface SaveOptions {
  /** The artifact's, for the log. */
  name: string;
  log: Log;
  /** The changes that are only a warning. Any other throws `Changed`, and no half object stays. */
  tolerates: Tolerable[];
  /** Whether the commands have ended. */
  isLast: boolean;
  signal?: AbortSignal;
}

const WARNINGS = {
  grew: 'stored files that grew meanwhile as they were when opened',
  vanished: 'left out files that were removed meanwhile',
  special: 'left sockets, FIFOs and devices out',
};

/** Reads, packs and stores as one stream. If the tree fails, its own error is thrown. */
export async function saveTree(
  tree: Tree,
  destination: Destination,
  packing: Packing,
  { name, log, tolerates, signal }: SaveOptions,
): Promise<void> {
  using meter = new Meter(log, 'saving', name);
  meter.total = tree.survey.bytes;
  meter.share = destination.storedShare;
  const warnings = new Map<string, Fields>();
  const warn = (about: keyof typeof WARNINGS, entry: Buffer): void => {
    const { first = entry.toString() || '.', count = 0 } = warnings.get(WARNINGS[about]) ?? {};
    warnings.set(WARNINGS[about], { artifact: name, count: String(Number(count) + 1), first });
  };
  const onIrregular: OnIrregular = (kind, entry) => {
    if (kind === 'unmatched') {
      log.warn('a glob matches nothing', { artifact: name, glob: entry.toString() });
    } else if (!tolerates.some((each) => each === kind)) refuse(kind, entry);
    else if (kind === 'grew' || kind === 'vanished') warn(kind, entry);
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
    for await (const item of watched(tree.items(onIrregular))) {
      if (item.kind === 'other') warn('special', item.name);
      else yield { ...item, content: meter.counting(watched(item.content)) };
    }
  }

  try {
    await packInto(destination, tree, items(), packing);
  } catch (cause) {
    const doing = `failed to save to ${destination.description}`;
    throw treeFailure ?? new Error(`${doing}: ${messageOf(cause)}`, { cause });
  }
  for (const [message, fields] of warnings) log.warn(message, fields);
  meter.summarize('saved', destination.description);
}
