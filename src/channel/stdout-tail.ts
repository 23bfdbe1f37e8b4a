// The end of a command's standard output, in a file of bounded size that is valid at any moment:
// a header with the count of bytes so far and the cause of a failed write, then a ring.
import { closeSync, readSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import { writeAt } from '../base/files.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';
import { outputsFolder } from '../pod/paths.ts';

const COUNT_BYTES = 8;
const HEADER_BYTES = 256;
const RING_BYTES = 1024 * 1024;
/** The most that the writer can be ahead of the header. */
export const LARGEST_APPEND = 64 * 1024;

export interface StdoutTail {
  bytes: Buffer;
  /** Why the capture is incomplete. Empty if it is whole. */
  failure: string;
}

export class StdoutTailWriter {
  private fd = -1;
  private count = 0;
  private hasFailed = false;

  constructor(paths: Paths) {
    try {
      this.fd = sharedVolume(paths).openForWriting(tailFile(paths));
      writeAt(this.fd, Buffer.alloc(HEADER_BYTES), 0);
    } catch {
      // The reader finds no header, and says so.
      this.hasFailed = true;
    }
  }

  /** Never throws: the command runs on even if its result is lost. */
  append(data: Buffer): void {
    if (this.hasFailed) return;
    try {
      const offset = this.count % RING_BYTES;
      const fits = Math.min(data.length, RING_BYTES - offset);
      writeAt(this.fd, data.subarray(0, fits), HEADER_BYTES + offset);
      writeAt(this.fd, data.subarray(fits), HEADER_BYTES);
      this.count += data.length;
      const header = Buffer.alloc(COUNT_BYTES);
      header.writeDoubleLE(this.count, 0);
      writeAt(this.fd, header, 0);
    } catch (error) {
      this.recordFailure(reasonOf(error));
    }
  }

  private recordFailure(cause: string): void {
    this.hasFailed = true;
    try {
      writeAt(this.fd, Buffer.from(cause).subarray(0, HEADER_BYTES - COUNT_BYTES), COUNT_BYTES);
    } catch {
      // The header's block was taken at the start, so only a broken disk gets here.
    }
  }
}

/** The last `limit` bytes at most. Undefined if the command never started. */
export function readStdoutTail(paths: Paths, limit: number): StdoutTail | undefined {
  if (!sharedVolume(paths).has(tailFile(paths))) return undefined;
  const fd = sharedVolume(paths).open(tailFile(paths));
  try {
    for (let attempt = 0; attempt < 100; attempt++) {
      const header = readAt(fd, 0, HEADER_BYTES);
      const count = header.length === HEADER_BYTES ? header.readDoubleLE(0) : NaN;
      if (!Number.isSafeInteger(count) || count < 0) break;
      const size = Math.min(count, limit);
      const offset = (count - size) % RING_BYTES;
      const first = readAt(fd, HEADER_BYTES + offset, Math.min(size, RING_BYTES - offset));
      const bytes = Buffer.concat([first, readAt(fd, HEADER_BYTES, size - first.length)]);
      // A command that still runs may have gone round the ring meanwhile.
      const advance = readAt(fd, 0, COUNT_BYTES).readDoubleLE(0) - count;
      if (advance + LARGEST_APPEND + size > RING_BYTES) continue;
      return { bytes, failure: header.subarray(COUNT_BYTES).toString().split('\0')[0] ?? '' };
    }
    return { bytes: Buffer.alloc(0), failure: 'its file was not written; the disk may be full' };
  } finally {
    closeSync(fd);
  }
}

function readAt(fd: number, position: number, size: number): Buffer {
  const bytes = Buffer.alloc(size);
  return size === 0 ? bytes : bytes.subarray(0, readSync(fd, bytes, 0, size, position));
}

function tailFile(paths: Paths): string {
  return `${outputsFolder(paths)}/stdout-tail`;
}
