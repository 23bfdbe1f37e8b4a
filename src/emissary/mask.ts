/** Any shorter text turns up by chance, and masking it would only show what it is. */
export const SHORTEST_SECRET = 4;
/** A longer one is looked for piece by piece, which bounds both the work and what is held back. */
const LONGEST_PATTERN = 255;
const STARS: Buffer = Buffer.from('***');

/** Byte strings to look for, in a form that lets a search skip most of a text (Wu and Manber's). */
export class Patterns {
  private shortest = LONGEST_PATTERN;
  private longest = 0;
  /** By the last two bytes of a window of `shortest` bytes: how far it may move on. */
  private readonly skips: Buffer = Buffer.alloc(65_536);
  private readonly byFirstPair = new Map<number, Buffer[]>();
  private readonly firstBytes: Buffer = Buffer.alloc(256);

  constructor(secrets: Buffer[]) {
    const pieces: Buffer[] = [];
    for (const secret of secrets) {
      for (let at = 0; at < secret.length; at += LONGEST_PATTERN) {
        const start = Math.max(0, Math.min(at, secret.length - LONGEST_PATTERN));
        const piece = secret.subarray(start, start + LONGEST_PATTERN);
        pieces.push(piece);
        this.shortest = Math.min(this.shortest, piece.length);
        this.longest = Math.max(this.longest, piece.length);
      }
    }
    for (let pair = 0; pair < this.skips.length; pair++) this.skips[pair] = this.shortest - 1;
    for (const piece of pieces) {
      for (let at = 0; at < this.shortest - 1; at++) {
        const pair = pairAt(piece, at);
        this.skips[pair] = Math.min(this.skips[pair] ?? 0, this.shortest - 2 - at);
      }
      const alike = this.byFirstPair.get(pairAt(piece, 0));
      if (alike === undefined) this.byFirstPair.set(pairAt(piece, 0), [piece]);
      else alike.push(piece);
      this.firstBytes[piece[0] ?? 0] = 1;
    }
  }

  /** The first place from `from` on where a pattern starts. The text's length if there is none. */
  find(text: Buffer, from: number): number {
    const { shortest, skips } = this;
    const last = text.length - shortest;
    let at = from;
    while (at <= last) {
      const skip =
        skips[(text[at + shortest - 2] ?? 0) * 256 + (text[at + shortest - 1] ?? 0)] ?? 0;
      if (skip === 0 && this.lengthAt(text, at) > 0) return at;
      at += skip === 0 ? 1 : skip;
    }
    return text.length;
  }

  /** Of the longest pattern that starts there. */
  lengthAt(text: Buffer, at: number): number {
    const alike = this.byFirstPair.get(pairAt(text, at));
    let length = 0;
    if (alike === undefined) return length;
    for (const pattern of alike) {
      const isCandidate = pattern.length > length && at + pattern.length <= text.length;
      if (isCandidate && agrees(text, at, pattern, pattern.length)) length = pattern.length;
    }
    return length;
  }

  /** The first place from which the rest of the text could still grow into a pattern. */
  findUnfinished(text: Buffer): number {
    for (let at = Math.max(0, text.length - this.longest + 1); at < text.length; at++) {
      if (this.firstBytes[text[at] ?? 0] === 0) continue;
      const rest = text.length - at;
      if (rest === 1) return at;
      const alike = this.byFirstPair.get(pairAt(text, at));
      if (alike === undefined) continue;
      for (const pattern of alike) {
        if (pattern.length > rest && agrees(text, at, pattern, rest)) return at;
      }
    }
    return text.length;
  }
}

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
    return this.show(text, this.patterns.findUnfinished(text));
  }

  /** Whether the tail is too short to give a secret away, and so may be shown when output pauses. */
  canRelease(): boolean {
    return this.done < this.tail.length && this.tail.length < SHORTEST_SECRET;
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
    return this.show(this.tail, this.tail.length);
  }

  private show(text: Buffer, upTo: number): Buffer {
    const parts: Buffer[] = [];
    let done = this.done;
    for (let at = this.patterns.find(text, 0); at < upTo; at = this.patterns.find(text, at + 1)) {
      if (at > done) parts.push(text.subarray(done, at));
      if (at > done || !this.endsInStars) parts.push(STARS);
      this.endsInStars = true;
      done = Math.max(done, at + this.patterns.lengthAt(text, at));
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

function pairAt(bytes: Buffer, at: number): number {
  return (bytes[at] ?? 0) * 256 + (bytes[at + 1] ?? 0);
}

function agrees(text: Buffer, at: number, pattern: Buffer, length: number): boolean {
  for (let offset = 2; offset < length; offset++) {
    if (text[at + offset] !== pattern[offset]) return false;
  }
  return true;
}
