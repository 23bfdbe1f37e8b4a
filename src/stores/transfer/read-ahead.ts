import { addAbortListener, setMaxListeners } from 'node:events';
import { ChunkQueue } from '../../base/chunk-queue.ts';
import type { Held } from '../../base/slabs.ts';
import { bytesIn, letGo } from '../../base/slabs.ts';
import type { Budget } from './budget.ts';
import { BLOCK_SIZE } from './budget.ts';
import { MOST_CONNECTIONS, Ramp, USUAL_CONNECTIONS } from './ramp.ts';
import type { Source } from './source.ts';
import type { Transfer } from './transfer.ts';

const MIB = 2 ** 20;
/** An object up to this size comes in one request. */
export const RANGE = 4 * MIB;
/** More than any reader looks at before it decides to download instead. */
export const PEEKED_BYTES = 256 * 1024;
/** A request should last about so long: its round trip then counts little, and so does a straggler. */
const STRETCH_MS = 1000;
const LONGEST_STRETCH = 128 * MIB;

/** An object's bytes in order, over one connection while that is fast, and else over many. */
export function readInOrder(transfer: Transfer, source: Source): AsyncGenerator<Buffer> {
  const { size = 0 } = source;
  if (!transfer.driver.hasRanges || size <= RANGE) return source.range(0);
  const reader = new RangeReader(transfer, source, 1);
  return reader.read(0, size, () => reader.ramp.width, transfer.context.signal);
}

/** Reads stretches of one large object, and learns from them how fast its store is. */
export class RangeReader {
  readonly ramp: Ramp;
  private readonly budget: Budget;
  private readonly source: Source;
  private timedStretch = RANGE;

  constructor({ budget }: Transfer, source: Source, connections: number) {
    const settings = { first: connections, most: MOST_CONNECTIONS, grain: BLOCK_SIZE };
    this.ramp = new Ramp({ ...settings, isLive: true });
    this.budget = budget;
    this.source = source;
  }

  /** How much to ask for at once. */
  get stretch(): number {
    return this.source.ignoresRanges ? Infinity : this.timedStretch;
  }

  /**
   * The memory of one more connection: a range that is held, or what the kernel and Node hold for it.
   * Never waits for the budget, whose holders may be waiting for this reader.
   */
  tryReserve(): Disposable | undefined {
    const { budget } = this;
    const isWide = this.ramp.width > USUAL_CONNECTIONS;
    return (isWide ? budget.tryBorrow(RANGE) : undefined) ?? budget.tryReserve(RANGE);
  }

  /** The bytes from `from` up to `to`, in order, over as many connections as `width` says. */
  async *read(
    from: number,
    to: number,
    width: () => number,
    outer: AbortSignal,
  ): AsyncGenerator<Buffer> {
    const { ramp, source } = this;
    const stop = new AbortController();
    const { signal } = stop;
    // A signal from `AbortSignal.any` is slow to ask, and each chunk asks.
    using _relay = addAbortListener(outer, () => stop.abort(outer.reason));
    setMaxListeners(0, outer, signal);
    const queue: Prefetch[] = [];
    let [next, position, direct] = [from, from, 0];
    const claim = (size: number): AsyncGenerator<Buffer> =>
      source.range(next, (next = Math.min(next + size, to)), signal);
    const isWide = (): boolean => width() > 1 && !source.ignoresRanges;
    const topUp = (): void => {
      while (next < to && queue.length + direct < width() && isWide() && !signal.aborted) {
        const share = this.tryReserve();
        if (!share) return;
        queue.push(this.prefetch(claim(RANGE), share, stop, topUp));
      }
    };
    try {
      while (position < to) {
        const [head] = queue;
        const [start, startedAt] = [position, performance.now()];
        direct = head ? 0 : 1;
        for await (const chunk of head
          ? await head.filled
          : claim(isWide() ? RANGE : this.stretch)) {
          position += chunk.length;
          if (!head) ramp.count(chunk.length);
          ramp.pause();
          yield chunk;
          ramp.resume();
          if (position >= PEEKED_BYTES) topUp();
        }
        if (head) queue.shift()?.release();
        else this.noteSpeed((position - start) / (performance.now() - startedAt));
        direct = 0;
        topUp();
      }
    } finally {
      stop.abort(new Error('the reader has stopped'));
      for (const { filled, release } of queue) void filled.then(release, release);
    }
  }

  private noteSpeed(bytesPerMs: number): void {
    const size = Math.max(Math.floor((bytesPerMs * STRETCH_MS) / RANGE), 1) * RANGE;
    this.timedStretch = Math.min(size, LONGEST_STRETCH);
  }

  /** Holds a range until its turn has come. */
  private prefetch(
    chunks: AsyncIterable<Buffer>,
    share: Disposable,
    stop: AbortController,
    onChunk: () => void,
  ): Prefetch {
    let held: Held[] = [];
    const fill = async (): Promise<Buffer[]> => {
      using queue = new ChunkQueue();
      for await (const chunk of chunks) {
        queue.add(chunk);
        this.ramp.count(chunk.length);
        onChunk();
      }
      return bytesIn((held = queue.take()));
    };
    const filled = fill();
    filled.catch((error: unknown) => stop.abort(error));
    const release = (): void => {
      letGo(held);
      share[Symbol.dispose]();
    };
    return { filled, release };
  }
}

interface Prefetch {
  filled: Promise<Buffer[]>;
  release: () => void;
}
