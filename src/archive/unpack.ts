import {
  chmodSync,
  closeSync,
  fchmodSync,
  futimesSync,
  linkSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  openSync,
  symlinkSync,
  unlinkSync,
  utimesSync,
} from 'node:fs';
import { sep } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import { hasErrno, quote, reasonOf } from '../base/errors.ts';
import { writeToOpen } from '../tree/blocks.ts';
import type { Item } from '../tree/item.ts';
import { NO_MODE } from '../tree/item.ts';
import { checkLimits, failureAt, join } from '../tree/walk.ts';

/** Permission bits to add to the recorded ones. */
export interface Access {
  files: number;
  folders: number;
}

/** A checked name, with one character for each byte. The root's is empty. */
type Name = string;

interface Deferred {
  mode: number;
  modified: number;
}

const TURN_MS = 50;
/** On Windows a name with one of these, or one that ends in a dot or a space, means another file. */
const WINDOWS_SYNTAX = /[\\:]|[. ]$/;

/** Unpacks into `root`, which must not exist yet. */
export async function unpack(
  items: AsyncIterable<Item>,
  root: string,
  access: Access,
  signal: AbortSignal,
): Promise<void> {
  const tree = new NewTree(root, access);
  let turnAt = 0;
  for await (const item of items) {
    await tree.add(item);
    if (performance.now() < turnAt) continue;
    await turn();
    signal.throwIfAborted();
    turnAt = performance.now() + TURN_MS;
  }
  tree.finish();
}

/**
 * Builds a tree from names that can't be trusted. Symlinks are made last, when every folder
 * exists, so nothing can be written through one.
 */
export class NewTree {
  private entries = 0;
  private readonly root: Buffer;
  private readonly access: Access;
  private readonly folders = new Map<Name, Deferred>();
  private readonly symlinks = new Map<Name, { target: string; modified: number }>();
  private lastFolder: Name = '';

  constructor(root: string, access: Access) {
    this.root = Buffer.from(root);
    this.access = access;
    mkdirSync(root);
  }

  async add(item: Item): Promise<void> {
    const name = this.admit(item.name);
    const { mode, modified } = item;
    try {
      if (item.kind === 'folder') {
        this.makeFolder(name);
        this.folders.set(name, { mode, modified });
      } else if (item.kind === 'symlink') {
        this.vacate(name);
        this.symlinks.set(name, { target: item.link.toString('latin1'), modified });
      } else if (item.kind === 'file') {
        await (item.link.length > 0 ? this.addHardLink(name, item) : this.addFile(name, item));
      }
    } catch (error) {
      throw failureAt(item.name, reasonOf(error));
    }
  }

  /** For a source that has nothing but names and bytes. The caller closes the file. */
  createFile(name: Buffer): number {
    return this.open(this.admit(name));
  }

  createFolder(name: Buffer): void {
    this.makeFolder(this.admit(name));
  }

  isFolder(name: Buffer): boolean {
    const path = this.pathOf(checkName(name));
    return lstatSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
  }

  finish(): void {
    for (const [name, { target, modified }] of this.symlinks) {
      try {
        symlinkSync(Buffer.from(target, 'latin1'), this.pathOf(name));
      } catch (error) {
        const cause = hasErrno(error, 'EEXIST')
          ? 'is a symlink, and other entries would be written through it'
          : reasonOf(error);
        throw failureAt(Buffer.from(name, 'latin1'), cause);
      }
      if (hasTime(modified)) lutimesSync(this.pathOf(name), ...times(modified));
    }
    // A folder's content first, since its mode may shut us out.
    const folders = [...this.folders].sort(([first], [second]) => second.length - first.length);
    for (const [name, { mode, modified }] of folders) {
      if (hasTime(modified)) utimesSync(this.pathOf(name), ...times(modified));
      if (mode !== NO_MODE) chmodSync(this.pathOf(name), mode | this.access.folders);
    }
  }

  private admit(raw: Buffer): Name {
    const name = checkName(raw);
    checkLimits(raw, ++this.entries, name.split('/').length - 1);
    return name;
  }

  private async addFile(name: Name, { content, mode, modified }: Item): Promise<void> {
    const fd = this.open(name);
    try {
      await writeToOpen(fd, content);
      // The files become ours, so setuid and setgid would grant what their maker never had.
      if (mode !== NO_MODE) fchmodSync(fd, (mode & 0o777) | this.access.files);
      if (hasTime(modified)) futimesSync(fd, ...times(modified));
    } finally {
      closeSync(fd);
    }
  }

  private async addHardLink(name: Name, item: Item): Promise<void> {
    const first = checkName(item.link);
    if (first === name) return;
    this.vacate(name);
    const symlink = this.symlinks.get(first);
    if (symlink) return void this.symlinks.set(name, symlink);
    try {
      linkSync(this.pathOf(first), this.pathOf(name));
    } catch (error) {
      // Our own archives have the content too, which serves on a volume without hard links.
      if (item.size > 0) return this.addFile(name, item);
      const doing = `can't be linked to ${quote(item.link.toString())}`;
      throw new Error(`${doing}: ${reasonOf(error)}`, { cause: error });
    }
  }

  private open(name: Name): number {
    this.makeFolder(parentOf(name));
    if (this.symlinks.size > 0) this.symlinks.delete(name);
    try {
      return openSync(this.pathOf(name), 'wx');
    } catch (error) {
      if (!hasErrno(error, 'EEXIST')) throw error;
      this.vacate(name);
      return openSync(this.pathOf(name), 'wx');
    }
  }

  /** As with tar, the last entry of a name wins. */
  private vacate(name: Name): void {
    this.makeFolder(parentOf(name));
    this.symlinks.delete(name);
    const status = lstatSync(this.pathOf(name), { throwIfNoEntry: false });
    if (status?.isDirectory()) throw new Error('is also the name of a folder');
    if (status) unlinkSync(this.pathOf(name));
  }

  private makeFolder(name: Name): void {
    if (name === this.lastFolder) return;
    try {
      mkdirSync(this.pathOf(name), { recursive: true });
    } catch (error) {
      if (!hasErrno(error, 'EEXIST') && !hasErrno(error, 'ENOTDIR')) throw error;
      throw new Error('needs a folder where another entry is a file', { cause: error });
    }
    this.lastFolder = name;
  }

  private pathOf(name: Name): Buffer {
    return join(this.root, Buffer.from(name, 'latin1'));
  }
}

/** A leading `/` is dropped, as tar does. */
function checkName(raw: Buffer): Name {
  const parts = raw.toString('latin1').split('/');
  const kept = parts.filter((part) => part !== '' && part !== '.');
  if (kept.includes('..')) throw failureAt(raw, 'would be written outside the destination');
  if (raw.includes(0) || (sep !== '/' && kept.some((part) => WINDOWS_SYNTAX.test(part)))) {
    throw failureAt(raw, "is not a name that this system's files can have");
  }
  return kept.join('/');
}

function parentOf(name: Name): Name {
  return name.slice(0, Math.max(name.lastIndexOf('/'), 0));
}

function hasTime(seconds: number): boolean {
  return Math.abs(seconds) < 1e12;
}

/** As a Date, because Node takes a negative number for "now". */
function times(seconds: number): [accessed: Date, modified: Date] {
  return [new Date(), new Date(seconds * 1000)];
}
