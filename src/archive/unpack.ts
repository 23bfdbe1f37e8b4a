import {
  closeSync,
  fchmodSync,
  fstatSync,
  ftruncateSync,
  futimesSync,
  linkSync,
  lutimesSync,
  mkdirSync,
  openSync,
  renameSync,
  symlinkSync,
  unlinkSync,
} from 'node:fs';
import { posix, sep } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import { hasErrno, quote, reasonOf } from '../base/errors.ts';
import { reserveSpace } from '../base/reserve-space.ts';
import { haveSameBytes, writeRegions, writeToOpen } from '../tree/blocks.ts';
import type { Item } from '../tree/item.ts';
import { NO_MODE } from '../tree/item.ts';
import type { Pinned } from '../tree/pinned.ts';
import { ifSupported, pinEntry, pinFolder, setMode, statusOf } from '../tree/pinned.ts';
import { checkLimits, failureAt } from '../tree/walk.ts';

/** Permission bits to add to the recorded ones. */
export interface Access {
  files: number;
  folders: number;
  /** Told of a zip that this executor wrote. */
  onOwnZip?: () => void;
}

/** A checked name, with one character for each byte. The root's is empty. */
type Name = string;

interface Deferred {
  mode: number;
  modified: number;
}

const TURN_MS = 50;
const MOST_LINKS = 40;
/** Each spares a walk down from the root, and takes a descriptor. */
const MOST_PINNED = 8;
/** On Windows a name with one of these, or one that ends in a dot or a space, means another file. */
const WINDOWS_SYNTAX = /[\\:]|[. ]$/;
/** A part that is empty, `.` or `..`, or a NUL. Most names have none. */
// oxlint-disable-next-line no-control-regex
const NEEDS_CARE = /(^|\/)\.{0,2}(\/|$)|\0/;

