import { closeSync, existsSync, openSync, realpathSync, rmSync } from 'node:fs';
import { isAbsolute, resolve, sep } from 'node:path';
import { reasonOf } from '../base/errors.ts';
import { publishFile, replaceFile, writeAt } from '../base/files.ts';
import type { Files } from '../osspecific/host.ts';
import { isAtOrUnder } from '../pod/paths.ts';
import { TreeEncoder } from '../tree/encoder.ts';
import type { Survey } from '../tree/format.ts';
import { FAILED, frame, isUnchanged } from '../tree/format.ts';
import { Walk } from '../tree/walk.ts';

export const PIECE_BYTES = 256 * 1024;
// While a snapshot is taken, the command's output and signals wait.
const SNAPSHOT_BYTES = 32 * 1024 * 1024;
const SNAPSHOT_ENTRIES = 1000;

/** Whether `wait` can read the path in place. A link may lead off the volumes. */
export function isOnVolume(path: string, mounts: string[]): boolean {
  const isWithin = (locate: (path: string) => string): boolean => {
    const plain = (each: string): string => locate(each).split(sep).join('/');
    return mounts.some((mount) => isAtOrUnder(plain(path), plain(mount)));
  };
  return (
    isAbsolute(path) && isWithin((each) => resolve(each)) && (!existsSync(path) || isWithin(real))
  );
}

function real(path: string): string {
  return existsSync(path) ? realpathSync(path) : resolve(path);
}

/** If the copy can't be written, the file says why. */
export function copyToFile(files: Files, path: string, file: string, onStep: () => void): void {
  try {
    writeCopy(files, path, file, onStep);
  } catch (error) {
    const cause = `can't be copied to the pod's shared volume: ${reasonOf(error)}`;
    publishFile(file, frame(FAILED, Buffer.from(cause)), 0o644);
  }
}

function writeCopy(files: Files, path: string, file: string, onStep: () => void): void {
  const draft = `${file}.draft`;
  const fd = openSync(draft, 'w');
  const encoder = new TreeEncoder(files, path);
  const buffer = Buffer.alloc(PIECE_BYTES);
  let isWhole = false;
  try {
    for (let position = 0; !encoder.isDone; onStep()) {
      const size = encoder.fill(buffer);
      writeAt(fd, buffer.subarray(0, size), position);
      position += size;
    }
    isWhole = true;
  } finally {
    encoder.close();
    closeSync(fd);
    if (!isWhole) rmSync(draft, { force: true });
  }
  replaceFile(draft, file);
}

/** Copies of small artifacts, in case the container is killed outright. */
export class Snapshots {
  private readonly taken = new Map<string, Survey>();

  take(files: Files, path: string, file: string): void {
    try {
      const walk = new Walk(files, path);
      while (walk.next() !== undefined) {
        const { entries, bytes } = walk.survey();
        if (entries > SNAPSHOT_ENTRIES || bytes > SNAPSHOT_BYTES) return;
      }
      const earlier = this.taken.get(file);
      if (earlier !== undefined && isUnchanged(earlier, walk.survey())) return;
      writeCopy(files, path, file, () => {});
      this.taken.set(file, walk.survey());
    } catch {
      // The file may not exist yet. The final hand-over reports whatever is wrong then.
    }
  }
}
