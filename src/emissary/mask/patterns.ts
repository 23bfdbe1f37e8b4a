import { Automaton, START } from './automaton.ts';
import type { Pieces } from './pieces.ts';
import { PIECE_BYTES, SHORTEST_SECRET } from './pieces.ts';

const FILTER_BITS_PER_PIECE = 32;

export interface Findings {
  /** Of each stretch that pieces cover, in order. */
  starts: number[];
  ends: number[];
  /** The first place from which the rest of the text could still grow into a piece. */
  unfinished: number;
}

/**
 * Finds pieces in a text, in a time that grows with the text alone. A table of skips (Wu and
 * Manber's) passes over most of it, and a filter of first bytes over most of the rest. The
 * automaton takes over where a piece may start, until no beginning is left.
 */
export class Patterns {
  private readonly automaton: Automaton;
  private shortest = PIECE_BYTES;
  /** By the last two bytes of a window of `shortest` bytes: how far it may move on. */
  private readonly skips: Buffer = Buffer.alloc(65_536);
  private readonly filter: Buffer;
  private readonly filterShift: number;

  constructor(pieces: Pieces) {
    let bits = 16;
    while (2 ** bits < pieces.count * FILTER_BITS_PER_PIECE && bits < 22) bits++;
    pieces.sort(0, pieces.count, 0);
    this.automaton = new Automaton(pieces);
    this.filter = Buffer.alloc(2 ** (bits - 3));
    this.filterShift = 32 - bits;
    this.fillTables(pieces);
  }

  find(text: Buffer): Findings {
    const { automaton } = this;
    const { depths, matches } = automaton;
    const starts: number[] = [];
    const ends: number[] = [];
    let state = START;
    let began = this.nextPossibleStart(text, 0);
    for (let at = began; at < text.length;) {
      if (automaton.isFull()) {
        at -= depths[state] ?? 0;
        state = START;
        automaton.clear();
      }
      state = automaton.next(state, text[at] ?? 0);
      at += 1;
      const length = matches[state] ?? 0;
      if (length > 0) cover(starts, ends, at - length, at);
      const depth = depths[state] ?? 0;
      if (depth < SHORTEST_SECRET && at - depth > began) {
        began = this.nextPossibleStart(text, at - depth);
        at = began;
        state = START;
      }
    }
    return { starts, ends, unfinished: text.length - automaton.unfinished(state) };
  }

  /** Near the text's end, a piece may start anywhere. */
  private nextPossibleStart(text: Buffer, from: number): number {
    const { shortest, skips, filter } = this;
    const last = text.length - shortest;
    let at = from;
    while (at <= last) {
      const skip =
        skips[(text[at + shortest - 2] ?? 0) * 256 + (text[at + shortest - 1] ?? 0)] ?? 0;
      if (skip === 0) {
        const bit = this.bitOf(text, at);
        if (((filter[bit >>> 3] ?? 0) & (1 << (bit & 7))) !== 0) return at;
      }
      at += skip === 0 ? 1 : skip;
    }
    return at;
  }

  private bitOf(bytes: Buffer, at: number): number {
    const front = (bytes[at] ?? 0) * 256 + (bytes[at + 1] ?? 0);
    const back = (bytes[at + 2] ?? 0) * 256 + (bytes[at + 3] ?? 0);
    return (front * 0x9e3779b1 + back * 0x85ebca6b) >>> this.filterShift;
  }

  private fillTables(pieces: Pieces): void {
    const { skips, filter } = this;
    const { bytes } = pieces;
    for (let index = 0; index < pieces.count; index++) {
      this.shortest = Math.min(this.shortest, pieces.lengthOf(index));
    }
    skips.fill(this.shortest - 1);
    for (let index = 0; index < pieces.count; index++) {
      const start = pieces.startOf(index);
      for (let at = 0; at < this.shortest - 1; at++) {
        const pair = (bytes[start + at] ?? 0) * 256 + (bytes[start + at + 1] ?? 0);
        skips[pair] = Math.min(skips[pair] ?? 0, this.shortest - 2 - at);
      }
      const bit = this.bitOf(bytes, start);
      filter[bit >>> 3] = (filter[bit >>> 3] ?? 0) | (1 << (bit & 7));
    }
  }
}

/** Joins a stretch to the last ones that it touches. */
function cover(starts: number[], ends: number[], start: number, end: number): void {
  let last = ends.length - 1;
  if (last < 0 || (ends[last] ?? 0) < start) {
    starts.push(start);
    ends.push(end);
    return;
  }
  // A text is read again when the automaton is cleared.
  if (end <= (ends[last] ?? 0)) return;
  for (; last > 0 && (ends[last - 1] ?? 0) >= start; last--) {
    starts.pop();
    ends.pop();
  }
  starts[last] = Math.min(starts[last] ?? 0, start);
  ends[last] = end;
}
