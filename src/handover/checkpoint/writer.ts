import { chmodSync, closeSync, existsSync, mkdirSync, openSync, rmSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { quote, reasonOf } from '../../base/errors.ts';
import { makeFolder, writeAt } from '../../base/files.ts';
import type { Owners } from '../../osspecific/host.ts';
import type { Entry, EntryKind } from '../../tree/format.ts';
import { DATA, decodeEntry, ENTRY } from '../../tree/format.ts';
import { STAGING } from './area.ts';
import type { Frame } from './frames.ts';
import { decodePair, LOG, SEEK } from './frames.ts';

/** What `node:fs` lacks in the shim. */
export interface FileMaker {
  link: (target: string, path: string) => void;
  setTime: (path: string, seconds: number) => void;
  /** Without these, the files belong to the step's own user. */
  owners?: Owners;
}

export class Staged {
  readonly name: string;
  readonly kind: EntryKind;
  readonly link: string;
  readonly mode: number;
  readonly uid: number;
  readonly gid: number;
  readonly modified: number;
  isLog = false;

  constructor(entry: Entry) {
    this.name = entry.name.toString();
    this.kind = entry.kind;
    this.link = entry.link.toString();
    this.mode = entry.mode;
    this.uid = entry.uid;
    this.gid = entry.gid;
    this.modified = entry.modified;
  }
}

/**
 * Turns the frames of a restore into a tree, in a folder of its own on the same file system as `root`.
 * So nothing at `root` is touched until all has come. A root entry starts afresh.
 */
export class StagingWriter {
  /** Each folder comes before its content. */
  entries: Staged[] = [];
  private readonly root: string;
  private readonly maker: FileMaker;
  /** Where the staging folder may be: in the path, beside it, and for want of both on the shared volume. */
  private readonly places: string[];
  private tree = '';
  private fd = -1;
  private index = -1;
  private position = 0;

  constructor(root: string, spare: string, maker: FileMaker) {
    this.root = root;
    this.maker = maker;
    this.places = [`${root}/${STAGING}`, `${dirname(root)}/${STAGING}-${basename(root)}`, spare];
  }

  /** Whether an earlier pod died in the middle of a restore. */
  hasLeftovers(): boolean {
    return this.places.some((place) => existsSync(place));
  }

  pathOf(name: string): string {
    return name === '' ? this.tree : `${this.tree}/${name}`;
  }

  write({ type, payload }: Frame): void {
    try {
      if (type === ENTRY) this.add(new Staged(decodeEntry(payload)));
      else if (type === SEEK) this.seek(decodePair(payload).first, decodePair(payload).second);
      else if (type === DATA) this.append(payload);
      else if (type === LOG) this.entryAt(this.index).isLog = true;
    } catch (error) {
      const name = this.entries[Math.max(this.index, 0)]?.name ?? '';
      throw new Error(name === '' ? reasonOf(error) : `${quote(name)}: ${reasonOf(error)}`);
    }
  }

  /** Links are made last, so that nothing is written through one. */
  finish(): void {
    this.closeFile();
    for (const entry of this.entries) {
      if (entry.kind === 'symlink') this.maker.link(entry.link, this.pathOf(entry.name));
      if (entry.kind !== 'folder') this.applyTo(this.pathOf(entry.name), entry);
    }
  }

  /** As in an input, a file loses setuid and setgid. The owner comes last, since the file is then no longer ours. */
  applyTo(path: string, { kind, mode, uid, gid, modified }: Staged): void {
    try {
      if (kind !== 'symlink') {
        this.maker.setTime(path, Math.floor(modified));
        chmodSync(path, mode & (kind === 'file' ? 0o777 : 0o7777));
      }
    } catch {
      // It is another user's, or the volume has no modes.
    }
    this.maker.owners?.set(path, uid, gid);
  }

  discard(): void {
    this.closeFile();
    for (const place of this.places)
      if (existsSync(place)) rmSync(place, { recursive: true, force: true });
  }

  private add(entry: Staged): void {
    this.closeFile();
    if (entry.name === '') this.start(entry.kind === 'folder');
    this.index = this.entries.push(entry) - 1;
    this.position = 0;
    if (entry.kind === 'folder') mkdirSync(this.pathOf(entry.name));
    if (entry.kind === 'file') this.fd = openSync(this.pathOf(entry.name), 'w');
  }

  private start(isFolder: boolean): void {
    this.entries = [];
    const isInside = isFolder && existsSync(this.root) && statSync(this.root).isDirectory();
    let place = this.places[isInside ? 0 : 1] ?? '';
    try {
      makeFolder(place);
    } catch (error) {
      // A mounted file may be writable in a folder that is not.
      if (!existsSync(this.root)) throw error;
      place = this.places[2] ?? '';
      makeFolder(place);
    }
    this.tree = `${place}/tree`;
    rmSync(this.tree, { recursive: true, force: true });
  }

  private seek(index: number, position: number): void {
    this.position = position;
    if (index === this.index && this.fd >= 0) return;
    this.closeFile();
    this.index = index;
    this.fd = openSync(this.pathOf(this.entryAt(index).name), 'r+');
  }

  private append(bytes: Buffer): void {
    writeAt(this.fd, bytes, this.position);
    this.position += bytes.length;
  }

  private entryAt(index: number): Staged {
    const entry = this.entries[index];
    if (entry === undefined) throw new Error('a message between the containers is corrupt');
    return entry;
  }

  private closeFile(): void {
    const fd = this.fd;
    this.fd = -1;
    if (fd >= 0) closeSync(fd);
  }
}
