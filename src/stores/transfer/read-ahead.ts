import { setMaxListeners } from 'node:events';
import type { Budget } from './budget.ts';
import { BLOCK_SIZE } from './budget.ts';
import type { Source } from './source.ts';
import type { Transfer } from './transfer.ts';

const MIB = 2 ** 20;
/** An object up to this size comes in one request. */
export const RANGE = 4 * MIB;
const LONGEST_STRETCH = 128 * MIB;
const RANGES_AHEAD = 8;
/** Above this, in bytes a millisecond of waiting, more connections gain nothing. */
const FAST = (150 * MIB) / 1000;

/** An object's bytes in order, over one connection while that is fast, and else over many. */
export function readInOrder(transfer: Transfer, source: Source): AsyncGenerator<Buffer> {
  const { size = 0 } = source;
  const isLarge = transfer.driver.hasRanges && size > RANGE;
  return isLarge ? readLarge(transfer, source, size) : source.range(0);
}

async function* readLarge(
  transfer: Transfer,
  source: Source,
  size: number,
): AsyncGenerator<Buffer> {
  let start = 0;
  for (let stretch = RANGE; start < size; stretch = Math.min(stretch * 4, LONGEST_STRETCH)) {
    const end = Math.min(start + stretch, size);
    let waited = 0;
    let since = idleMs();
    for await (const chunk of source.range(start, end)) {
      waited += idleMs() - since;
      yield chunk;
      since = idleMs();
    }
    const isFast = (end - start) / waited > FAST;
    start = end;
    if (isFast) continue;
    // The first answer may have been slow by chance, so one connection gets another try.
    const until = start === RANGE ? Math.min(start + RANGES_AHEAD * RANGE, size) : size;
    yield* readAhead(transfer, source, start, until);
    start = until;
    stretch = RANGE / 2;
  }
}

/** A clock that stands still while we work: more connections don't make decrypting any quicker. */
function idleMs(): number {
  return performance.eventLoopUtilization().idle;
}

async function* readAhead(
  { context, budget }: Transfer,
  source: Source,
  from: number,
  size: number,
): AsyncGenerator<Buffer> {
  const stop = new AbortController();
  const signal = AbortSignal.any([context.signal, stop.signal]);
  setMaxListeners(0, signal);
  const queue: Prefetch[] = [];
  let next = from;
  const claim = (): [number, number] => [next, (next = Math.min(next + RANGE, size))];
  try {
    while (next < size || queue.length > 0) {
      // Never waits for the budget: its holders may be waiting for this reader.
      while (next < size && queue.length < RANGES_AHEAD) {
        const share = budget.tryReserve(RANGE);
        if (!share) break;
        queue.push(prefetch(stop, budget, share, source.range(...claim(), signal)));
      }
      const [head] = queue;
      if (head === undefined) {
        yield* source.range(...claim());
        continue;
      }
      yield* await head.filled;
      queue.shift();
      head.release();
    }
  } finally {
    stop.abort(new Error('the reader has stopped'));
    for (const { filled, release } of queue) void filled.then(release, release);
  }
}

interface Prefetch {
  filled: Promise<Iterable<Buffer>>;
  release: () => void;
}

/** Holds a range in the budget's blocks. */
function prefetch(
  stop: AbortController,
  budget: Budget,
  share: Disposable,
  chunks: AsyncIterable<Buffer>,
): Prefetch {
  const blocks: Buffer[] = [];
  let size = 0;
  const fill = async (): Promise<Iterable<Buffer>> => {
    for await (const chunk of chunks) {
      for (let done = 0; done < chunk.length;) {
        const block = (blocks[Math.floor(size / BLOCK_SIZE)] ??= budget.takeBlock());
        const copied = chunk.copy(block, size % BLOCK_SIZE, done);
        done += copied;
        size += copied;
      }
    }
    return blocks.map((block, index) => block.subarray(0, size - index * BLOCK_SIZE));
  };
  const filled = fill();
  filled.catch((error: unknown) => stop.abort(error));
  const release = (): void => {
    budget.returnBlocks(blocks);
    share[Symbol.dispose]();
  };
  return { filled, release };
}
