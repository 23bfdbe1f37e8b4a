import type { Stats } from 'node:fs';
import {
  chmodSync,
  cpSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { hasErrno, quote, reasonOf } from '../../base/errors.ts';
import { makeFolder } from '../../base/files.ts';
import { join as joinBytes } from '../../tree/walk.ts';
import type { ArtifactSpec } from '../spec.ts';

const OWNER_ALL = 0o700;

/**
 * Has `make` build the input in a scratch folder on the destination's file system, and then moves
 * it there. So a failed load leaves nothing. A folder that is there already keeps its other files.
 */
export async function placeInput(
  { mode, recursesMode }: ArtifactSpec,
  destination: string,
  make: (scratch: string) => Promise<Buffer>,
): Promise<void> {
  // A mount point's parent is on another file system.
  const parent = statusOf(destination)?.isDirectory() ? destination : dirname(destination);
  using scratch = scratchFolder(parent);
  const input = await make(scratch.path);
  const status = lstatSync(input);
  if (status.isSymbolicLink()) throw new Error("the archive's only entry is a symlink");
  if (parent === destination && !status.isDirectory()) {
    throw new Error('it is a file, and its path is a folder; give it a path inside that folder');
  }
  if (mode !== undefined && recursesMode && status.isDirectory()) setModesBelow(input, mode);
  merge(input, Buffer.from(destination));
  // Before a mode that may shut us out of it.
  scratch[Symbol.dispose]();
  if (mode !== undefined) chmodSync(destination, mode);
}

/** Open to other users as far as the umask allows, since a plugin may have to write there. */
export function scratchFolder(parent: string): Disposable & { path: string } {
  const path = join(parent, `.argoexec-${Math.random().toString(36).slice(2)}`);
  let isRemoved = false;
  makeFolder(parent);
  mkdirSync(path);
  return {
    path,
    [Symbol.dispose]() {
      if (!isRemoved) removeTree(path);
      isRemoved = true;
    },
  };
}

/** Also one with read-only folders. */
export function removeTree(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    unlock(Buffer.from(path));
    rmSync(path, { recursive: true, force: true });
  }
}

function unlock(path: Buffer): void {
  if (!lstatSync(path).isDirectory()) return;
  chmodSync(path, OWNER_ALL);
  for (const name of readdirSync(path, 'buffer')) unlock(joinBytes(path, name));
}

function setModesBelow(folder: Buffer, mode: number): void {
  for (const name of readdirSync(folder, 'buffer')) {
    const path = joinBytes(folder, name);
    const status = lstatSync(path);
    if (status.isDirectory()) setModesBelow(path, mode);
    if (!status.isSymbolicLink()) chmodSync(path, mode);
  }
}

/** A link that stands at `to` is replaced, never followed. */
function merge(from: Buffer, to: Buffer): void {
  const source = lstatSync(from);
  const existing = statusOf(to);
  // To move a folder, or to empty it, takes the right to write to it.
  const isLocked = source.isDirectory() && (source.mode & OWNER_ALL) !== OWNER_ALL;
  if (isLocked) chmodSync(from, source.mode | OWNER_ALL);
  if (source.isDirectory() && existing?.isDirectory()) {
    for (const name of readdirSync(from, 'buffer'))
      merge(joinBytes(from, name), joinBytes(to, name));
    return;
  }
  try {
    if (existing?.isDirectory()) rmdirSync(to);
    else if (existing && source.isDirectory()) rmSync(to);
    move(from, to);
  } catch (cause) {
    throw new Error(`can't write ${quote(to.toString())}: ${reasonOf(cause)}`, { cause });
  }
  if (isLocked) chmodSync(to, source.mode);
}

function move(from: Buffer, to: Buffer): void {
  try {
    renameSync(from, to);
  } catch (error) {
    // Another volume is mounted inside the destination.
    if (!hasErrno(error, 'EXDEV') && !hasErrno(error, 'EBUSY')) throw error;
    if (statusOf(to)?.isSymbolicLink()) rmSync(to);
    const faithfully = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true };
    cpSync(from.toString(), to.toString(), faithfully);
  }
}

function statusOf(path: string | Buffer): Stats | undefined {
  return lstatSync(path, { throwIfNoEntry: false });
}
