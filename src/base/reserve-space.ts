import { statfsSync } from 'node:fs';
import { installedCodecs } from './codecs.ts';

const LEAST_BYTES = 16 * 2 ** 20;
/** From statfs(2). */
const EXT4 = 0xef53;

/**
 * Says that `size` bytes are about to be written to a new file. ext4 otherwise books each 4 KiB by
 * itself, which is a quarter of a write's time. On other file systems the same call may write
 * zeros, or turn compression off. A size that would crowd the disk is not taken on trust.
 */
export function reserveSpace(fd: number, size: number): void {
  const codecs = size >= LEAST_BYTES && installedCodecs();
  if (!codecs) return;
  try {
    const { type, bavail, bsize } = statfsSync(`/proc/self/fd/${fd}`);
    if (type === EXT4 && size < (bavail * bsize) / 4) codecs.reserve(fd, size);
  } catch {
    // The writes will do without.
  }
}
