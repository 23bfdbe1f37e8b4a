// Tells a log from a file that is being written. Both are open and grow, so it goes by evidence:
//
// - A file that is open for appending, or has a log's name, is a log.
// - So is one that is closed between its writes, and gains text, or a few bytes at a time.
// - Any other that is open holds saves up, until it has only grown for long enough. That is seconds
//   for a new text file, and much longer if it replaced a finished file, or grows as fast as weights do.
// - A log that the command has closed is a finished file.
import { readSync } from 'node:fs';
import type { FileStatus } from '../../osspecific/host.ts';
import type { EntryKind } from '../../tree/format.ts';

const SAMPLE_BYTES = 64;
const NEWLINE = 0x0a;
/** Above this, bytes that are no text are weights. */
const FASTEST_LOG_BYTES_PER_S = 256 * 1024;
const TEXT_PATIENCE_MS = 3000;
const BINARY_PATIENCE_MS = 8000;
const DOUBTFUL_PATIENCE_MS = 60_000;
const BULK_PATIENCE_MS = 600_000;
const FINISHED_AFTER_MS = 3000;

export type Openness = 'closed' | 'writing' | 'appending';

/** One entry as a look found it, and what earlier looks have told of it. Times are times of day. */
export class Watched {
  readonly name: string;
  readonly kind: EntryKind;
  readonly link: string;
  readonly mode: number;
  readonly uid: number;
  readonly gid: number;
  readonly size: number;
  readonly modifiedMs: number;
  readonly changedMs: number;
  /** The number of the look that found its last change, other than a log's growth. 0 for none. */
  revision = 0;
  /** When it was first modified, as far as we saw. 0 if it was there before the command. */
  bornMs = 0;
  isLog = false;
  isInStore = false;
  /** Whether it was seen closed since its last change. */
  isClosed = true;
  /** When it was first seen open, or 0. */
  openSinceMs = 0;
  /** When it was first seen closed after that, or 0. */
  closedMs = 0;
  /** Its first and last bytes, in hex, if they were read. */
  sample = '';
  private isText = false;
  private endsLine = false;
  private growths = 0;
  private isBulk = false;
  private replacesFinishedFile = false;

  constructor(name: string, kind: EntryKind, link: string, status: FileStatus) {
    this.name = name;
    this.kind = kind;
    this.link = link;
    this.mode = status.mode & 0o7777;
    this.uid = status.uid;
    this.gid = status.gid;
    this.size = kind === 'file' ? status.size : 0;
    this.modifiedMs = status.modifiedMs;
    this.changedMs = status.changedMs;
    this.isLog = kind === 'file' && hasNameOfLog(name);
  }

  /** A folder's times move with each excluded file that comes or goes. */
  isSameAs(other: Watched): boolean {
    if (this.kind !== other.kind || this.mode !== other.mode) return false;
    if (this.kind === 'folder') return true;
    const isSameTime = this.changedMs === other.changedMs && this.modifiedMs === other.modifiedMs;
    return isSameTime && this.size === other.size;
  }

  takeSample(fd: number): void {
    const bytes = sampleOf(fd, this.size);
    this.sample = bytes.toString('hex');
    this.isText = bytes.length > 0;
    for (let at = 0; at < bytes.length; at++) {
      // Tabs, line ends and the escapes of colours are text.
      const byte = bytes.readUInt8(at);
      if (byte < 0x07 || (byte > 0x0d && byte < 0x20 && byte !== 0x1b)) this.isText = false;
    }
    this.endsLine = this.isText && bytes.readUInt8(bytes.length - 1) === NEWLINE;
  }

  /** Whether the file that is open as `fd` still begins with this one's content, going by the sample. */
  isStartOf(fd: number): boolean {
    if (this.size === 0) return true;
    return this.sample !== '' && sampleOf(fd, this.size).toString('hex') === this.sample;
  }

  /** Takes over the history of the state before. `continues` says that bytes were only added to that. */
  follow(before: Watched, continues: boolean): void {
    this.bornMs = before.bornMs;
    this.openSinceMs = before.openSinceMs;
    if (before.isLog) this.isLog = true;
    if (!continues) {
      const wasFinished = before.size > 0 && !before.isLog;
      this.replacesFinishedFile = wasFinished || before.replacesFinishedFile;
      if (before.isLog) this.closedMs = this.changedMs;
      return;
    }
    const seconds = Math.max((this.modifiedMs - before.modifiedMs) / 1000, 1);
    const isFast = this.size - before.size > FASTEST_LOG_BYTES_PER_S * Math.min(seconds, 4);
    this.replacesFinishedFile = before.replacesFinishedFile;
    // Every file is empty between its opening and its first write.
    this.growths = before.growths + (this.size > before.size && before.size > 0 ? 1 : 0);
    this.isBulk = !this.isText && (before.isBulk || isFast);
    if (this.isBulk && !before.isBulk && !hasNameOfLog(this.name)) this.isLog = false;
    if (this.isLog) this.revision = before.revision;
  }

  /** Once for each look, which has the number `look`. */
  noteOpenness(openness: Openness, nowMs: number, look: number): void {
    this.isClosed = openness === 'closed';
    if (!this.isClosed) {
      if (this.openSinceMs === 0) this.openSinceMs = nowMs;
      this.closedMs = 0;
      if (openness === 'appending' || nowMs - this.openSinceMs >= this.patienceMs())
        this.isLog = true;
      return;
    }
    if (this.openSinceMs > 0) {
      if (!this.isLog) this.revision = look;
      this.openSinceMs = 0;
      this.closedMs = nowMs;
      this.growths = 0;
    }
    this.replacesFinishedFile = false;
    if (this.growths > 0 && !this.isBulk) this.isLog = true;
    else if (this.closedMs > 0 && nowMs - this.closedMs >= FINISHED_AFTER_MS) {
      this.isLog = hasNameOfLog(this.name);
    }
  }

  private patienceMs(): number {
    if (this.isBulk || (this.replacesFinishedFile && this.growths === 0)) return BULK_PATIENCE_MS;
    if (this.replacesFinishedFile) return DOUBTFUL_PATIENCE_MS;
    if (this.size === 0 || this.endsLine || (this.isText && this.growths > 0))
      return TEXT_PATIENCE_MS;
    return this.growths > 2 ? BINARY_PATIENCE_MS : DOUBTFUL_PATIENCE_MS;
  }
}

function hasNameOfLog(name: string): boolean {
  return name.endsWith('.log') || name.includes('.tfevents.');
}

function sampleOf(fd: number, size: number): Buffer {
  const count = Math.min(size, SAMPLE_BYTES);
  const bytes = Buffer.alloc(2 * count);
  if (count === 0) return bytes;
  const head = readSync(fd, bytes, 0, count, 0);
  return bytes.subarray(0, head + readSync(fd, bytes, head, count, size - count));
}
