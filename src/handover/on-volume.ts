import { existsSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, resolve, sep } from 'node:path';
import { isLink } from '../base/files.ts';
import { isAtOrUnder } from '../pod/paths.ts';

/** Whether `wait` finds this container's `path` on its own mounts. A link may lead off the volumes. */
export function isOnVolume(path: string, mounts: string[]): boolean {
  const roots = mounts.map((mount) => plain(mount));
  if (!isAbsolute(path) || !roots.some((root) => isAtOrUnder(plain(path), root))) return false;
  if (!existsSync(path)) return true;
  try {
    return mounts.some((mount) => isAtOrUnder(real(path), real(mount)));
  } catch {
    // A Windows container may know no real path for what is on a volume.
    return !passesLink(plain(path), roots);
  }
}

/** Between the path and its mount point, which on Windows is itself a link. */
function passesLink(path: string, roots: string[]): boolean {
  if (roots.includes(path) || dirname(path) === path) return false;
  return isLink(path) || passesLink(dirname(path), roots);
}

function real(path: string): string {
  return plain(existsSync(path) ? realpathSync(path) : path);
}

function plain(path: string): string {
  return resolve(path).split(sep).join('/');
}
