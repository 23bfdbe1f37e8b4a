import { dirname } from 'node:path';
import { quote } from '../../base/errors.ts';
import type { Selection } from '../../tree/selection.ts';
import { judge } from '../../tree/selection.ts';
import type { FolderWatch } from './watch.ts';
import type { Watched } from './watched.ts';

/** The ranks of a distributed job don't wait for the one that writes the marker. */
const STRAGGLER_MS = 1000;

/** The files that a save would take after one look. */
export class Choice {
  entries: Watched[];
  /** Why they are no whole checkpoint. Empty if they may be one. */
  obstacle = '';
  /** Whether they differ from the last save. */
  isNew = false;
  /** Whether a file of the last save was written over. */
  overwrites = false;
  /** The entry that changed last, but for logs. */
  latest: Watched | undefined = undefined;
  /** Of files that are no logs. */
  fileCount = 0;
  readonly takenMs: number = Date.now();
  private readonly look: number;

  constructor(watch: FolderWatch, marker: string[]) {
    this.entries = watch.entries;
    this.look = watch.looks;
    if (marker.length > 0) this.cutAtMarker(watch, marker);
    this.isNew = this.entries.length !== watch.saved.size;
    for (const entry of this.entries) {
      const isState = entry.kind === 'file' && !entry.isLog;
      if (isState) this.fileCount++;
      if (watch.isSaved(entry)) continue;
      this.isNew = true;
      if (entry.isLog) continue;
      if (isState && watch.saved.has(entry.name)) this.overwrites = true;
      if (!entry.isClosed) this.obstacle = `${nameOf(entry)} is open for writing`;
      const latest = this.latest;
      if (
        entry.kind !== 'folder' &&
        (latest === undefined || lastActive(entry) > lastActive(latest))
      ) {
        this.latest = entry;
      }
    }
    // The command has removed or emptied its checkpoint, and is about to write the next.
    let hadBytes = false;
    watch.saved.forEach((entry) => {
      if (entry.isInStore && holdsState(entry)) hadBytes = true;
    });
    const hasBytes = this.entries.some((entry) => {
      const saved = watch.saved.get(entry.name);
      return holdsState(entry) || (entry.size > 0 && saved !== undefined && holdsState(saved));
    });
    if ((hadBytes && !hasBytes) || this.entries.every(({ kind }) => kind === 'folder'))
      this.isNew = false;
  }

  /** Whether nothing but the growth of logs lies between the two. */
  isSameStateAs(other: Choice): boolean {
    if (this.entries.length !== other.entries.length) return false;
    return this.entries.every((entry, index) => {
      const earlier = other.entries[index];
      return earlier !== undefined && earlier.name === entry.name && entry.revision <= other.look;
    });
  }

  /** What came after the newest marker belongs to the next checkpoint. */
  private cutAtMarker(watch: FolderWatch, globs: string[]): void {
    const selection: Selection = { include: globs, exclude: [] };
    let marker: Watched | undefined = undefined;
    for (const entry of this.entries) {
      const isNewer = marker === undefined || entry.modifiedMs > marker.modifiedMs;
      if (entry.kind === 'folder' || !isNewer || judge(selection, entry.name) !== 'yes') continue;
      marker = entry;
    }
    if (marker === undefined) {
      this.obstacle = `no file matches the marker ${quote(globs.join(', '))}`;
      return;
    }
    const kept: Watched[] = [];
    for (let index = this.entries.length - 1; index >= 0; index--) {
      const entry = this.entries[index];
      if (entry === undefined) continue;
      const isLate = entry.modifiedMs > marker.modifiedMs && !entry.isLog && !watch.isSaved(entry);
      const isOlder = entry.bornMs <= marker.modifiedMs;
      if (entry.kind === 'folder') {
        const holdsSome = (kept[kept.length - 1]?.name ?? '').startsWith(`${entry.name}/`);
        if (!isLate || isOlder || holdsSome || entry.name === '') kept.push(entry);
        continue;
      }
      const isBeside = dirname(entry.name) === dirname(marker.name);
      const isStraggler = isBeside && entry.bornMs < marker.modifiedMs + STRAGGLER_MS;
      if (isLate && !isOlder && !isStraggler) continue;
      kept.push(entry);
      if (isLate && (isOlder || entry.modifiedMs >= marker.modifiedMs + STRAGGLER_MS)) {
        this.obstacle = `${nameOf(entry)} was written after the marker ${nameOf(marker)}`;
      }
    }
    this.entries = kept.reverse();
  }
}

/** When it was last changed or closed. */
export function lastActive(entry: Watched): number {
  return Math.max(entry.changedMs, entry.closedMs);
}

export function nameOf({ name }: Watched): string {
  return name === '' ? 'the file' : quote(name);
}

function holdsState(entry: Watched): boolean {
  return entry.size > 0 && !entry.isLog;
}
