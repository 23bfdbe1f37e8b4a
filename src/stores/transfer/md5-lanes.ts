// MD5 is slower than all the rest of a download, and one sum can't be hurried. But the parts of an
// ETag are summed apart, and a processor's vectors sum eight of them in the time of one. So the
// bytes wait in blocks until several parts have some, and are then summed on another thread.
import { createHash } from 'node:crypto';
import type { Codecs } from '../../base/codecs.ts';
import { installedCodecs } from '../../base/codecs.ts';
import { keepFreedMemory } from '../../base/garbage.ts';
import type { Checksum } from '../checksum.ts';
import type { Budget } from './budget.ts';
import { BLOCK_SIZE } from './budget.ts';
import { RANGE } from './read-ahead.ts';
import type { Source } from './source.ts';

const MIB = 2 ** 20;
/** To fill the lanes, a reader in order must be several parts ahead of the sums. */
const WANTED_BYTES = { 'in order': 48 * MIB, 'side by side': 16 * MIB };
const LEAST_BYTES = 4 * MIB;
/** A budget that is smaller needs all it has for connections. */
const LEAST_BUDGET = 36 * MIB;
/** Fewer are not worth the trip to another thread. */
const FEWEST_BLOCKS = 4;
/** From RFC 1321. */
const FIRST_STATE = '0123456789abcdeffedcba9876543210';
const MD5_BLOCK = 64;

/** Undefined where the checksum is better worked out as the bytes come. */
export function startLanes(
  budget: Budget,
  { checksum, size = 0 }: Pick<Source, 'checksum' | 'size'>,
  order: keyof typeof WANTED_BYTES,
): Md5Lanes | undefined {
  if (checksum?.algorithm !== 'md5' || checksum.mayBeOfBytes || size <= RANGE) return undefined;
  const codecs = installedCodecs();
  if (!codecs || budget.size < LEAST_BUDGET) return undefined;
  const wanted = WANTED_BYTES[(checksum.partCount ?? 0) > 2 ? order : 'side by side'];
  for (let room = wanted; room >= LEAST_BYTES; room = Math.floor(room / 2)) {
    const share = budget.tryBorrow(room);
    if (share) return new Md5Lanes(codecs, budget, { share, room }, checksum, size);
  }
  const share = budget.tryReserve(LEAST_BYTES);
  return share && new Md5Lanes(codecs, budget, { share, room: LEAST_BYTES }, checksum, size);
}

/** Where each part ends. The last takes what is left. */
export function partEnds({ partCount, partSizes = [] }: Checksum, size: number): number[] {
  let end = 0;
  const others = Array.from({ length: (partCount || 1) - 1 }, (_, index) => partSizes[index] ?? 0);
  return [...others.map((each) => (end = Math.min(end + each, size))), size];
}

/** The sum of one part. */
interface Lane {
  start: number;
  end: number;
  /** The digest, once all is summed. */
  state: Buffer;
  open: Buffer | undefined;
  filled: number;
  /** Each is the start of one of the budget's blocks. */
  ready: { block: Buffer; size: number }[];
}

export class Md5Lanes implements Disposable {
  private readonly codecs: Codecs;
  private readonly budget: Budget;
  private readonly share: Disposable;
  private readonly isOfParts: boolean;
  private readonly lanes: Lane[];
  /** Those that have blocks ready. */
  private readonly waiting = new Set<Lane>();
  private readonly mostBlocks: number;
  /** Ready, or being summed. */
  private heldBlocks = 0;
  private toCome: number;
  private job: Promise<void> | undefined;

  constructor(
    codecs: Codecs,
    budget: Budget,
    { share, room }: { share: Disposable; room: number },
    checksum: Checksum,
    size: number,
  ) {
    this.codecs = codecs;
    this.budget = budget;
    this.share = share;
    this.mostBlocks = Math.floor(room / BLOCK_SIZE);
    this.isOfParts = Boolean(checksum.partCount);
    this.toCome = size;
    // Chunks pile up while `add` waits, and are then freed together.
    keepFreedMemory();
    this.lanes = partEnds(checksum, size).map((end, index, ends) => {
      const state = Buffer.from(FIRST_STATE, 'hex');
      return { start: ends[index - 1] ?? 0, end, state, open: undefined, filled: 0, ready: [] };
    });
    for (const lane of this.lanes) if (lane.start === lane.end) this.close(lane);
  }

