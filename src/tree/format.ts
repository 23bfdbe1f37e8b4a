// A file or a folder as one stream. It is a series of frames: a type, a size, and that many bytes.
// SURVEY comes first, then each ENTRY with the DATA of a file, then END. FAILED can come anywhere,
// and so can IRREGULAR.

export const SURVEY = 1;
export const ENTRY = 2;
export const DATA = 3;
export const END = 4;
/** In place of SURVEY: there is nothing at the path. Holds the cause. */
export const MISSING = 5;
export const FAILED = 6;
/** Holds an Irregularity's number, and the name of the entry that it concerns. */
export const IRREGULAR = 7;
/** Before the last byte of a file that was written to: a second reading of the others, to compare. */
export const REREAD = 8;
/** In place of DATA: a whole deflate stream of at most DEFLATED_PIECE_BYTES. */
export const DEFLATED = 9;

export const DEFLATED_PIECE_BYTES = 512 * 1024;
/** libdeflate's quickest that stays within a tenth of the size that Argo's executor stores. */
export const LIBDEFLATE_LEVEL = 2;

export const FRAME_HEADER_BYTES = 5;

// Far above real use, so that a runaway tree or a hostile archive is refused early.
export const MOST_ENTRIES = 5_000_000;
export const MOST_DEPTH = 512;
export const LONGEST_NAME_BYTES = 4095;

/** `other` is a socket, a FIFO or a device. */
export type EntryKind = 'file' | 'folder' | 'symlink' | 'other';

/**
 * What the reading met. A file that `grew` or was `touched` also counts as `rewritten` if bytes
 * that were read already have changed. `unmatched` concerns no entry, but a glob.
 */
export type Irregularity = 'grew' | 'touched' | 'rewritten' | 'shrank' | 'vanished' | 'unmatched';

export interface Entry {
  kind: EntryKind;
  /** Its parts are joined by `/`. Empty for the root. */
  name: Buffer;
  /** A symlink's target, or the name of an earlier entry that is the same file. Otherwise empty. */
  link: Buffer;
  /** Without the type's bits. */
  mode: number;
  uid: number;
  gid: number;
  /** Seconds since 1970. */
  modified: number;
  size: number;
}

export interface Survey {
  entries: number;
  bytes: number;
  /** The latest change of any entry. NaN if it is so recent that another could have the same time. */
  changedMs: number;
}

const KINDS: EntryKind[] = ['file', 'folder', 'symlink', 'other'];
const IRREGULARITIES: Irregularity[] = ['grew', 'touched', 'shrank', 'vanished', 'unmatched'];
const ENTRY_NUMBERS_BYTES = 7 * 8;

export function isUnchanged(earlier: Survey, later: Survey): boolean {
  return (
    earlier.changedMs === later.changedMs &&
    earlier.entries === later.entries &&
    earlier.bytes === later.bytes
  );
}

export function encodeSurvey(survey: Survey): Buffer {
  return encodeNumbers([survey.entries, survey.bytes, survey.changedMs]);
}

export function decodeSurvey(payload: Buffer): Survey {
  return {
    entries: payload.readDoubleLE(0),
    bytes: payload.readDoubleLE(8),
    changedMs: payload.readDoubleLE(16),
  };
}

export function encodeEntry(entry: Entry): Buffer {
  const { mode, uid, gid, modified, size, name } = entry;
  const numbers = [KINDS.indexOf(entry.kind), mode, uid, gid, modified, size, name.length];
  return Buffer.concat([encodeNumbers(numbers), name, entry.link]);
}

export function decodeEntry(payload: Buffer): Entry {
  const nameEnd = ENTRY_NUMBERS_BYTES + payload.readDoubleLE(48);
  return {
    kind: KINDS[payload.readDoubleLE(0)] ?? 'other',
    mode: payload.readDoubleLE(8),
    uid: payload.readDoubleLE(16),
    gid: payload.readDoubleLE(24),
    modified: payload.readDoubleLE(32),
    size: payload.readDoubleLE(40),
    name: payload.subarray(ENTRY_NUMBERS_BYTES, nameEnd),
    link: payload.subarray(nameEnd),
  };
}

export function irregularFrame(kind: Irregularity, name: Buffer): Buffer {
  return frame(IRREGULAR, Buffer.concat([encodeNumbers([IRREGULARITIES.indexOf(kind)]), name]));
}

export function decodeIrregularity(payload: Buffer): { kind: Irregularity; name: Buffer } {
  return {
    kind: IRREGULARITIES[payload.readDoubleLE(0)] ?? 'rewritten',
    name: payload.subarray(8),
  };
}

export function frame(type: number, payload: Buffer): Buffer {
  const header = Buffer.alloc(FRAME_HEADER_BYTES);
  framed(header, type, payload.length);
  return Buffer.concat([header, payload]);
}

/** Makes a frame of `size` bytes that are in their place already. Gives the frame's size. */
export function framed(room: Buffer, type: number, size: number): number {
  room.writeUInt8(type, 0);
  room.writeUInt32LE(size, 1);
  return FRAME_HEADER_BYTES + size;
}

function encodeNumbers(numbers: number[]): Buffer {
  const bytes = Buffer.alloc(numbers.length * 8);
  numbers.forEach((value, index) => {
    bytes.writeDoubleLE(value, index * 8);
  });
  return bytes;
}
