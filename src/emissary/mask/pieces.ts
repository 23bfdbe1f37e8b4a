/** Any shorter text turns up by chance, and masking it would only show what it is. */
export const SHORTEST_SECRET = 4;
/** A longer text is looked for piece by piece, which bounds what is held back, and finds it when it is cut short. */
export const PIECE_BYTES = 32;
/** What `byteOf` gives beyond a piece's end. It sorts first. */
export const END = -1;

/**
 * The texts to look for. Each is kept once, however many of its parts are looked for. Once they are
 * sorted, those that begin alike stand together, so they serve as a trie of 4 bytes a piece.
 */
export class Pieces {
  bytes: Buffer = Buffer.alloc(4096);
  size = 0;
  /** A piece is its place in `bytes`, times 64, plus its length. */
  private all = new Uint32Array(256);
  count = 0;

  /** Gives the text's place. */
  keep(text: Buffer): number {
    if (this.size + text.length > this.bytes.length) {
      // Pages that are never written take no memory.
      const larger = Buffer.alloc(4 * (this.size + text.length));
      this.bytes.copy(larger, 0, 0, this.size);
      this.bytes = larger;
    }
    text.copy(this.bytes, this.size);
    this.size += text.length;
    return this.size - text.length;
  }

  /** Looks for what was kept between these places. */
  mark(start: number, end: number): void {
    if (end - start < SHORTEST_SECRET) return;
    const length = Math.min(end - start, PIECE_BYTES);
    for (let at = start; at < end; at += length) {
      if (this.count === this.all.length) {
        const larger = new Uint32Array(4 * this.count);
        for (let index = 0; index < this.count; index++) larger[index] = this.all[index] ?? 0;
        this.all = larger;
      }
      this.all[this.count] = Math.min(at, end - length) * 64 + length;
      this.count += 1;
    }
  }

  add(text: Buffer): void {
    const start = this.keep(text);
    this.mark(start, start + text.length);
  }

  startOf(index: number): number {
    return (this.all[index] ?? 0) >>> 6;
  }

  lengthOf(index: number): number {
    return (this.all[index] ?? 0) & 63;
  }

  byteOf(index: number, depth: number): number {
    const piece = this.all[index] ?? 0;
    return depth < (piece & 63) ? (this.bytes[(piece >>> 6) + depth] ?? 0) : END;
  }

  /** The first of these pieces whose byte at `depth` is `least` or more. */
  firstFrom(from: number, to: number, depth: number, least: number): number {
    let low = from;
    let high = to;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.byteOf(middle, depth) < least) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Bentley and Sedgewick's quicksort for strings, of pieces that agree up to `depth`. It needs no second array. */
  sort(from: number, to: number, depth: number): void {
    if (to - from < 2) return;
    const pivot = this.byteOf((from + to) >>> 1, depth);
    let below = from;
    let above = to;
    for (let at = from; at < above;) {
      const byte = this.byteOf(at, depth);
      if (byte < pivot) this.swap(at++, below++);
      else if (byte > pivot) this.swap(at, --above);
      else at++;
    }
    this.sort(from, below, depth);
    this.sort(above, to, depth);
    if (pivot !== END) this.sort(below, above, depth + 1);
  }

  private swap(one: number, other: number): void {
    const piece = this.all[one] ?? 0;
    this.all[one] = this.all[other] ?? 0;
    this.all[other] = piece;
  }
}
