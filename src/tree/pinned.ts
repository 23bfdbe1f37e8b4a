// Writing where a step can write too. Its folders are held open through the door, so that of the
// paths made here only the last part can be swapped for a link, and no call follows that part.
import type { Stats } from 'node:fs';
import {
  chmodSync,
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  mkdirSync,
  openSync,
} from 'node:fs';
import { hasErrno } from '../base/errors.ts';
import { Beneath, CAN_PIN } from '../osspecific/beneath.ts';
import { join } from './walk.ts';

/** Opens any kind of file without an effect on it, and needs no right to read it. */
const O_PATH = 0o10000000;
/** How volumes without modes or times, such as buckets and Windows shares, refuse them. */
const REFUSALS = ['EPERM', 'ENOTSUP', 'ENOSYS'];

/** `path` names the very file or folder that was found, whatever becomes of its name. */
export interface Pinned extends Disposable {
  path: string;
  /** The path of an entry of this folder. */
  entry: (name: Buffer | string) => Buffer;
}

/** The folder `name` under a `root` that can't be swapped. With `makes`, missing parts are made. */
export function pinFolder(root: string, name: Buffer, makes = false): Pinned {
  // The door itself can only make folders whose names are text.
  const door = new Beneath(root, makes ? openOrMake : openPath);
  const folder = door.pin(join(Buffer.from(root), name), makes && !CAN_PIN);
  return pinned(folder.path, () => folder.close());
}

/** Whatever is at `path`. If it is a link, the link itself. */
export function pinEntry(path: Buffer): Pinned & { status: Stats } {
  if (!CAN_PIN) return { ...pinned(path.toString(), () => {}), status: lstatSync(path) };
  const fd = openPath(path);
  return { ...pinned(`/proc/self/fd/${fd}`, () => closeSync(fd)), status: fstatSync(fd) };
}

/** A link is left as it is. */
export function setMode(path: Buffer, mode: number): void {
  using entry = pinEntry(path);
  if (!entry.status.isSymbolicLink()) chmodSync(entry.path, mode);
}

/** For a mode or a time that an archive records, and that the volume may be unable to keep. */
export function ifSupported(set: () => void): void {
  try {
    set();
  } catch (error) {
    if (!REFUSALS.some((code) => hasErrno(error, code))) throw error;
  }
}

export function statusOf(path: string | Buffer): Stats | undefined {
  return lstatSync(path, { throwIfNoEntry: false });
}

/** The name of an entry's folder, and its own. */
export function splitName(name: Buffer): [folder: Buffer, own: Buffer] {
  const slash = name.lastIndexOf('/');
  return [name.subarray(0, Math.max(slash, 0)), name.subarray(slash + 1)];
}

function pinned(path: string, close: () => void): Pinned {
  const folder = Buffer.from(path);
  return { path, entry: (name) => join(folder, Buffer.from(name)), [Symbol.dispose]: close };
}

function openPath(path: Buffer): number {
  return openSync(path, O_PATH | constants.O_NOFOLLOW);
}

function openOrMake(path: Buffer): number {
  try {
    if (statusOf(path) === undefined) mkdirSync(path);
  } catch (error) {
    if (!hasErrno(error, 'EEXIST')) throw error;
  }
  return openPath(path);
}
