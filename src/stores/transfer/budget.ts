import { noteGarbage } from '../../base/garbage.ts';
import { Limiter } from '../../base/limiter.ts';

const MIB = 2 ** 20;
export const BLOCK_SIZE = 256 * 1024;

/** Node, its sockets and the compressor. */
const BASE_BYTES = 56 * MIB;
/** Eight parts, which is all that most transfers can use. */
const USUAL_BYTES = 40 * MIB;
/** One part of the smallest size that S3 takes. */
const LEAST_BYTES = 5 * MIB;
const CEILING_BYTES = 256 * MIB;
/** With what may be borrowed. It is enough for the most connections that one thread can serve. */
const REACH_BYTES = { limited: 400 * MIB, unlimited: CEILING_BYTES };

/** The memory for bytes on their way. Blocks are reused, because V8 frees buffers late. */
export class Budget {
  readonly size: number;
  /** What parts may hold together if they are too large for `size`. */
  readonly ceiling: number;
  /** Without a limit, nobody has said how much of the node's memory is ours. */
  readonly isLimited: boolean;
  private readonly limiter: Limiter;
  /** What a higher limit has room for beyond `size`. */
  private readonly extra: Limiter;
  private readonly extraSize: number;
  private loans = 0;
  private readonly spare: Buffer[] = [];

  /** `limit` is the container's. For none, Node gives 0 or a number near 2 ** 64. */
  constructor(limit: number) {
    const room = limit > 0 ? Math.floor((limit - BASE_BYTES) / 2) : Infinity;
    this.ceiling = Math.max(Math.min(room, CEILING_BYTES), LEAST_BYTES);
    this.size = Math.min(this.ceiling, USUAL_BYTES);
    this.isLimited = limit > 0 && Number.isSafeInteger(limit);
    this.limiter = new Limiter(this.size);
    const reach = Math.min(room, REACH_BYTES[this.isLimited ? 'limited' : 'unlimited']);
    this.extraSize = Math.max(reach - this.size, 0);
    this.extra = new Limiter(this.extraSize);
  }

  /** Waits for its turn. The caller must hold no other share while it waits. */
  reserve(bytes: number): Promise<Disposable> {
    return this.limiter.take(Math.min(inBlocks(bytes), this.size));
  }

  /** The same for a part. Those of a huge object go four at a time, if the ceiling allows. */
  async reservePart(bytes: number): Promise<Disposable> {
    const whole = inBlocks(bytes);
    const cost = Math.max(Math.min(whole, this.size / 4), (whole * this.size) / this.ceiling);
    const usual = Math.floor(Math.min(cost, this.size));
    const shares = new DisposableStack();
    shares.use(await this.limiter.take(usual));
    if (whole > usual) shares.use(await this.extra.take(Math.min(whole - usual, this.extraSize)));
    return shares;
  }

  tryReserve(bytes: number): Disposable | undefined {
    return this.limiter.tryTake(Math.min(bytes, this.size));
  }

  /** A share beyond `size`, for work that has shown that it gains by it. */
  tryBorrow(bytes: number): Disposable | undefined {
    const share = this.extra.tryTake(inBlocks(bytes));
    if (!share) return undefined;
    this.loans++;
    const loan = new DisposableStack();
    loan.defer(() => {
      // `wait` may live on for days.
      if (--this.loans === 0)
        noteGarbage(this.spare.splice(this.size / BLOCK_SIZE).length * BLOCK_SIZE);
    });
    loan.use(share);
    return loan;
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
