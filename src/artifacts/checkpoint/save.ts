import { quote } from '../../base/errors.ts';
import { noteGarbage } from '../../base/garbage.ts';
import { framesOf, KEPT, LOG } from '../../handover/checkpoint/frames.ts';
import type { Entry, Survey } from '../../tree/format.ts';
import { DATA, decodeEntry, decodeSurvey, ENTRY, SURVEY } from '../../tree/format.ts';
import type { Bytes } from '../../tree/item.ts';
import type { Listed, Manifest, Piece } from './manifest.ts';
import { entriesOf, ManifestWriter, sizeOf } from './manifest.ts';
import type { PieceWriter } from './pieces.ts';

/** What V8 makes for one entry, and would let pile up. */
const GARBAGE_PER_ENTRY = 2048;

export interface Snapshot {
  manifest: Manifest;
  /** False if it differs from the one before only in logs. */
  isNewGeneration: boolean;
}

/** Stores the pieces of one save of the emissary's. `base` is the save that its KEPT files are in. */
export async function storePieces(
  messages: Bytes,
  base: Manifest | undefined,
  writer: PieceWriter,
  onSurvey: (survey: Survey) => void,
): Promise<Snapshot> {
  const manifest = new ManifestWriter();
  await using earlier = new Earlier(base);
  let savedMs = 0;
  let open: { entry: Listed; size: number; old: Listed | undefined; isKept: boolean } | undefined;
  let isNewGeneration = false;

  async function closeEntry(nextName: string): Promise<void> {
    if (open === undefined) return;
    const { entry, size, old, isKept } = open;
    entry.parts = isKept
      ? (old?.parts ?? []).map(([piece, ...place]) => [
          writer.numberOf(earlier.piece(piece)),
          ...place,
        ])
      : await writer.endFile();
    if (sizeOf(entry) !== size) throw new Error(`${quote(entry.name)} did not come whole`);
    const isAsBefore =
      old?.kind === entry.kind && old.link === entry.link && (isKept || size + sizeOf(old) === 0);
    // A new folder that holds something counts by what it holds.
    const holdsSome = entry.kind === 'folder' && nextName.startsWith(`${entry.name}/`);
    if (!isAsBefore && !entry.isLog && !holdsSome) isNewGeneration = true;
    manifest.add(entry);
    noteGarbage(GARBAGE_PER_ENTRY);
  }

  for await (const message of messages) {
    for (const { type, payload } of framesOf(message)) {
      if (type === SURVEY) {
        savedMs = decodeSurvey(payload).changedMs;
        onSurvey(decodeSurvey(payload));
      } else if (type === ENTRY) {
        const given = decodeEntry(payload);
        const entry = listed(given);
        await closeEntry(entry.name);
        const old = await earlier.find(entry.name);
        open = { entry, size: given.size, old, isKept: false };
        writer.beginFile(earlier.wholePiecesOf(old));
      } else if (open && type === DATA && !open.isKept) await writer.write(payload);
      else if (open && type === LOG) open.entry.isLog = true;
      else if (open && type === KEPT) open.isKept = true;
      else throw new Error('the copy from the main container is corrupt');
    }
  }
  await closeEntry('');
  await earlier.find(undefined);
  await writer.finish();
  isNewGeneration ||= earlier.hasLostState || base === undefined;
  return { manifest: manifest.finish(savedMs, writer.pieces), isNewGeneration };
}

function listed({ name, kind, link, mode, uid, gid, modified }: Entry): Listed {
  if (kind === 'other') throw new Error('the copy from the main container is corrupt');
  return {
    name: String(name),
    kind,
    link: String(link),
    mode,
    uid,
    gid,
    modified,
    isLog: false,
    parts: [],
  };
}

/** Goes through the last manifest in step with the new entries, which come in the same order. */
class Earlier implements AsyncDisposable {
  /** Whether an entry that is no log was passed over. */
  hasLostState = false;
  private readonly pieces: Piece[];
  private readonly entries: AsyncGenerator<Listed> | undefined;
  private next: Listed | undefined;

  constructor(manifest: Manifest | undefined) {
    this.pieces = manifest?.pieces ?? [];
    this.entries = manifest && entriesOf(manifest);
  }

  /** Without a name, it passes over all that is left. */
  async find(name: string | undefined): Promise<Listed | undefined> {
    while ((this.next ??= (await this.entries?.next())?.value)) {
      const entry = this.next;
      const order = name === undefined ? -1 : compareInWalk(entry.name, name);
      if (order > 0) break;
      this.next = undefined;
      if (order === 0) return entry;
      if (!entry.isLog) this.hasLostState = true;
    }
    return undefined;
  }

  piece(number: number): Piece {
    const piece = this.pieces[number];
    if (piece === undefined) throw new Error('the last manifest lacks a piece');
    return piece;
  }

  wholePiecesOf(entry: Listed | undefined): Map<number, Piece> {
    const places = new Map<number, Piece>();
    let position = 0;
    for (const [number, , size] of entry?.parts ?? []) {
      if (this.piece(number).size === size) places.set(position, this.piece(number));
      position += size;
    }
    return places;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.entries?.return(undefined);
  }
}

/** A walk sorts the names in each folder by their bytes, and enters a folder before it goes on. */
function compareInWalk(first: string, second: string): number {
  const key = (name: string): Buffer => Buffer.from(name.replaceAll('/', '\0'));
  return first === second ? 0 : Buffer.compare(key(first), key(second));
}
