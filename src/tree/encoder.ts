import { closeSync, readSync } from 'node:fs';
import { hasErrno, messageOf, quote, reasonOf } from '../base/errors.ts';
import type { Files, FileStatus } from '../osspecific/host.ts';
import type { Irregularity } from './format.ts';
import {
  DATA,
  encodeEntry,
  encodeSurvey,
  END,
  ENTRY,
  FAILED,
  frame,
  FRAME_HEADER_BYTES,
  framed,
  irregularFrame,
  MISSING,
  REREAD,
  SURVEY,
} from './format.ts';
import type { Selection } from './selection.ts';
import { describeGlobs, EVERYTHING, Selector } from './selection.ts';
import type { Visit } from './walk.ts';
import { failureToRead, kindOf, Walk } from './walk.ts';

/** More than any frame but DATA needs. */
const FRAME_ROOM_BYTES = 16 * 1024;
/** A slow file system must not keep the caller from its other duties. */
const TURN_MS = 20;

interface OpenFile {
  name: Buffer;
  fd: number;
  status: FileStatus;
}

/** Turns a file or a folder into the stream of format.ts, a piece at a time. It never throws. */
export class TreeEncoder {
  isDone = false;
  /** Whether an entry was removed or written to meanwhile, other than at its end. */
  hasSeenChange = false;
  private readonly files: Files;
  private readonly root: string;
  private readonly selection: Selection;
  private readonly selector: Selector;
  private unmatched: string[] = [];
  private walk: Walk;
  private stage: 'start' | 'survey' | 'entries' = 'start';
  private file: OpenFile | undefined = undefined;
  private isFolder = false;
  private position = 0;
  /** Held back while a file that was written to is read again. Otherwise -1. */
  private lastByte = -1;
  /** In hex, by a file's identity. */
  private readonly firstNames = new Map<string, string>();

  constructor(files: Files, root: string, selection: Selection = EVERYTHING) {
    this.selection = selection;
    this.selector = new Selector(files, root, selection);
    this.files = this.selector.files();
    this.root = root;
    this.walk = new Walk(this.files, root);
  }

  /** Gives the count of bytes, which may be 0. `into` must hold 32 KiB or more. */
  fill(into: Buffer): number {
    const endAt = performance.now() + TURN_MS;
    let size = 0;
    while (!this.isDone && into.length - size >= FRAME_ROOM_BYTES && performance.now() < endAt) {
      const room = into.subarray(size);
      try {
        size += this.step(room);
      } catch (error) {
        size += this.finish(room, FAILED, messageOf(error));
      }
    }
    return size;
  }

  /** For a caller that gives up early. */
  close(): void {
    const file = this.file;
    if (file !== undefined) closeSync(file.fd);
    this.file = undefined;
  }

  private step(room: Buffer): number {
    const file = this.file;
    if (file !== undefined) return this.readOn(file, room);
    if (this.stage === 'start') return this.checkRoot(room);
    if (this.stage === 'survey') return this.walk.next() === undefined ? this.endSurvey(room) : 0;
    const vanished = this.walk.vanished.pop();
    if (vanished !== undefined) return this.tell('vanished', vanished, room);
    const visit = this.walk.next();
    if (visit !== undefined) return this.describe(visit, room);
    if (this.walk.vanished.length > 0) return 0;
    const glob = this.unmatched.pop();
    if (glob === undefined) return this.finish(room, END, '');
    return this.tell('unmatched', Buffer.from(glob.slice(0, 200)), room);
  }

  private endSurvey(room: Buffer): number {
    const survey = this.walk.survey();
    // An empty archive would take the place of the last good one.
    const isChoosy =
      this.selector.hasLeftOut || (this.isFolder && this.selection.include.length > 0);
    if (survey.entries === 1 && isChoosy) {
      const globs = quote(describeGlobs(this.selection).join(', '));
      return this.finish(room, MISSING, `nothing in it is selected by ${globs}`);
    }
    this.unmatched = this.selector.unmatched();
    this.walk = new Walk(this.files, this.root);
    this.stage = 'entries';
    return frame(SURVEY, encodeSurvey(survey)).copy(room);
  }

  private tell(kind: Irregularity, name: Buffer, room: Buffer): number {
    if (kind !== 'grew' && kind !== 'unmatched') this.hasSeenChange = true;
    return irregularFrame(kind, name).copy(room);
  }

