import type { Bytes } from './item.ts';
import { gather, NOTHING } from './item.ts';

export class Truncated extends Error {
  constructor() {
    super('unexpected EOF: the data is cut short');
  }
}

/** Reads a stream in pieces of the caller's choice. */
export class ByteReader implements AsyncDisposable {
  private readonly chunks: AsyncIterator<Buffer>;
  private rest: Buffer = NOTHING;
  private consumed = 0;

  constructor(source: Bytes) {
    this.chunks = source[Symbol.asyncIterator]();
  }

  get position(): number {
    return this.consumed;
  }

  async isAtEnd(): Promise<boolean> {
    while (this.rest.length === 0) {
      const next = await this.chunks.next();
      if (next.done) return true;
      this.rest = next.value;
    }
    return false;
  }

  /** The next bytes, which stay unread: `size` of them, unless the stream ends first. */
  async peek(size: number): Promise<Buffer> {
    while (this.rest.length < size) {
      const held = Buffer.from(this.rest);
      this.rest = NOTHING;
      const isAtEnd = await this.isAtEnd();
      if (held.length > 0) this.rest = Buffer.concat([held, this.rest]);
      if (isAtEnd) break;
    }
    return this.rest.subarray(0, size);
  }

  /** What is left of the present chunk, which stays unread. Empty at the end. */
  async available(): Promise<Buffer> {
    await this.isAtEnd();
    return this.rest;
  }

  /** A copy, which stays valid. */
  async exactly(size: number): Promise<Buffer> {
    return size <= this.rest.length ? Buffer.from(this.cut(size)) : gather(this.take(size), size);
  }

  async *take(size: number): Bytes {
    for (const end = this.consumed + size; this.consumed < end;) {
      if (this.rest.length === 0 && (await this.isAtEnd())) throw new Truncated();
      yield this.cut(end - this.consumed);
    }
  }

  async skipTo(position: number): Promise<void> {
    while (this.consumed < position) {
      if (this.rest.length === 0 && (await this.isAtEnd())) throw new Truncated();
      this.cut(position - this.consumed);
    }
  }

  async *remainder(): Bytes {
    while (!(await this.isAtEnd())) yield this.cut(Infinity);
  }

  /** Reads to the end, where a source checks its checksum or its length. */
  async drain(): Promise<void> {
    while (!(await this.isAtEnd())) this.cut(Infinity);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.chunks.return?.();
  }

  private cut(limit: number): Buffer {
    const piece = this.rest.subarray(0, Math.min(limit, this.rest.length));
    this.rest = this.rest.subarray(piece.length);
    this.consumed += piece.length;
    return piece;
  }
}
