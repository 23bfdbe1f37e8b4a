import { closeSync, existsSync } from 'node:fs';
import type { Files, Owners } from '../../osspecific/host.ts';
import type { Visit } from '../../tree/walk.ts';
import { failureAt, Walk } from '../../tree/walk.ts';
import type { Area } from './area.ts';
import { OpenFiles } from './open-files.ts';
import type { Openness } from './watched.ts';
import { Watched } from './watched.ts';

/** Asking the kernel takes a process for each file, so only the latest to change are asked about. */
const MOST_ASKED = 32;

/** Looks at a checkpoint's files again and again, and remembers what it saw. It reads no file that stays as it is. */
export class FolderWatch {
  /** As of the last whole look, in the order of a walk. */
  entries: Watched[] = [];
  /** As of the last save that was stored, or else of the command's start. */
  saved = new Map<string, Watched>();
  /** How many looks have ended since the command's start. */
  looks = 0;
  /** The working time of the last. */
  lookMs = 0;
  private readonly area: Area;
  private readonly allFiles: Files;
  private readonly owners: Owners | undefined;
  private readonly hasNeighbours: boolean;
  private byName = new Map<string, Watched>();
  private walk: Walk | undefined = undefined;
  private found: Watched[] = [];
  private spentMs = 0;
  private hasBegun = false;
  private isStoreTrusted = true;

  /** `hasNeighbours` says that another container may write there. */
  constructor(area: Area, files: Files, owners: Owners | undefined, hasNeighbours: boolean) {
    this.area = area;
    this.allFiles = files;
    this.owners = owners;
    this.hasNeighbours = hasNeighbours;
  }

  /** `restored` says of each file that `wait` knows whether it is a log. */
  begin(restored: Map<string, boolean>): void {
    try {
      this.lookOn(Infinity);
    } finally {
      this.hasBegun = true;
      this.looks = 0;
    }
    for (const entry of this.entries) {
      entry.isInStore = restored.has(entry.name);
      if (restored.get(entry.name) ?? false) entry.isLog = true;
    }
    this.saved = this.byName;
  }

  /** Goes on with a look for up to `limitMs`, and says whether it has ended. */
  lookOn(limitMs: number): boolean {
    const startedAt = performance.now();
    try {
      if (this.walk === undefined && existsSync(this.area.path)) {
        this.walk = new Walk(this.area.files, this.area.path);
      }
      const walk = this.walk;
      while (walk !== undefined) {
        const visit = walk.next();
        if (visit === undefined) break;
        if (visit.kind !== 'other') this.found.push(this.examine(visit));
        if (performance.now() - startedAt < limitMs) continue;
        this.spentMs += performance.now() - startedAt;
        return false;
      }
    } catch (error) {
      this.abandonLook();
      throw error;
    }
    this.entries = this.found;
    this.byName = new Map<string, Watched>();
    for (const entry of this.entries) this.byName.set(entry.name, entry);
    this.looks++;
    if (this.hasBegun) this.noteOpenFiles();
    this.lookMs = this.spentMs + performance.now() - startedAt;
    this.abandonLook();
    return true;
  }

  abandonLook(): void {
    this.walk = undefined;
    this.found = [];
    this.spentMs = 0;
  }

  isSaved(entry: Watched): boolean {
    const saved = this.saved.get(entry.name);
    return saved !== undefined && saved.isSameAs(entry);
  }

  /** Whether a save needs none of its bytes. */
  isKept(entry: Watched): boolean {
    return (
      this.isStoreTrusted && this.isSaved(entry) && (this.saved.get(entry.name)?.isInStore ?? false)
    );
  }

  noteStored(entries: Watched[]): void {
    this.isStoreTrusted = true;
    this.saved = new Map<string, Watched>();
    for (const entry of entries) {
      entry.isInStore = true;
      this.saved.set(entry.name, entry);
    }
  }

  /** The next save reads every file. */
  forgetStore(): void {
    this.isStoreTrusted = false;
  }

  /** The names of the files that are open for writing just now, and are not known to be logs. It takes no walk. */
  beingWritten(): string[] {
    const names: string[] = [];
    new OpenFiles(this.allFiles, this.area.path).appends.forEach((appends, name) => {
      if (!appends && !(this.byName.get(name)?.isLog ?? false)) names.push(name);
    });
    return names;
  }

  private examine({ kind, name: bytes, path, status }: Visit): Watched {
    const name = bytes.toString();
    const link = kind === 'symlink' ? this.area.files.readLink(path) : Buffer.alloc(0);
    // The shim can make files only by names that are text.
    if (!isText(bytes) || !isText(link)) throw failureAt(bytes, 'is not UTF-8');
    const entry = new Watched(name, kind, link.toString(), status);
    if (!this.hasBegun) return entry;
    const last = this.byName.get(name);
    if (last !== undefined && last.isSameAs(entry)) return last;
    const before = last ?? this.saved.get(name);
    entry.revision = this.looks + 1;
    entry.bornMs = status.modifiedMs;
    entry.isClosed = kind !== 'file';
    if (before === undefined || before.kind !== kind) return entry;
    const mayContinue = entry.size > before.size || (entry.size === before.size && before.isLog);
    const isSampled = kind === 'file' && (mayContinue || entry.isLog || before.isLog);
    const continues = isSampled && this.sample(entry, before) && mayContinue;
    entry.follow(before, continues);
    return entry;
  }

  /** Says whether the file still starts as `before` did. */
  private sample(entry: Watched, before: Watched): boolean {
    let fd = -1;
    try {
      fd = this.area.files.open(Buffer.from(this.area.pathOf(entry.name)), entry.name === '');
      entry.takeSample(fd);
      return before.isStartOf(fd);
    } catch {
      // It is gone, or a save will meet the same fault, and name it.
      return false;
    } finally {
      if (fd >= 0) closeSync(fd);
    }
  }

  private noteOpenFiles(): void {
    const open = new OpenFiles(this.allFiles, this.area.path);
    if (open.isIncomplete || this.hasNeighbours) this.askKernel(open);
    const nowMs = Date.now();
    for (const entry of this.entries) {
      if (entry.kind !== 'file') continue;
      const appends = open.appends.get(entry.name);
      const openness: Openness =
        appends === undefined ? 'closed' : appends ? 'appending' : 'writing';
      const isUnsampled = entry.sample === '' && entry.size > 0 && entry.revision > 0;
      if (isUnsampled && (openness !== 'closed' || entry.isLog)) this.sample(entry, entry);
      entry.noteOpenness(openness, nowMs, this.looks);
    }
  }

  private askKernel(open: OpenFiles): void {
    const owners = this.owners;
    if (owners === undefined || this.area.isRemote) return;
    const doubtful = this.entries.filter(
      ({ name, isClosed }) => !isClosed && !open.appends.has(name),
    );
    doubtful.sort((first, second) => second.changedMs - first.changedMs);
    for (const { name } of doubtful.slice(0, MOST_ASKED)) {
      if (owners.hasWriter(this.area.pathOf(name))) open.appends.set(name, false);
    }
  }
}

function isText(bytes: Buffer): boolean {
  const text = bytes.toString();
  return !text.includes('\ufffd') || Buffer.compare(Buffer.from(text), bytes) === 0;
}
