// The one way in which the executor opens a path that a step can write: under /var/run/argo, or on
// a volume. The step may swap any part of such a path for a link or a FIFO at any moment.
import {
  closeSync,
  constants,
  existsSync,
  fchmodSync,
  fstatSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  statSync,
  unlinkSync,
} from 'node:fs';
import { basename, dirname } from 'node:path';
import { hasErrno, reasonOf } from '../base/errors.ts';
import type { FileContent } from '../base/files.ts';
import { isLink, readOpenFile, replaceFile, writeAt } from '../base/files.ts';
import type { Paths } from '../pod/paths.ts';
import { isAtOrUnder } from '../pod/paths.ts';

/** Opens one part of a path, without following it if it is a link. */
export type OpenPart = (path: Buffer) => number;

/** `new-folder` is made if it is missing, and so are the last two. `alone` is shared with nobody. */
export type Purpose = 'folder' | 'new-folder' | 'reading' | 'writing' | 'alone';

/** For Windows, where no path names a held folder. `folder` is a descriptor. No call follows a link. */
export interface HeldFolders {
  open: (folder: number, name: string, purpose: Purpose) => number;
  list: (folder: number) => string[];
}

const DESCRIPTORS = '/proc/self/fd';
/** Whether a path can name a held folder. False on Windows. */
export const CAN_PIN = process.platform !== 'win32' && existsSync(DESCRIPTORS);
const SMALL_FILE_BYTES = 1024 * 1024;
/** A folder's own size grows with its entries, and listing millions would hold a deadline up. */
const LARGEST_FOLDER_BYTES = 1024 * 1024;
const SLASH = 0x2f;
export const IS_LINK = 'ELOOP: is reached through a link that may not be followed';

let heldFolders: HeldFolders | undefined = undefined;

/** Until this is called, as in the emissary, which has only the step's rights, Windows looks for a link before each use. */
export function useHeldFolders(calls: HeldFolders): void {
  heldFolders = calls;
}

export function sharedVolume(paths: Paths): Beneath {
  return new Beneath(paths.shared, openReadable, true);
}

/** A folder that is held open. With CAN_PIN, `path` names that very folder, whatever becomes of its old name. */
export class PinnedFolder {
  readonly path: string;
  readonly fd: number;

  constructor(path: string, fd: number) {
    this.path = path;
    this.fd = fd;
  }

  names(): string[] {
    const held = heldFolders;
    return held !== undefined && this.fd >= 0 ? held.list(this.fd) : readdirSync(this.path);
  }

  close(): void {
    if (this.fd >= 0) closeSync(this.fd);
  }
}

/** The files under a root whose own path the step can't change. No call follows a link, or blocks. */
export class Beneath {
  readonly root: string;
  private readonly openPart: OpenPart;
  private readonly held: HeldFolders | undefined;

  /** Without `holds`, no folder is held on Windows, where that would bar the renaming of those above it. */
  constructor(root: string, openPart: OpenPart, holds = false) {
    this.held = holds ? heldFolders : undefined;
    this.root = root;
    this.openPart = openPart;
  }

  /** Walks to `folder` a part at a time. With `makes`, missing parts are made. */
  pin(folder: Buffer, makes: boolean): PinnedFolder {
    if (!isAtOrUnder(folder.toString(), this.root)) throw new Error(`is not under ${this.root}`);
    if (makes) mkdirSync(this.root, { recursive: true });
    let pinned = this.enterRoot();
    let rest = folder.subarray(Buffer.from(this.root).length);
    while (rest.length > 0) {
      const slash = rest.indexOf(SLASH);
      const name = slash < 0 ? rest : rest.subarray(0, slash);
      rest = rest.subarray(Math.min(name.length + 1, rest.length));
      if (name.length === 0 || name.toString() === '.') continue;
      const parent = pinned;
      try {
        if (name.toString() === '..') throw new Error(`is not under ${this.root}`);
        pinned = this.enter(parent, name, makes);
      } finally {
        parent.close();
      }
    }
    return pinned;
  }

  /** For reading. It may be any kind of file. */
  openAny(path: string): number {
    return this.openFor(path, 'reading', (pinned) => openReadable(Buffer.from(pinned)));
  }

  /** For reading. It is a regular file. */
  open(path: string): number {
    return regular(this.openAny(path));
  }

  /** Makes the file if need be, and leaves what it holds. */
  openForWriting(path: string): number {
    return regular(this.openFor(path, 'writing', openWritable));
  }

  read(path: string, limitBytes: number): FileContent {
    let fd = -1;
    try {
      fd = this.open(path);
      return readOpenFile(fd, limitBytes);
    } catch (error) {
      return { kind: 'unreadable', cause: reasonOf(error) };
    } finally {
      if (fd >= 0) closeSync(fd);
    }
  }

  /** Empty unless it is a small, readable file. */
  text(path: string): string {
    if (!this.has(path)) return '';
    const content = this.read(path, SMALL_FILE_BYTES);
    return content.kind === 'content' ? content.bytes.toString() : '';
  }

  /** The plain look comes first only because most answers are no, and it is quicker. */
  has(path: string): boolean {
    return existsSync(path) && this.tryAt(path, (pinned) => lstatSync(pinned).size);
  }