  /** The bytes of each part must come in order. Waits while the sums are too far behind. */
  async add(chunk: Buffer, position: number): Promise<void> {
    while (this.job && this.heldBlocks >= this.mostBlocks) await this.job;
    for (let done = 0; done < chunk.length;) {
      const lane = this.laneAt(position + done);
      const piece = chunk.subarray(done, lane.end - position);
      this.append(lane, piece);
      done += piece.length;
      if (position + done === lane.end) this.close(lane);
    }
    this.toCome -= chunk.length;
    this.startJob();
  }

  /** Once all bytes have been added. */
  async digest(): Promise<Buffer> {
    while (this.job) await this.job;
    const digests = Buffer.concat(this.lanes.map(({ state }) => state));
    return this.isOfParts ? createHash('md5').update(digests).digest() : digests;
  }

  /** A job that is under way gives its own blocks back. */
  [Symbol.dispose](): void {
    this.waiting.clear();
    for (const { open, ready } of this.lanes.splice(0)) {
      this.budget.returnBlocks([...ready.map(({ block }) => block), ...(open ? [open] : [])]);
    }
    void Promise.resolve(this.job).then(() => this.share[Symbol.dispose]());
  }

  private laneAt(position: number): Lane {
    const lane = this.lanes.find(({ end }) => end > position);
    if (!lane) throw new Error('got more bytes than the object has');
    return lane;
  }

  private append(lane: Lane, bytes: Buffer): void {
    for (let done = 0; done < bytes.length;) {
      const copied = bytes.copy((lane.open ??= this.budget.takeBlock()), lane.filled, done);
      done += copied;
      if ((lane.filled += copied) === BLOCK_SIZE) this.seal(lane);
    }
  }

  /** MD5 ends a message with one bit, zeros, and its length in bits. */
  private close(lane: Lane): void {
    const size = lane.end - lane.start;
    const padding = Buffer.alloc(Math.ceil((size + 9) / MD5_BLOCK) * MD5_BLOCK - size);
    padding[0] = 0x80;
    padding.writeBigUInt64LE(BigInt(size) * 8n, padding.length - 8);
    this.append(lane, padding);
    this.seal(lane);
  }

  private seal(lane: Lane): void {
    if (!lane.open) return;
    lane.ready.push({ block: lane.open, size: lane.filled });
    [lane.open, lane.filled] = [undefined, 0];
    this.waiting.add(lane);
    this.heldBlocks++;
  }

  /** Waiting fills more lanes, but not for one part, and near the end it would only delay that. */
  private startJob(): void {
    const { mostBlocks, toCome, waiting } = this;
    const isNearEnd = toCome < mostBlocks * BLOCK_SIZE;
    const enough = isNearEnd || this.lanes.length === 1 ? FEWEST_BLOCKS : (mostBlocks * 3) / 4;
    if (this.job || waiting.size === 0 || (toCome > 0 && this.heldBlocks < enough)) return;
    const chosen = [...waiting]
      .sort((one, other) => other.ready.length - one.ready.length)
      .slice(0, this.codecs.md5Lanes);
    const each = Math.max(Math.ceil(mostBlocks / 4 / chosen.length), FEWEST_BLOCKS);
    const taken = chosen.map((lane) => ({ lane, blocks: lane.ready.splice(0, each) }));
    for (const lane of chosen) if (lane.ready.length === 0) waiting.delete(lane);
    this.job = this.sum(taken);
  }

  private async sum(taken: { lane: Lane; blocks: Lane['ready'] }[]): Promise<void> {
    await this.codecs.md5(
      taken.map(({ lane, blocks }) => [
        lane.state,
        ...blocks.map(({ block, size }) => block.subarray(0, size)),
      ]),
    );
    const summed = taken.flatMap(({ blocks }) => blocks.map(({ block }) => block));
    this.budget.returnBlocks(summed);
    this.heldBlocks -= summed.length;
    this.job = undefined;
    this.startJob();
  }
}
