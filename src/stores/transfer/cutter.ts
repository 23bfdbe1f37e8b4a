import type { ExpectedSize } from '../store.ts';
import { BLOCK_SIZE } from './budget.ts';
import { Part } from './part.ts';
import type { Transfer } from './transfer.ts';

/** Cuts a stream into parts, each once the budget has room for it. */
export class Cutter implements AsyncDisposable {
  readonly expected: ExpectedSize;
  private readonly transfer: Transfer;
  private readonly source: AsyncIterator<Buffer>;
  private rest: Buffer = Buffer.alloc(0);
  private taken = 0;
  private isDone = false;

  constructor(transfer: Transfer, source: AsyncIterable<Buffer>, expected: ExpectedSize) {
    this.transfer = transfer;
    this.source = source[Symbol.asyncIterator]();
    this.expected = expected;
  }

  async hasMore(): Promise<boolean> {
    const { size, isExact } = this.expected;
    while (this.rest.length === 0 && !this.isDone) {
      this.transfer.context.signal.throwIfAborted();
      const next = await this.source.next();
      if (next.done) this.isDone = true;
      else this.rest = next.value;
      const seen = this.taken + this.rest.length;
      if (isExact && (this.isDone ? seen !== size : seen > size)) {
        throw new Error(`it changed while it was read: it no longer has ${size} bytes`);
      }
    }
    return this.rest.length > 0;
  }

  /** Unless it is one part of many, a piece never takes more memory than the usual budget. */
  async cut(
    size: number,
    isPart: boolean,
    reservePart = (bytes: number) => this.transfer.budget.reservePart(bytes),
  ): Promise<Part> {
    const { budget, context } = this.transfer;
    // A source that hasn't begun holds no memory.
    await this.hasMore();
    const left = this.expected.size - this.taken;
    const likely = Math.min(size, left > 0 || this.taken === 0 ? left + BLOCK_SIZE / 8 : size);
    const room = isPart ? budget.ceiling : budget.size;
    // What doesn't fit goes to a file, which needs little memory.
    const most =
      size <= room ? size : Math.max(likely <= room ? likely : 0, Math.floor(budget.size / 4));
    const reserved = Math.min(most, likely);
    const share = await (isPart ? reservePart(reserved) : budget.reserve(reserved));
    const part = new Part(budget, share, { reserved, most, folder: context.paths.temporary });
    try {
      await this.fill(part, size);
      return part;
    } catch (error) {
      part[Symbol.dispose]();
      throw error;
    }
  }

  async fill(part: Part, size: number): Promise<void> {
    while (part.size < size && (await this.hasMore())) {
      const piece = this.rest.subarray(0, Math.min(size - part.size, this.rest.length));
      part.append(piece);
      this.taken += piece.length;
      this.rest = this.rest.subarray(piece.length);
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.isDone) await this.source.return?.();
  }
}
