import type { Patterns } from './patterns.ts';
import { SHORTEST_SECRET } from './pieces.ts';

const STARS: Buffer = Buffer.from('***');
const LF = 10;

/** Puts `***` for each run of secrets in one stream, however that is cut into writes. */
export class Mask {
  private readonly patterns: Patterns;
  /** The end of the stream so far, where a secret may have begun. */
  private tail: Buffer = Buffer.alloc(0);
  /** How much of the tail has gone out already, as itself or as stars. */
  private done = 0;
  private endsInStars = false;

  constructor(patterns: Patterns) {
    this.patterns = patterns;
  }

  /** Gives what can be shown now. */
  push(data: Buffer): Buffer {
    const text = this.tail.length === 0 ? data : Buffer.concat([this.tail, data]);
    const shown = this.show(text, false);
    // A line that waited for its end would have the other stream's next line joined to it.
    const endsLine = this.canRelease() && this.tail[this.tail.length - 1] === LF;
    return endsLine ? Buffer.concat([shown, this.release()]) : shown;
  }

  /** Whether the tail is too short to give a secret away, and so may be shown when output pauses. */
  canRelease(): boolean {
    const isShort = this.done < this.tail.length && this.tail.length < SHORTEST_SECRET;
    // Right after stars it may be the next piece of a long secret.
    return isShort && (!this.endsInStars || this.tail[this.tail.length - 1] === LF);
  }

  /** If the tail turns out to have begun a secret, the rest of that is still masked. */
  release(): Buffer {
    const held = this.tail.subarray(this.done);
    this.done = this.tail.length;
    if (held.length > 0) this.endsInStars = false;
    return held;
  }

  /** Gives the rest, at the stream's end. */
  finish(): Buffer {
    return this.show(this.tail, true);
  }

  private show(text: Buffer, isLast: boolean): Buffer {
    const { starts, ends, unfinished } = this.patterns.find(text);
    const upTo = isLast ? text.length : unfinished;
    const parts: Buffer[] = [];
    let done = this.done;
    for (let index = 0; index < starts.length && (starts[index] ?? 0) < upTo; index++) {
      const start = starts[index] ?? 0;
      if (start > done) parts.push(text.subarray(done, start));
      if (start > done || !this.endsInStars) parts.push(STARS);
      this.endsInStars = true;
      done = Math.max(done, ends[index] ?? 0);
    }
    if (upTo > done) {
      parts.push(text.subarray(done, upTo));
      this.endsInStars = false;
    }
    this.done = Math.max(done - upTo, 0);
    // A copy, since the caller reuses its buffer.
    this.tail = Buffer.concat([text.subarray(upTo)]);
    return parts.length === 1 ? (parts[0] ?? STARS) : Buffer.concat(parts);
  }
}

export function masked(patterns: Patterns, text: string): string {
  const mask = new Mask(patterns);
  const start = mask.push(Buffer.from(text));
  return Buffer.concat([start, mask.finish()]).toString();
}
