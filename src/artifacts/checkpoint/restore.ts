import { createHash } from 'node:crypto';
import { readTar } from '../../archive/read-tar.ts';
import { quote } from '../../base/errors.ts';
import { noteGarbage } from '../../base/garbage.ts';
import { TaskGroup } from '../../base/task-group.ts';
import type { RestoreSink } from '../../handover/checkpoint/receive.ts';
import type { EntryKind } from '../../tree/format.ts';
import type { Bytes, Item } from '../../tree/item.ts';
import type { Manifest, Piece } from './manifest.ts';
import { Damaged, entriesOf, sizeOf } from './manifest.ts';

const GARBAGE_PER_ENTRY = 2048;

/** Runs `use` on a piece's bytes, and again if their reading must start afresh. */
export type LoadPiece = (piece: Piece, use: (bytes: Bytes) => Promise<void>) => Promise<void>;

/** Lists the entries, and then loads each piece once, wherever its bytes go. */
export async function restoreSnapshot(
  manifest: Manifest,
  load: LoadPiece,
  atOnce: number,
  sink: RestoreSink,
): Promise<void> {
  /** For each piece, four numbers a use: the entry, the place in its file, and the start and size in the piece. */
  const uses = manifest.pieces.map((): number[] => []);
  const check = nameChecker();
  let index = 0;
  for await (const entry of entriesOf(manifest)) {
    check(entry.name, entry.kind);
    const [name, link] = [Buffer.from(entry.name), Buffer.from(entry.link)];
    await sink.entry({ ...entry, name, link, size: sizeOf(entry) }, entry.isLog);
    let position = 0;
    for (const [piece, start, size] of entry.parts) {
      uses[piece]?.push(index, position, start, size);
      position += size;
    }
    index++;
    noteGarbage(GARBAGE_PER_ENTRY);
  }
  await using loads = new TaskGroup(atOnce);
  for (const [number, piece] of manifest.pieces.entries()) {
    await loads.start(() => load(piece, (bytes) => spread(piece, bytes, uses[number] ?? [], sink)));
  }
  await loads.finish();
}

async function spread(
  piece: Piece,
  bytes: Bytes,
  uses: number[],
  sink: RestoreSink,
): Promise<void> {
  const hash = createHash('sha256');
  let at = 0;
  for await (const chunk of bytes) {
    hash.update(chunk);
    for (let use = 0; use < uses.length; use += 4) {
      const start = uses[use + 2] ?? 0;
      const from = Math.max(start, at);
      const to = Math.min(start + (uses[use + 3] ?? 0), at + chunk.length);
      if (from >= to) continue;
      await sink.bytes(
        uses[use] ?? 0,
        (uses[use + 1] ?? 0) + from - start,
        chunk.subarray(from - at, to - at),
      );
    }
    at += chunk.length;
  }
  if (hash.digest('hex') !== piece.hash) throw new Damaged(`its piece ${piece.hash} is damaged`);
}

/** Restores an archive of ours, whose one top-level entry is `root`. */
export function restoreArchive(bytes: Bytes, root: string, sink: RestoreSink): Promise<void> {
  const check = nameChecker();
  async function* items(): AsyncIterable<Item> {
    for await (const item of readTar(bytes)) {
      const name = item.name.toString();
      const isInside = name === root || name.startsWith(`${root}/`);
      if (!isInside || item.kind === 'other' || item.isBareLink || item.regions) throw misfit(name);
      check(name.slice(root.length + 1), item.kind);
      yield { ...item, name: item.name.subarray(root.length + 1) };
    }
  }
  return sink.items(items());
}

/** The root comes first, and every other entry lies in a folder that came before it. So none leads outside. */
function nameChecker(): (name: string, kind: EntryKind) => void {
  const folders = new Set<string>();
  let isFirst = true;
  return (name, kind) => {
    const slash = name.lastIndexOf('/');
    const own = name.slice(slash + 1);
    const isPlain =
      !/^\.{0,2}$|\0/.test(own) && !(process.platform === 'win32' && /[\\:]/.test(own));
    const isInFolder = slash !== 0 && folders.has(name.slice(0, Math.max(slash, 0)));
    if (isFirst ? name !== '' : !isPlain || !isInFolder) throw misfit(name);
    isFirst = false;
    if (kind === 'folder') folders.add(name);
  };
}

function misfit(name: string): Error {
  return new Damaged(`its entry ${quote(name)} is out of place`);
}