  private checkRoot(room: Buffer): number {
    this.stage = 'survey';
    try {
      const kind = kindOf(this.files.status(Buffer.from(this.root), true));
      this.isFolder = kind === 'folder';
      if (kind !== 'other') return 0;
      return this.finish(room, FAILED, 'is neither a regular file nor a folder');
    } catch (error) {
      const isMissing = hasErrno(error, 'ENOENT') || hasErrno(error, 'ENOTDIR');
      if (isMissing) return this.finish(room, MISSING, reasonOf(error));
      throw failureToRead(Buffer.alloc(0), error);
    }
  }

  private describe(visit: Visit, room: Buffer): number {
    const { kind, name } = visit;
    try {
      const status = kind === 'file' ? this.open(visit) : visit.status;
      const entry = encodeEntry({
        kind,
        name,
        link: this.linkOf(visit, status),
        mode: status.mode & 0o7777,
        uid: status.uid,
        gid: status.gid,
        modified: Math.floor(status.modifiedMs / 1000),
        size: kind === 'file' ? status.size : 0,
      });
      return frame(ENTRY, entry).copy(room);
    } catch (error) {
      if (name.length > 0 && hasErrno(error, 'ENOENT')) return this.tell('vanished', name, room);
      throw failureToRead(name, error);
    }
  }

  private open(visit: Visit): FileStatus {
    const fd = this.files.open(visit.path, visit.name.length === 0);
    this.file = { name: visit.name, fd, status: visit.status };
    this.position = 0;
    const status = this.files.statusOfOpen(fd);
    if (kindOf(status) !== 'file') throw new Error('is no longer a regular file');
    this.file = { name: visit.name, fd, status };
    if (status.size === 0) this.close();
    return status;
  }

  private linkOf(visit: Visit, status: FileStatus): Buffer {
    if (visit.kind === 'symlink') return this.files.readLink(visit.path);
    if (visit.kind !== 'file' || status.identity === '') return Buffer.alloc(0);
    const first = this.firstNames.get(status.identity);
    if (first === undefined) this.firstNames.set(status.identity, visit.name.toString('hex'));
    return Buffer.from(first ?? '', 'hex');
  }

  private readOn(file: OpenFile, room: Buffer): number {
    try {
      return this.lastByte < 0 ? this.readData(file, room) : this.readAgain(file, room);
    } catch (error) {
      throw failureToRead(file.name, error);
    }
  }

  private readData(file: OpenFile, room: Buffer): number {
    const { size, modifiedMs, changedMs } = file.status;
    const count = this.read(file, room, size);
    if (count === 0) {
      const notice = this.tell('shrank', file.name, room);
      return notice + this.finish(room.subarray(notice), FAILED, 'a file was cut short');
    }
    if (this.position < size) return framed(room, DATA, count);
    // Before the last byte goes out, since a store may take that for the end of the object.
    const now = this.files.statusOfOpen(file.fd);
    if (now.size === size && now.modifiedMs === modifiedMs && now.changedMs === changedMs) {
      this.close();
      return framed(room, DATA, count);
    }
    const end = framed(room, DATA, count - 1);
    this.lastByte = room.readUInt8(end);
    this.position = 0;
    return end + this.tell(now.size > size ? 'grew' : 'touched', file.name, room.subarray(end));
  }

  private readAgain(file: OpenFile, room: Buffer): number {
    const count = this.read(file, room, file.status.size - 1);
    if (count > 0) return framed(room, REREAD, count);
    // An empty one, so that there is a second reading even of a file that was emptied.
    const at = framed(room, REREAD, 0);
    room.writeUInt8(this.lastByte, at + FRAME_HEADER_BYTES);
    this.lastByte = -1;
    this.close();
    return at + framed(room.subarray(at), DATA, 1);
  }

  /** Leaves room for a header before the bytes, and for an IRREGULAR frame behind them. */
  private read(file: OpenFile, room: Buffer, end: number): number {
    const wanted = Math.min(room.length - FRAME_ROOM_BYTES / 2, end - this.position);
    const count = readSync(file.fd, room, FRAME_HEADER_BYTES, wanted, this.position);
    this.position += count;
    return count;
  }

  private finish(room: Buffer, type: number, cause: string): number {
    this.close();
    this.isDone = true;
    return frame(type, Buffer.from(cause)).copy(room);
  }
}