  /** Empty if the folder can't be read, or is huge. */
  list(folder: string): string[] {
    let pinned = new PinnedFolder('', -1);
    try {
      pinned = this.pin(Buffer.from(folder), false);
      return statSync(pinned.path).size > LARGEST_FOLDER_BYTES ? [] : pinned.names();
    } catch {
      return [];
    } finally {
      pinned.close();
    }
  }

  /** An empty file needs no block, so it can be made on a full disk. Says whether it was made. */
  mark(path: string): boolean {
    try {
      closeSync(this.openForWriting(path));
      return true;
    } catch {
      return false;
    }
  }

  /** Writes over the start of a file, which takes no new block. Says whether it did. */
  overwrite(path: string, data: Buffer): boolean {
    let fd = -1;
    try {
      fd = this.openForWriting(path);
      writeAt(fd, data, 0);
      return true;
    } catch {
      return false;
    } finally {
      if (fd >= 0) closeSync(fd);
    }
  }

  /** Readers see the whole file or none of it. */
  publish(path: string, data: Buffer, mode: number): void {
    const draft = `${path}.${process.pid}.draft`;
    try {
      this.remove(draft);
      const fd = this.openForWriting(draft);
      try {
        writeAt(fd, data, 0);
        fchmodSync(fd, mode);
      } finally {
        closeSync(fd);
      }
      this.replace(draft, path);
    } catch (error) {
      throw new Error(`failed to write ${path}: ${reasonOf(error)}`);
    }
  }

  /** Both are in one folder. */
  replace(draft: string, path: string): void {
    this.at(path, (pinned) => {
      replaceFile(`${dirname(pinned)}/${basename(draft)}`, pinned);
      return 0;
    });
  }

  /** Says whether there was a file, and it is gone. */
  remove(path: string): boolean {
    return this.tryAt(path, (pinned) => {
      unlinkSync(pinned);
      return 0;
    });
  }

  makeFolder(folder: string): void {
    try {
      this.pin(Buffer.from(folder), true).close();
    } catch (error) {
      throw new Error(`failed to make the folder ${folder}: ${reasonOf(error)}`);
    }
  }

  /** `byPath` does the same where there are no HeldFolders. */
  openFor(path: string, purpose: Purpose, byPath: (pinned: string) => number): number {
    const held = this.held;
    if (held === undefined) return this.at(path, byPath);
    const folder = this.pin(Buffer.from(dirname(path)), false);
    try {
      return held.open(folder.fd, basename(path), purpose);
    } finally {
      folder.close();
    }
  }

  /** `use` gets a path to the same entry, of which only the last part can be a link. */
  at(path: string, use: (pinned: string) => number): number {
    const folder = this.pin(Buffer.from(dirname(path)), false);
    try {
      return use(checkedWhereUnpinned(`${folder.path}/${basename(path)}`));
    } finally {
      folder.close();
    }
  }

  private tryAt(path: string, use: (pinned: string) => number): boolean {
    try {
      this.at(path, use);
      return true;
    } catch {
      return false;
    }
  }

  private enterRoot(): PinnedFolder {
    if (CAN_PIN) return this.pinByPath(Buffer.from(`${this.root}/.`));
    // A mount point may be a link, and is followed.
    return new PinnedFolder(this.root, this.held === undefined ? -1 : openSync(this.root, 'r'));
  }

  private enter(parent: PinnedFolder, name: Buffer, makes: boolean): PinnedFolder {
    const held = this.held;
    const path = Buffer.concat([Buffer.from(`${parent.path}/`), name]);
    if (held !== undefined) {
      const fd = held.open(parent.fd, name.toString(), makes ? 'new-folder' : 'folder');
      return new PinnedFolder(path.toString(), fd);
    }
    if (makes) makeUnlessThere(path.toString());
    return CAN_PIN
      ? this.pinByPath(path)
      : new PinnedFolder(checkedWhereUnpinned(path.toString()), -1);
  }

  private pinByPath(path: Buffer): PinnedFolder {
    const fd = this.openPart(path);
    const status = fstatSync(fd);
    if (status.isDirectory()) return new PinnedFolder(`${DESCRIPTORS}/${fd}`, fd);
    closeSync(fd);
    throw new Error(status.isSymbolicLink() ? IS_LINK : 'ENOTDIR: not a directory');
  }
}

/** Windows has neither flag, and `|` takes a missing one for 0. */
function openReadable(path: Buffer): number {
  return openSync(path.toString(), constants.O_NOFOLLOW | constants.O_NONBLOCK);
}

function openWritable(path: string): number {
  return openSync(
    path,
    constants.O_WRONLY | constants.O_CREAT | constants.O_NOFOLLOW | constants.O_NONBLOCK,
    0o666,
  );
}

function checkedWhereUnpinned(path: string): string {
  if (!CAN_PIN && isLink(path)) throw new Error(IS_LINK);
  return path;
}

function regular(fd: number): number {
  const status = fstatSync(fd);
  if (status.isFile()) return fd;
  closeSync(fd);
  throw new Error(status.isDirectory() ? 'is a directory' : 'is not a regular file');
}

function makeUnlessThere(path: string): void {
  try {
    mkdirSync(path);
  } catch (error) {
    // A read-only or closed parent may hide the EEXIST.
    if (!hasErrno(error, 'EEXIST') && !existsSync(path)) throw error;
  }
}
