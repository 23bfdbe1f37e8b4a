// The addon of platform/linux/codecs.c. The Linux image has it; anywhere else zlib does the work.
import { basename, dirname, join } from 'node:path';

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

/** Each call runs on another thread, so its buffers must be left alone until it has settled. */
export interface Codecs {
  /** Makes deflate blocks that others may follow. Fails if they don't fit. */
  deflate: (input: Buffer, output: Buffer, level: number) => Promise<Work>;
  /** Goes on with one gzip member, whose header must be whole in the first input. */
  gunzip: (input: Buffer, output: Buffer, state: Buffer) => Promise<Work>;
  /** A member's state starts as this many zeros. */
  stateBytes: number;
}

let installed: Codecs | null | undefined;

/** Only in the image's layout: beside a program that was put just anywhere, a file may be anybody's. */
export function installedCodecs(): Codecs | null {
  const folder = dirname(process.execPath);
  if (installed !== undefined) return installed;
  try {
    installed = basename(folder) === 'libexec' ? loadCodecs(join(folder, 'codecs.node')) : null;
  } catch {
    installed = null;
  }
  return installed;
}

export function loadCodecs(path: string): Codecs {
  const addon = { exports: Object.create(null) };
  process.dlopen(addon, path);
  return addon.exports;
}
