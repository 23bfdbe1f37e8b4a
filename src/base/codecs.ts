// The addon of platform/linux/codecs.c. The Linux image has it; anywhere else zlib does the work.
import { basename, dirname, join } from 'node:path';
import { crc32 as zlibCrc32 } from 'node:zlib';

export const FAILED = -1;
export const FINISHED = 1;

export interface Work {
  /** FAILED, FINISHED, or 0 while there is more to do. */
  outcome: number;
  /** Bytes of the input. */
  taken: number;
  /** Bytes of the output. */
  made: number;
}

/** Gives the CRC of what `sum` stands for, followed by `bytes`. That of nothing is 0. */
export type AddToCrc = (bytes: Buffer, sum: number) => number;

/** A call that gives a promise runs on another thread, so its buffers must be left alone meanwhile. */
export interface Codecs {
  /** Makes deflate blocks that others may follow. Fails if they don't fit. */
  deflate: (input: Buffer, output: Buffer, level: number) => Promise<Work>;
  /**
   * Inflates a whole deflate stream, which `endingBytes` of spare room follow. The input's first
   * `taken` bytes then are blocks that others may follow.
   */
  reopen: (input: Buffer, output: Buffer) => Promise<Work>;
  endingBytes: number;
  /**
   * Goes on with one gzip member, until the inputs are used up or the outputs are full. The member's
   * header must be whole in the first input.
   */
  gunzip: (lists: [state: [Buffer], inputs: Buffer[], outputs: Buffer[]]) => Promise<Work>;
  /** A member's state starts as this many zeros. */
  stateBytes: number;
  /** Goes on with up to `md5Lanes` sums at once. A lane is a state, and then pieces. Padding is the caller's. */
  md5: (lanes: Buffer[][]) => Promise<Work>;
  /** The same, where a state is followed by two 64-bit floats: where its bytes start, and how many. */
  md5OfFile: (lanes: Buffer[][], fd: number) => Promise<Work>;
  md5Lanes: number;
  /** A state starts as MD5's own 16 bytes, followed by zeros. */
  md5StateBytes: number;
  /** Sets space aside for an open file, if that can be done. The file's size stays. */
  reserve: (fd: number, size: number) => void;
  crc32: AddToCrc;
  crc32c: AddToCrc;
}

let installed: Codecs | null | undefined;

/** Only in the image's layout: beside a program that was put just anywhere, a file may be anybody's. */
export function installedCodecs(): Codecs | null {
  if (installed !== undefined) return installed;
  const folder = dirname(process.execPath);
  try {
    installed = basename(folder) === 'libexec' ? loadCodecs(join(folder, 'codecs.node')) : null;
  } catch {
    installed = null;
  }
  return installed;
}

/** With the addon where there is one, since Node's zlib takes several times as long. */
export function crc32(bytes: Buffer, sum = 0): number {
  // For an empty buffer that has no memory, zlib gives 0 whatever came before.
  return bytes.length === 0 ? sum : (installedCodecs()?.crc32 ?? zlibCrc32)(bytes, sum);
}

export function loadCodecs(path: string): Codecs {
  const addon = { exports: Object.create(null) };
  process.dlopen(addon, path);
  return addon.exports;
}