/** Unpacks into `root`, which must not exist yet. */
export async function unpack(
  items: AsyncIterable<Item>,
  root: string,
  access: Access,
  signal: AbortSignal,
): Promise<void> {
  using tree = new NewTree(root, access);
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
 * Builds a tree from names that can't be trusted, where a step may be writing too. Symlinks are
 * made last, when every folder exists, and nothing is written through one.
 */
export class NewTree implements Disposable {
  private entries = 0;
  private readonly root: Pinned;
  private readonly access: Access;
  private readonly folders = new Map<Name, Deferred>();
  private readonly symlinks = new Map<Name, { target: string; modified: number }>();
  /** Whether a file that is made with a mode comes out with just that mode. */
  private readonly keptModes = new Map<number, boolean>();
  /** The folder last entered, after some of those that it is in. */
  private readonly entered: { name: Name; folder: Pinned }[] = [];

  /** Only the last part of `root` may be within a step's reach. */
  constructor(root: string, access: Access) {
    this.access = access;
    mkdirSync(root);
    const made = pinEntry(Buffer.from(root));
    this.root = made;
    if (made.status.isDirectory()) return;
    made[Symbol.dispose]();
    throw new Error('its scratch folder was replaced');
  }

  async add(item: Item): Promise<void> {
    const name = this.throughSymlinks(this.admit(item.name));
    const { mode, modified } = item;
    try {
      if (item.kind === 'folder') {
        this.enter(name);
        this.folders.set(name, { mode, modified });
      } else if (item.kind === 'symlink') {
        this.vacate(name);
        this.symlinks.set(name, { target: item.link.toString('latin1'), modified });
      } else if (item.kind === 'file' && item.isBareLink) {
        this.addHardLink(name, item.link);
      } else if (item.kind === 'file') {
        await this.addFile(name, item);
        if (item.link.length > 0) this.linkIfSame(name, item.link);
      }
    } catch (error) {
      throw failureAt(item.name, reasonOf(error));
    }
  }

  /** For a source that has nothing but names and bytes. The caller closes the file. */
  createFile(name: Buffer): number {
    return this.open(this.admit(name), 0o666);
  }

  createFolder(name: Buffer): void {
    this.enter(checkName(name));
  }

  isFolder(name: Buffer): boolean {
    return statusOf(this.pathOf(checkName(name)))?.isDirectory() ?? false;
  }

  finish(): void {
    for (const [name, { target, modified }] of this.symlinks) {
      try {
        symlinkSync(bytesOf(target), this.pathOf(name));
      } catch (error) {
        const cause = hasErrno(error, 'EEXIST')
          ? 'is a symlink, and other entries would be written through it'
          : reasonOf(error);
        throw failureAt(bytesOf(name), cause);
      }
      setTime(modified, (...times) => lutimesSync(this.pathOf(name), ...times));
    }
    // A folder's content first, since its mode may shut us out.
    const folders = [...this.folders].sort(([first], [second]) => (first < second ? 1 : -1));
    for (const [name, { mode, modified }] of folders) {
      const path = this.pathOf(name || '.');
      setTime(modified, (...times) => lutimesSync(path, ...times));
      if (mode !== NO_MODE) ifSupported(() => setMode(path, mode | this.access.folders));
    }
  }

  [Symbol.dispose](): void {
    for (const { folder } of this.entered.splice(0)) folder[Symbol.dispose]();
    this.root[Symbol.dispose]();
  }

  private admit(raw: Buffer): Name {
    const name = checkName(raw);
    checkLimits(raw, ++this.entries, name.split('/').length - 1);
    return name;
  }

  /** Where a name leads by the archive's earlier symlinks, as far as those stay inside it. */
  private throughSymlinks(name: Name, followed = 0): Name {
    if (this.symlinks.size === 0 || followed > MOST_LINKS) return name;
    for (let end = name.indexOf('/'); end > 0; end = name.indexOf('/', end + 1)) {
      const { target } = this.symlinks.get(name.slice(0, end)) ?? {};
      if (target === undefined) continue;
      const led = posix.join(parentOf(name.slice(0, end)), target, name.slice(end));
      if (target.startsWith('/') || led.startsWith('../')) return name;
      return this.throughSymlinks(checkName(bytesOf(led)), followed + 1);
    }
    return name;
  }

  private async addFile(name: Name, item: Item): Promise<void> {
    // The files become ours, so setuid and setgid would grant what their maker never had.
    const mode = item.mode === NO_MODE ? 0o666 : (item.mode & 0o777) | this.access.files;
    const fd = this.open(name, mode | 0o600);
    try {
      if (item.regions) ftruncateSync(fd, item.size);
      else reserveSpace(fd, item.size);
      await (item.regions
        ? writeRegions(fd, item.content, item.regions)
        : writeToOpen(fd, item.content));
      if (item.mode !== NO_MODE) this.setFileMode(fd, mode);
      setTime(item.modified, (accessed, modified) => futimesSync(fd, accessed, modified));
    } finally {
      closeSync(fd);
    }
  }

  /** The umask and a default ACL are the same all through a new tree, so one file shows what they do. */
  private setFileMode(fd: number, mode: number): void {
    const isKept = this.keptModes.get(mode) ?? (fstatSync(fd).mode & 0o7777) === mode;
    this.keptModes.set(mode, isKept);
    if (!isKept) ifSupported(() => fchmodSync(fd, mode));
  }

  private addHardLink(name: Name, link: Buffer): void {
    const first = checkName(link);
    if (first === name) return;
    this.vacate(name);
    const symlink = this.symlinks.get(first);
    if (symlink) return void this.symlinks.set(name, symlink);
    try {
      this.withPathOf(first, (path) => linkSync(path, this.pathOf(name)));
    } catch (cause) {
      throw new Error(`can't be linked to ${quote(link.toString())}: ${reasonOf(cause)}`, {
        cause,
      });
    }
  }

  /** Our own archives hold each name of a file in full, and another tool may have changed one. */
  private linkIfSame(name: Name, link: Buffer): void {
    const [path, draft] = [this.pathOf(name), this.pathOf(`${parentOf(name)}/.argoexec-link`)];
    try {
      this.withPathOf(checkName(link), (firstPath) => {
        using first = pinEntry(firstPath);
        using copy = pinEntry(path);
        const [one, other] = [first.status, copy.status];
        if (!one.isFile() || one.mode !== other.mode || one.size !== other.size) return;
        if (one.ino === other.ino || !haveSameBytes(first.path, copy.path)) return;
        linkSync(firstPath, draft);
        renameSync(draft, path);
      });
    } catch {
      // The first name is gone, or the volume has no hard links. The copy serves.
    }
  }

  private open(name: Name, mode: number): number {
    if (this.symlinks.size > 0) this.symlinks.delete(name);
    try {
      return openSync(this.pathOf(name), 'wx', mode);
    } catch (error) {
      if (!hasErrno(error, 'EEXIST')) throw error;
      this.vacate(name);
      return openSync(this.pathOf(name), 'wx', mode);
    }
  }

  /** As with tar, the last entry of a name wins. */
  private vacate(name: Name): void {
    this.symlinks.delete(name);
    const status = statusOf(this.pathOf(name || '.'));
    if (status?.isDirectory()) throw new Error('is also the name of a folder');
    if (status) unlinkSync(this.pathOf(name));
  }

  /** Makes the folder if need be. It stays pinned until another is entered. */
  private enter(name: Name): Pinned {
    const { entered } = this;
    const last = entered.at(-1);
    if (last?.name === name) return last.folder;
    const kept = entered.findLastIndex((each) => `${name}/`.startsWith(`${each.name}/`));
    for (const { folder } of entered.splice(kept + 1)) folder[Symbol.dispose]();
    const nearest = entered.at(-1) ?? { name: '', folder: this.root };
    if (name === nearest.name) return nearest.folder;
    try {
      const rest = name.slice(nearest.name.length).replace(/^\//, '');
      const folder = pinFolder(nearest.folder.path, bytesOf(rest), true);
      if (entered.push({ name, folder }) > MOST_PINNED) entered.shift()?.folder[Symbol.dispose]();
      return folder;
    } catch (error) {
      if (!hasErrno(error, 'ENOTDIR')) throw error;
      throw new Error('needs a folder where another entry is a file', { cause: error });
    }
  }

  /** Valid until another folder is entered. */
  private pathOf(name: Name): Buffer {
    return this.enter(parentOf(name)).entry(ownPartOf(name));
  }

  private withPathOf(name: Name, use: (path: Buffer) => void): void {
    using folder = pinFolder(this.root.path, bytesOf(parentOf(name)));
    use(folder.entry(ownPartOf(name)));
  }
}

/** A leading `/` is dropped, as tar does. */
function checkName(raw: Buffer): Name {
  const text = raw.toString('latin1');
  if (sep === '/' && !NEEDS_CARE.test(text)) return text;
  const parts = text.split('/');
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

function ownPartOf(name: Name): Buffer {
  return bytesOf(name.slice(name.lastIndexOf('/') + 1));
}

function bytesOf(name: Name): Buffer {
  return Buffer.from(name, 'latin1');
}

/** A time before 1970 goes as a Date, because Node takes a negative number for "now". */
function setTime(seconds: number, set: (accessed: number, modified: number | Date) => void): void {
  if (!(Math.abs(seconds) < 1e12)) return;
  ifSupported(() => set(Date.now() / 1000, seconds < 0 ? new Date(seconds * 1000) : seconds));
}
