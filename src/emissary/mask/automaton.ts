import type { Pieces } from './pieces.ts';
import { END, PIECE_BYTES } from './pieces.ts';

export const START = 0;
const MOST_STATES = 8192;
const KNOWN_STEPS = 32_768;

/**
 * Aho and Corasick's automaton. Built whole it would take many times the secrets' size, so a state
 * is made only when a text leads to it, and all are dropped when there are too many.
 */
export class Automaton {
  /** For each state: how many of the last bytes begin a piece. */
  readonly depths: Buffer = Buffer.alloc(MOST_STATES);
  /** The length of the longest piece that has just ended, or 0. */
  readonly matches: Buffer = Buffer.alloc(MOST_STATES);
  /** The sorted pieces from `low` up to `high` are those that begin so. */
  private readonly lows = new Uint32Array(MOST_STATES);
  private readonly highs = new Uint32Array(MOST_STATES);
  /** The state for the next shorter beginning. */
  private readonly fallbacks = new Uint32Array(MOST_STATES);
  /** A cache, from a state and a byte to the next state. */
  private steps = new Uint32Array(KNOWN_STEPS);
  private readonly targets = new Uint32Array(KNOWN_STEPS);
  private readonly pieces: Pieces;
  private count = 1;

  constructor(pieces: Pieces) {
    this.pieces = pieces;
    this.highs[START] = pieces.count;
  }

  /** Whether the next step may lack room. */
  isFull(): boolean {
    return this.count > MOST_STATES - PIECE_BYTES;
  }

  /** Only START is a state after this. */
  clear(): void {
    this.count = 1;
    this.steps = new Uint32Array(KNOWN_STEPS);
  }

  next(state: number, byte: number): number {
    const step = state * 256 + byte + 1;
    const slot = (state * 263 + byte) & (KNOWN_STEPS - 1);
    if (this.steps[slot] === step) return this.targets[slot] ?? START;
    const target = this.workOut(state, byte);
    this.steps[slot] = step;
    this.targets[slot] = target;
    return target;
  }

  /** How many of the last bytes could still grow into a piece. */
  unfinished(last: number): number {
    let state = last;
    while (state !== START && this.isLeaf(state)) state = this.fallbacks[state] ?? START;
    return this.depths[state] ?? 0;
  }

  private isLeaf(state: number): boolean {
    return this.pieces.byteOf((this.highs[state] ?? 0) - 1, this.depths[state] ?? 0) === END;
  }

  private workOut(state: number, byte: number): number {
    const { pieces } = this;
    const depth = this.depths[state] ?? 0;
    const end = this.highs[state] ?? 0;
    const low = pieces.firstFrom(this.lows[state] ?? 0, end, depth, byte);
    const fallback = state === START ? START : this.next(this.fallbacks[state] ?? START, byte);
    if (low === end || pieces.byteOf(low, depth) !== byte) return fallback;
    const made = this.count;
    this.count += 1;
    this.lows[made] = low;
    this.highs[made] = pieces.firstFrom(low, end, depth, byte + 1);
    this.depths[made] = depth + 1;
    this.fallbacks[made] = fallback;
    this.matches[made] =
      pieces.lengthOf(low) === depth + 1 ? depth + 1 : (this.matches[fallback] ?? 0);
    return made;
  }
}
