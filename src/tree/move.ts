// Moves and removes trees that a step may be changing meanwhile. Each path comes from pinned.ts.
import type { Stats } from 'node:fs';
import {
  chmodSync,
  closeSync,
  constants,
  lutimesSync,
  mkdirSync,
  openSync,
  readdirSync,
  readlinkSync,
  readSync,
  renameSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
} from 'node:fs';
import { hasErrno, reasonOf } from '../base/errors.ts';
import { writeAt } from '../base/files.ts';
import { NOTHING } from './item.ts';
import type { Pinned } from './pinned.ts';
import { ifSupported, pinEntry, setMode, statusOf } from './pinned.ts';
import { failureAt, join } from './walk.ts';

const OWNER_ALL = 0o700;
const COPY_BYTES = 1024 * 1024;

/**
 * A folder that is at `to` keeps its other files. A link there is replaced, never followed.
 * `name` stands for it in errors.
 */
export function moveTree(from: Buffer, to: Buffer, name: Buffer = NOTHING): void {
  using source = pinEntry(from);
  const { status } = source;
  const isMerged = status.isDirectory() && statusOf(to)?.isDirectory();
  const isLocked = unlock(source);
  const isRenamed = !isMerged && replace(source, from, to, name);
  if (status.isDirectory() && !isRenamed) {
    using target = pinEntry(to);
    moveContent(source, target, name);
  }
  if (isMerged || (isRenamed && !isLocked)) return;
  ifSupported(() => setMode(to, status.mode));
  ifSupported(() => lutimesSync(to, status.atime, status.mtime));
}

export function moveContent(from: Pinned, to: Pinned, name: Buffer = NOTHING): void {
  for (const child of readdirSync(from.path, 'buffer')) {
    moveTree(from.entry(child), to.entry(child), join(name, child));
  }
}

/** Also one with read-only folders. Nothing need be there. */
export function removeTree(path: string | Buffer): void {
  const status = statusOf(path);
  if (!status?.isDirectory()) return status && unlinkSync(path);
  {
    using folder = pinEntry(Buffer.from(path));
    unlock(folder);
    for (const child of readdirSync(folder.path, 'buffer')) removeTree(folder.entry(child));
  }
  rmdirSync(path);
}

/** To move a folder, or to empty it, takes the right to write to it. Says whether that was missing. */
function unlock({ path, status }: Pinned & { status: Stats }): boolean {
  const isLocked = status.isDirectory() && (status.mode & OWNER_ALL) !== OWNER_ALL;
  if (isLocked) ifSupported(() => chmodSync(path, status.mode | OWNER_ALL));
  return isLocked;
}

/** Says whether a rename did it. Otherwise it made a copy, which of a folder is still empty. */
function replace(
  source: Pinned & { status: Stats },
  from: Buffer,
  to: Buffer,
  name: Buffer,
): boolean {
  try {
    const existing = statusOf(to);
    if (existing?.isDirectory()) rmdirSync(to);
    else if (existing && !(existing.isFile() && source.status.isFile())) unlinkSync(to);
    if (rename(from, to)) return true;
    if (source.status.isDirectory()) mkdirSync(to);
    else if (source.status.isSymbolicLink()) symlinkSync(readlinkSync(from, 'buffer'), to);
    else copyFile(source, to);
    return false;
  } catch (error) {
    throw failureAt(name, `can't be put in its place: ${reasonOf(error)}`);
  }
}

/** False if `to` is on another volume, or is a mount point. */
function rename(from: Buffer, to: Buffer): boolean {
  try {
    renameSync(from, to);
    return true;
  } catch (error) {
    if (hasErrno(error, 'EXDEV') || hasErrno(error, 'EBUSY')) return false;
    throw error;
  }
}

/** Node's own copy fails on a volume that refuses modes. */
function copyFile({ path, status }: Pinned & { status: Stats }, to: Buffer): void {
  if (!status.isFile()) throw new Error('is not a regular file');
  using open = new DisposableStack();
  const source = open.adopt(openSync(path, 'r'), closeSync);
  const { O_WRONLY, O_CREAT, O_TRUNC, O_NOFOLLOW, O_NONBLOCK } = constants;
  const flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK;
  const target = open.adopt(openSync(to, flags, status.mode), closeSync);
  const buffer = Buffer.allocUnsafe(Math.min(status.size, COPY_BYTES));
  for (let at = 0, count; (count = readSync(source, buffer)) > 0; at += count) {
    writeAt(target, buffer.subarray(0, count), at);
  }
}
