import { Limiter } from '../../base/limiter.ts';

const MIB = 2 ** 20;
export const BLOCK_SIZE = 256 * 1024;

/** Node, its sockets and the compressor. */
const BASE_BYTES = 56 * MIB;
/** Eight parts keep any network busy, so more memory would buy nothing. */
const USUAL_BYTES = 40 * MIB;
/** One part of the smallest size that S3 takes. */
const LEAST_BYTES = 5 * MIB;
const CEILING_BYTES = 256 * MIB;

/** The memory for bytes on their way. Blocks are reused, because V8 frees buffers late. */
export class Budget {
  readonly size: number;
  /** What parts may hold together if they are too large for `size`. */
  readonly ceiling: number;
  private readonly limiter: Limiter;
  private readonly spare: Buffer[] = [];

  /** `limit` is the container's, or 0. */
  constructor(limit: number) {
    const room = limit > 0 ? Math.floor((limit - BASE_BYTES) / 2) : Infinity;
    this.ceiling = Math.max(Math.min(room, CEILING_BYTES), LEAST_BYTES);
    this.size = Math.min(this.ceiling, USUAL_BYTES);
    this.limiter = new Limiter(this.size);
  }

  /** Waits for its turn. The caller must hold no other share while it waits. */
  reserve(bytes: number): Promise<Disposable> {
    return this.limiter.take(Math.min(inBlocks(bytes), this.size));
  }

  /** The same for a part. Those of a huge object go four at a time, if the ceiling allows. */
  reservePart(bytes: number): Promise<Disposable> {
    const whole = inBlocks(bytes);
    const cost = Math.max(Math.min(whole, this.size / 4), (whole * this.size) / this.ceiling);
    return this.limiter.take(Math.floor(Math.min(cost, this.size)));
  }

  tryReserve(bytes: number): Disposable | undefined {
    return this.limiter.tryTake(Math.min(bytes, this.size));
  }

  /** For memory that is in use already. Others wait the longer for it. */
  overdraw(bytes: number): Disposable {
    return this.limiter.overdraw(bytes);
  }

  takeBlock(): Buffer {
    return this.spare.pop() ?? Buffer.allocUnsafeSlow(BLOCK_SIZE);
  }

  returnBlocks(blocks: Buffer[]): void {
    this.spare.push(...blocks);
  }
}

function inBlocks(bytes: number): number {
  return Math.ceil(bytes / BLOCK_SIZE) * BLOCK_SIZE;
}

let shared: Budget | undefined;

export function processBudget(): Budget {
  return (shared ??= new Budget(process.constrainedMemory()));
}
