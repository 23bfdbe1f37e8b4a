import { closeSync, readSync } from 'node:fs';
import { hasErrno, reasonOf } from '../../base/errors.ts';
import {
  DATA,
  encodeEntry,
  encodeSurvey,
  ENTRY,
  frame,
  FRAME_HEADER_BYTES,
  framed,
  SURVEY,
} from '../../tree/format.ts';
import type { Area } from './area.ts';
import type { Choice } from './choose.ts';
import { nameOf } from './choose.ts';
import { KEPT, LOG } from './frames.ts';
import type { FolderWatch } from './watch.ts';
import type { Watched } from './watched.ts';

/** More than the frames of one entry need. */
const FRAME_ROOM_BYTES = 16 * 1024;
const TURN_MS = 20;
/** A process may have as few as 1,024 descriptors. */
const MOST_HELD = 256;
const SMALL_FILE_BYTES = 1024 * 1024;
const MOST_COPIED_BYTES = 4 * 1024 * 1024;

/**
 * Turns a choice of files into the frames of a save. It opens the changed files at once, so that a rename
 * or a deletion can't spoil them, and copies the small ones, which are often written over in place.
 * A call throws if a file is no longer as it was chosen.
 */
export class SnapshotEncoder {
  isDone = false;
  readonly choice: Choice;
  private readonly area: Area;
  private readonly changed = new Set<string>();
  private readonly held = new Map<string, number>();
  /** Where each small file starts in `copied`. */
  private readonly copies = new Map<string, number>();
  private copied: Buffer = Buffer.alloc(0);
  private changedBytes = 0;
  /** That of the entry whose frames come next. The survey comes before the first. */
  private index = -1;
  /** In that entry's file. Negative before its ENTRY. */
  private position = -1;

  constructor(area: Area, choice: Choice) {
    this.area = area;
    this.choice = choice;
  }

  hold(watch: FolderWatch): void {
    const files = this.choice.entries.filter((entry) => entry.size > 0 && !watch.isKept(entry));
    for (const entry of files) {
      this.changed.add(entry.name);
      this.changedBytes += entry.size;
    }
    files.sort((first, second) => second.changedMs - first.changedMs);
    this.copied = Buffer.alloc(Math.min(this.changedBytes, MOST_COPIED_BYTES));
    let filled = 0;
    for (const entry of files.slice(0, MOST_HELD)) {
      if (entry.size > Math.min(this.copied.length - filled, SMALL_FILE_BYTES)) continue;
      const copy = this.copied.subarray(filled);
      for (let at = 0; at < entry.size;) at += this.read(entry, copy.subarray(at), at);
      this.copies.set(entry.name, filled);
      filled += entry.size;
    }
    // There, an open file would keep the command from deleting it.
    if (process.platform === 'win32' || this.area.isRemote) return;
    files.sort((first, second) => second.size - first.size);
    for (const entry of files.slice(0, MOST_HELD))
      if (!this.copies.has(entry.name)) this.open(entry);
  }

  /** Gives the count of bytes, which may be 0. */
  fill(into: Buffer): number {
    const endAt = performance.now() + TURN_MS;
    let size = 0;
    while (!this.isDone && into.length - size >= FRAME_ROOM_BYTES && performance.now() < endAt) {
      size += this.step(into.subarray(size));
    }
    return size;
  }

  close(): void {
    this.held.forEach((fd) => {
      closeSync(fd);
    });
    this.held.clear();
    this.copied = Buffer.alloc(0);
  }

  private step(room: Buffer): number {
    const { entries, takenMs } = this.choice;
    if (this.index < 0) {
      this.index = 0;
      const survey = { entries: entries.length, bytes: this.changedBytes, changedMs: takenMs };
      return frame(SURVEY, encodeSurvey(survey)).copy(room);
    }
    const entry = entries[this.index];
    if (entry === undefined) throw new Error('there are no files');
    const size = this.position < 0 ? this.describe(entry, room) : this.readOn(entry, room);
    if (this.position < entry.size) return size;
    this.position = -1;
    this.isDone = ++this.index === entries.length;
    return size;
  }

  private describe(entry: Watched, room: Buffer): number {
    const { kind, mode, uid, gid, size } = entry;
    const [name, link] = [Buffer.from(entry.name), Buffer.from(entry.link)];
    const modified = entry.modifiedMs / 1000;
    let at = frame(ENTRY, encodeEntry({ kind, name, link, mode, uid, gid, modified, size })).copy(
      room,
    );
    if (entry.isLog) at += framed(room.subarray(at), LOG, 0);
    const isKept = size > 0 && !this.changed.has(entry.name);
    this.position = isKept ? size : 0;
    return isKept ? at + framed(room.subarray(at), KEPT, 0) : at;
  }

  private readOn(entry: Watched, room: Buffer): number {
    const into = room.subarray(FRAME_HEADER_BYTES);
    const start = this.copies.get(entry.name);
    const count =
      start === undefined
        ? this.read(entry, into, this.position)
        : this.copied.subarray(start + this.position, start + entry.size).copy(into);
    this.position += count;
    return framed(room, DATA, count);
  }

  /** Checks the file after each read, so that a spoilt save ends early. Closes it after its last byte. */
  private read(entry: Watched, into: Buffer, position: number): number {
    const fd = this.open(entry);
    const count = readSync(fd, into, 0, Math.min(into.length, entry.size - position), position);
    const { size, modifiedMs } = this.area.files.statusOfOpen(fd);
    const isSame = size === entry.size && modifiedMs === entry.modifiedMs;
    if (count === 0 || !(isSame || (entry.isLog && size >= entry.size && entry.isStartOf(fd)))) {
      throw new Error(`${nameOf(entry)} was written over before it was stored`);
    }
    if (position + count < entry.size) return count;
    closeSync(fd);
    this.held.delete(entry.name);
    return count;
  }

  private open(entry: Watched): number {
    const held = this.held.get(entry.name);
    if (held !== undefined) return held;
    try {
      const fd = this.area.files.open(Buffer.from(this.area.pathOf(entry.name)), entry.name === '');
      this.held.set(entry.name, fd);
      return fd;
    } catch (error) {
      const cause = hasErrno(error, 'ENOENT')
        ? 'was removed before it was stored'
        : `can't be read: ${reasonOf(error)}`;
      throw new Error(`${nameOf(entry)} ${cause}`);
    }
  }
}
