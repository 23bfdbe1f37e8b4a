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
  private used = 0;
  private readonly waiting: { cost: number; grant: () => void }[] = [];
  private readonly spare: Buffer[] = [];

  /** `limit` is the container's, or 0. */
  constructor(limit: number) {
    const room = limit > 0 ? Math.floor((limit - BASE_BYTES) / 2) : Infinity;
    this.ceiling = Math.max(Math.min(room, CEILING_BYTES), LEAST_BYTES);
    this.size = Math.min(this.ceiling, USUAL_BYTES);
  }

  /** Waits for its turn. The caller must hold no other share while it waits. */
  async reserve(bytes: number): Promise<Disposable> {
    const cost = this.costOf(bytes);
    const share = this.tryReserve(bytes);
    if (share) return share;
    await new Promise<void>((grant) => this.waiting.push({ cost, grant }));
    return this.shareOf(cost);
  }

  tryReserve(bytes: number): Disposable | undefined {
    const cost = this.costOf(bytes);
    if (this.waiting.length > 0 || this.used + cost > this.size) return undefined;
    this.used += cost;
    return this.shareOf(cost);
  }

  /** For memory that is in use already. Others wait the longer for it. */
  overdraw(bytes: number): Disposable {
    const cost = this.costOf(bytes);
    this.used += cost;
    return this.shareOf(cost);
  }

  takeBlock(): Buffer {
    return this.spare.pop() ?? Buffer.allocUnsafeSlow(BLOCK_SIZE);
  }

  returnBlocks(blocks: Buffer[]): void {
    this.spare.push(...blocks);
  }

  /** The parts of a huge object go four at a time, if the ceiling allows. */
  private costOf(bytes: number): number {
    const whole = Math.ceil(bytes / BLOCK_SIZE) * BLOCK_SIZE;
    const cost = Math.max(Math.min(whole, this.size / 4), (whole * this.size) / this.ceiling);
    return Math.floor(Math.min(cost, this.size));
  }

  private shareOf(cost: number): Disposable {
    return {
      [Symbol.dispose]: () => {
        this.used -= cost;
        for (let next; (next = this.waiting[0]) && this.used + next.cost <= this.size;) {
          this.used += next.cost;
          this.waiting.shift();
          next.grant();
        }
      },
    };
  }
}

let shared: Budget | undefined;

export function processBudget(): Budget {
  return (shared ??= new Budget(process.constrainedMemory()));
}
