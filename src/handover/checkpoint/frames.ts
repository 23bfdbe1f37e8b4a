// What checkpoints add to the frames of tree/format.ts. A message holds only whole frames.
//
// A save is a SURVEY, and then each ENTRY in the order of a walk, with a file's DATA or KEPT.
// A restore is each ENTRY, with a file's DATA either right after it or later after a SEEK, and an END.
import { FRAME_HEADER_BYTES } from '../../tree/format.ts';

/** After an ENTRY: the file is a log. */
export const LOG = 32;
/** In place of DATA: the file is as in the last save that was stored. */
export const KEPT = 33;
/** Holds the number of a file's ENTRY, from 0, and the place in it of the DATA that follows. */
export const SEEK = 34;

/** What the END of a restore holds first. The time at which the files were saved follows. */
export const NOTHING_RESTORED = 0;
export const ARCHIVE_RESTORED = 1;
/** `wait` knows these files, so a save may call them KEPT. */
export const SNAPSHOT_RESTORED = 2;
/** A cache's entry, but one for other lock files. */
export const OTHER_ENTRY_RESTORED = 3;

export interface Frame {
  type: number;
  payload: Buffer;
}

export function framesOf(message: Buffer): Frame[] {
  const frames: Frame[] = [];
  for (let at = 0; at < message.length;) {
    const start = at + FRAME_HEADER_BYTES;
    const end = start + message.readUInt32LE(at + 1);
    if (end > message.length) throw new Error('a message between the containers is corrupt');
    frames.push({ type: message.readUInt8(at), payload: message.subarray(start, end) });
    at = end;
  }
  return frames;
}

export function encodePair(first: number, second: number): Buffer {
  const bytes = Buffer.alloc(16);
  bytes.writeDoubleLE(first, 0);
  bytes.writeDoubleLE(second, 8);
  return bytes;
}

export function decodePair(bytes: Buffer): { first: number; second: number } {
  return { first: bytes.readDoubleLE(0), second: bytes.readDoubleLE(8) };
}
