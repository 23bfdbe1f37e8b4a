import { chmodSync, closeSync, existsSync, openSync, rmdirSync, unlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { hasErrno, reasonOf } from '../base/errors.ts';
import { makeFolder, writeAt } from '../base/files.ts';
import type { Files } from '../osspecific/host.ts';
import type { Entry } from './format.ts';
import { decodeEntry, ENTRY, FRAME_HEADER_BYTES } from './format.ts';
import { failureAt, Walk } from './walk.ts';

/** What `node:fs` lacks in the shim. */
export interface FileMaker {
  link: (target: string, path: string) => void;
  setTime: (path: string, seconds: number) => void;
}

/**
 * Turns ENTRY and DATA frames into the tree at `root`, in the step's own container and with its
 * rights. A root entry starts afresh: all that `files` lists there is removed.
 */
export class TreeWriter {
  hasBegun = false;
  private readonly files: Files;
  private readonly maker: FileMaker;
  private readonly root: string;
  /** Folders and links, which are finished last, so that nothing is written through a link. */
  private deferred: Entry[] = [];
  private file: Entry | undefined = undefined;
  private fd = -1;
  private position = 0;

  constructor(files: Files, maker: FileMaker, root: string) {
    this.files = files;
    this.maker = maker;
    this.root = root;
  }

  /** Takes whole frames. */
  write(frames: Buffer): void {
    for (let at = 0; at < frames.length;) {
      const start = at + FRAME_HEADER_BYTES;
      const payload = frames.subarray(start, start + frames.readUInt32LE(at + 1));
      if (frames.readUInt8(at) === ENTRY) {
        this.add(decodeEntry(Buffer.concat([payload])));
      } else {
        writeAt(this.fd, payload, this.position);
        this.position += payload.length;
      }
      at = start + payload.length;
    }
  }

  finish(): void {
    this.closeFile();
    for (let entry = this.deferred.pop(); entry !== undefined; entry = this.deferred.pop()) {
      if (entry.kind === 'symlink') this.maker.link(entry.link.toString(), this.pathOf(entry.name));
      else this.setModeAndTime(entry);
    }
  }

  /** Leaves the root, which may be a mount point, and each folder that holds something unlisted. */
  clear(): void {
    this.closeFile();
    this.deferred = [];
    if (!existsSync(this.root)) return;
    const walk = new Walk(this.files, this.root);
    const folders: string[] = [];
    for (let visit = walk.next(); visit !== undefined; visit = walk.next()) {
      const path = visit.path.toString();
      const mode = visit.status.mode & 0o7777;
      if (visit.kind !== 'folder') this.remove(visit.name);
      else if (visit.name.length > 0) folders.push(path);
      if (visit.kind === 'folder') ifAllowed(() => chmodSync(path, mode | 0o700));
    }
    for (const folder of folders.reverse()) ifAllowed(() => rmdirSync(folder));
  }

  private add(entry: Entry): void {
    this.closeFile();
    const path = this.pathOf(entry.name);
    if (entry.name.length === 0) {
      this.hasBegun = true;
      this.clear();
      makeFolder(dirname(path));
      if (entry.kind === 'file') ifAllowed(() => rmdirSync(path));
    }
    if (entry.kind === 'folder') makeFolder(path);
    if (entry.kind !== 'file') {
      this.deferred.push(entry);
      return;
    }
    try {
      this.fd = openSync(path, 'w');
    } catch (error) {
      throw failureAt(entry.name, reasonOf(error));
    }
    this.file = entry;
    this.position = 0;
  }

  private closeFile(): void {
    const file = this.file;
    if (file === undefined) return;
    this.file = undefined;
    closeSync(this.fd);
    this.setModeAndTime(file);
  }

  private remove(name: Buffer): void {
    try {
      unlinkSync(this.pathOf(name));
    } catch (error) {
      // A mounted file, such as an input, can only be written over.
      if (hasErrno(error, 'EBUSY') || name.length === 0) return;
      throw failureAt(name, `can't be removed: ${reasonOf(error)}`);
    }
  }

  private setModeAndTime(entry: Entry): void {
    const path = this.pathOf(entry.name);
    ifAllowed(() => this.maker.setTime(path, entry.modified));
    // As in an input, a file loses setuid and setgid. A volume's own folder stays as it was mounted.
    if (entry.kind === 'file') ifAllowed(() => chmodSync(path, entry.mode & 0o777));
    else if (entry.name.length > 0) ifAllowed(() => chmodSync(path, entry.mode & 0o7777));
  }

  private pathOf(name: Buffer): string {
    return name.length === 0 ? this.root : `${this.root}/${name.toString()}`;
  }
}

function ifAllowed(action: () => void): void {
  try {
    action();
  } catch {
    // It is another user's, or the volume has no modes, or the folder isn't empty.
  }
}
