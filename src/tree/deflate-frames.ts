import type { Deflate } from '../osspecific/host.ts';
import { DATA, DEFLATED, FRAME_HEADER_BYTES, framed, LIBDEFLATE_LEVEL } from './format.ts';

/** Smaller files shrink better in one block with their neighbours. */
const LEAST_BYTES = 128 * 1024;
/** Deflate is at its slowest on data that it can't shrink, so a sample is tried first. */
const SAMPLE_BYTES = 8 * 1024;
const WORST_RATIO = 0.8;

/** Copies whole frames, with DEFLATED in place of DATA where that pays. Gives the count of bytes. */
export function deflateFrames(frames: Buffer, into: Buffer, deflate: Deflate): number {
  let size = 0;
  for (let at = 0; at < frames.length;) {
    const end = at + FRAME_HEADER_BYTES + frames.readUInt32LE(at + 1);
    const [frame, room] = [frames.subarray(at, end), into.subarray(size)];
    const count = frame.readUInt8(0) === DATA ? shrink(frame, room, deflate) : 0;
    size += count > 0 ? framed(room, DEFLATED, count) : frame.copy(room);
    at = end;
  }
  return size;
}

/** Puts the deflated payload in its place in `room`. Gives its size, or 0. */
function shrink(frame: Buffer, room: Buffer, deflate: Deflate): number {
  const attempt = (plain: Buffer): number => {
    const end = FRAME_HEADER_BYTES + Math.floor(plain.length * WORST_RATIO);
    return deflate(plain, room.subarray(FRAME_HEADER_BYTES, end), LIBDEFLATE_LEVEL);
  };
  const data = frame.subarray(FRAME_HEADER_BYTES);
  const isWorthIt = data.length >= LEAST_BYTES && attempt(data.subarray(0, SAMPLE_BYTES)) > 0;
  return isWorthIt ? attempt(data) : 0;
}
