import { copyFileSync, mkdirSync, renameSync, rmdirSync, rmSync, unlinkSync } from 'node:fs';
import { quote, reasonOf } from '../../base/errors.ts';
import type { FileStatus } from '../../osspecific/host.ts';
import { kindOf, Walk } from '../../tree/walk.ts';
import type { Area } from './area.ts';
import type { FileMaker, Staged, StagingWriter } from './writer.ts';

/** Moves a staged tree to the area's path, among what is there already. */
export class Placement {
  /** Of each entry that is now as it was staged: whether it is a log. */
  readonly placed = new Map<string, boolean>();
  private readonly area: Area;
  private readonly root: string;
  private readonly writer: StagingWriter;
  private readonly maker: FileMaker;
  /** The paths where there was nothing. */
  private readonly added: string[] = [];

  constructor(area: Area, root: string, writer: StagingWriter, maker: FileMaker) {
    this.area = area;
    this.root = root;
    this.writer = writer;
    this.maker = maker;
  }

  /** `sparesInputs` leaves an input inside the path alone, whatever was staged for it. */
  run(sparesInputs: boolean): void {
    const folders: Staged[] = [];
    let moved: Staged | undefined = undefined;
    for (const entry of this.writer.entries) {
      const { name, kind } = entry;
      if (moved === undefined || (moved.name !== '' && !name.startsWith(`${moved.name}/`))) {
        if (this.isSpared(entry, sparesInputs)) continue;
        try {
          moved = this.put(entry) ? entry : undefined;
        } catch (error) {
          throw new Error(name === '' ? reasonOf(error) : `${quote(name)}: ${reasonOf(error)}`);
        }
      }
      this.placed.set(name, entry.isLog);
      // A volume's own folder stays as it was mounted.
      if (kind === 'folder' && (name !== '' || moved !== undefined)) folders.push(entry);
    }
    for (const entry of folders.reverse()) this.writer.applyTo(this.pathOf(entry.name), entry);
  }

  /** After a failure, takes back what can be. */
  undo(): void {
    for (const path of this.added.reverse()) rmSync(path, { recursive: true, force: true });
  }

  /** Removes what the command had removed of the image's files, or of an input that the path is in. */
  removeOthers(): void {
    const walk = new Walk(this.area.files, this.area.path);
    const others: string[] = [];
    for (let visit = walk.next(); visit !== undefined; visit = walk.next()) {
      const name = visit.name.toString();
      const isForeign = this.area.isOnInnerVolume(name) || this.area.isInInnerInput(name);
      if (!isForeign && !this.placed.has(name)) others.push(this.pathOf(name));
    }
    for (const path of others.reverse()) {
      try {
        if (this.isFolder(path)) rmdirSync(path);
        else unlinkSync(path);
      } catch {
        // It is another user's, or holds something that is left out of checkpoints.
      }
    }
  }

  private isSpared({ name, kind, modified }: Staged, sparesInputs: boolean): boolean {
    if (this.area.isReadOnly(name) || (sparesInputs && this.area.isInInnerInput(name))) return true;
    const status =
      kind !== 'folder' && this.area.isOnInnerVolume(name)
        ? this.statusOf(this.pathOf(name))
        : undefined;
    return (
      status !== undefined &&
      status.changedMs < this.area.podStartedMs &&
      status.modifiedMs / 1000 > modified
    );
  }

  /** Says whether it was moved, with all that is in it. */
  private put(entry: Staged): boolean {
    const [from, to] = [this.writer.pathOf(entry.name), this.pathOf(entry.name)];
    const status = this.statusOf(to);
    const isFolderThere = status !== undefined && kindOf(status) === 'folder';
    if (entry.kind === 'folder' && isFolderThere) return false;
    if (status === undefined) this.added.push(to);
    else if (isFolderThere) rmdirSync(to);
    else if (entry.kind !== 'file' || kindOf(status) !== 'file') unlinkSync(to);
    try {
      renameSync(from, to);
      return true;
    } catch {
      // It goes to another file system, or over a mounted file.
    }
    if (entry.kind === 'folder') mkdirSync(to);
    else if (entry.kind === 'symlink') this.maker.link(entry.link, to);
    else copyFileSync(from, to);
    if (entry.kind !== 'folder') this.writer.applyTo(to, entry);
    return false;
  }

  private isFolder(path: string): boolean {
    const status = this.statusOf(path);
    return status !== undefined && kindOf(status) === 'folder';
  }

  private statusOf(path: string): FileStatus | undefined {
    try {
      return this.area.files.status(Buffer.from(path), false);
    } catch {
      return undefined;
    }
  }

  private pathOf(name: string): string {
    return name === '' ? this.root : `${this.root}/${name}`;
  }
}
