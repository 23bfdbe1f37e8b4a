import { hasErrno, quote, reasonOf } from '../base/errors.ts';
import type { Files, FileStatus } from '../osspecific/host.ts';
import type { EntryKind, Survey } from './format.ts';
import { LONGEST_NAME_BYTES, MOST_DEPTH, MOST_ENTRIES } from './format.ts';

/** File times move in steps of a few milliseconds. */
const CLOCK_STEP_MS = 50;
const DENIED = 'permission denied';
const PERMISSION_FIX =
  "the step's user must be able to read it, and on a volume the executor's too";
const SLASH = Buffer.from('/');

export interface Visit {
  kind: EntryKind;
  name: Buffer;
  path: Buffer;
  status: FileStatus;
}

class OpenFolder {
  readonly name: Buffer;
  /** Last first. */
  readonly unvisited: Buffer[];

  constructor(name: Buffer, children: Buffer[]) {
    this.name = name;
    this.unvisited = children;
    this.unvisited.sort((first, second) => Buffer.compare(second, first));
  }
}

/** Goes through a tree, each folder before its content, in the order of the names' bytes. */
export class Walk {
  /** The names that were listed, and were gone when their turn came. The caller may take them. */
  readonly vanished: Buffer[] = [];
  private readonly files: Files;
  private readonly root: Buffer;
  private readonly folders: OpenFolder[] = [];
  private entries = 0;
  private bytes = 0;
  private changedMs = 0;
  private readonly startedMs: number = Date.now();

  /** Only a link at the root is followed. */
  constructor(files: Files, root: string) {
    this.files = files;
    this.root = Buffer.from(root);
  }

  next(): Visit | undefined {
    if (this.entries === 0) return this.visit(Buffer.alloc(0));
    while (this.folders.length > 0) {
      const folder = this.folders[this.folders.length - 1];
      const child = folder?.unvisited.pop();
      if (folder === undefined || child === undefined) {
        this.folders.pop();
        continue;
      }
      const visit = this.visit(join(folder.name, child));
      if (visit !== undefined) return visit;
    }
    return undefined;
  }

  /** Of what was visited so far. */
  survey(): Survey {
    const isRecent = Math.abs(this.startedMs - this.changedMs) < CLOCK_STEP_MS;
    return { entries: this.entries, bytes: this.bytes, changedMs: isRecent ? NaN : this.changedMs };
  }

  /** Undefined if the entry was removed since its folder was listed. */
  private visit(name: Buffer): Visit | undefined {
    checkLimits(name, ++this.entries, this.folders.length);
    const path = join(this.root, name);
    try {
      const status = this.files.status(path, name.length === 0);
      const kind = kindOf(status);
      if (kind === 'file') this.bytes += status.size;
      this.changedMs = Math.max(this.changedMs, status.changedMs);
      if (kind === 'folder') this.enter(name, path);
      return { kind, name, path, status };
    } catch (error) {
      if (name.length === 0 || !hasErrno(error, 'ENOENT')) throw failureToRead(name, error);
      this.vanished.push(name);
      return undefined;
    }
  }

  private enter(name: Buffer, path: Buffer): void {
    try {
      this.folders.push(new OpenFolder(name, this.files.list(path)));
    } catch (error) {
      // The file system's own folder at a volume's top, which only root may read.
      if (reasonOf(error) !== DENIED || !`/${name.toString()}`.endsWith('/lost+found')) throw error;
    }
  }
}

/** `depth` counts the parts of the name. */
export function checkLimits(name: Buffer, entries: number, depth: number): void {
  if (entries > MOST_ENTRIES) throw new Error(`it has more than ${MOST_ENTRIES} entries`);
  if (depth > MOST_DEPTH) throw failureAt(name, `is more than ${MOST_DEPTH} folders deep`);
  if (name.length > LONGEST_NAME_BYTES) {
    throw failureAt(name, `has a name of more than ${LONGEST_NAME_BYTES} bytes`);
  }
}

export function failureAt(name: Buffer, cause: string): Error {
  return new Error(name.length === 0 ? cause : `${quote(name.toString())}: ${cause}`);
}

/** `error` is the system's. */
export function failureToRead(name: Buffer, error: unknown): Error {
  const reason = reasonOf(error);
  return failureAt(name, reason === DENIED ? `${reason}; ${PERMISSION_FIX}` : reason);
}

export function kindOf(status: FileStatus): EntryKind {
  const type = status.mode & 0o170000;
  if (type === 0o100000) return 'file';
  if (type === 0o040000) return 'folder';
  return type === 0o120000 ? 'symlink' : 'other';
}

export function join(folder: Buffer, name: Buffer): Buffer {
  if (folder.length === 0 || name.length === 0) return folder.length === 0 ? name : folder;
  return Buffer.concat([folder, SLASH, name]);
}
