import { Mask } from './mask/mask.ts';
import type { Patterns } from './mask/patterns.ts';

// The limits of Kubernetes' own FallbackToLogsOnError, with fewer lines: this shows on a node.
const MESSAGE_BYTES = 2048;
const MESSAGE_LINES = 20;
const LF = 10;
const CR = 13;

/** The last lines of a stream, as a terminal would leave them. They are masked before they are cut. */
export class StderrTail {
  private readonly mask: Mask | undefined;
  private bytes: Buffer = Buffer.alloc(0);
  private isCut = false;

  constructor(secrets: Patterns | undefined) {
    this.mask = secrets === undefined ? undefined : new Mask(secrets);
  }

  append(data: Buffer): void {
    this.keep(this.mask === undefined ? data : this.mask.push(data));
  }

  /** At the stream's end. */
  text(): string {
    if (this.mask !== undefined) this.keep(this.mask.finish());
    const lines = this.bytes.toString().trim().split('\n');
    if (this.isCut && lines.length > 1) lines.shift();
    return lines.slice(-MESSAGE_LINES).join('\n');
  }

  private keep(shown: Buffer): void {
    const joined = lastFrames(Buffer.concat([this.bytes, shown]));
    if (joined.length > MESSAGE_BYTES) this.isCut = true;
    this.bytes = joined.subarray(Math.max(0, joined.length - MESSAGE_BYTES));
  }
}

/** Drops, in place, what a progress bar has drawn over. A last CR stays, since LF may follow. */
function lastFrames(bytes: Buffer): Buffer {
  if (bytes.indexOf(CR) < 0) return bytes;
  let size = 0;
  let lineStart = 0;
  let hasReturned = false;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    if (byte !== CR) {
      if (hasReturned && byte !== LF) size = lineStart;
      bytes[size] = byte;
      size += 1;
      if (byte === LF) lineStart = size;
    }
    hasReturned = byte === CR;
  }
  if (hasReturned) bytes[size] = CR;
  return bytes.subarray(0, hasReturned ? size + 1 : size);
}
