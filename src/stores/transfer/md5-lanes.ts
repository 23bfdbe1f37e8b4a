// MD5 is slower than all the rest of a download, and one sum can't be hurried. But the parts of an
// ETag are summed apart, and a processor's vectors sum up to 16 of them in about the time of one. So
// the bytes wait in a backlog until many parts have some, and are then summed on another thread.
import { createHash } from 'node:crypto';
import type { Codecs } from '../../base/codecs.ts';
import { installedCodecs } from '../../base/codecs.ts';
import type { Checksum } from '../checksum.ts';
import type { Budget } from './budget.ts';
import type { Backlog, Lane } from './md5-backlogs.ts';
import { backlogInFile, backlogInMemory } from './md5-backlogs.ts';
import { RANGE } from './read-ahead.ts';
import type { Source } from './source.ts';

/** Fewer in a lane are not worth the trip to another thread. */
const FEWEST_BYTES = 2 ** 20;
/** A job can't be stopped. */
const MOST_BYTES = 32 * 2 ** 20;
/** From RFC 1321. */
const FIRST_STATE = Buffer.from('0123456789abcdeffedcba9876543210', 'hex');
const MD5_BLOCK = 64;

/**
 * Undefined where the checksum is better worked out as the bytes come. With `fd`, the parts come
 * side by side, and each chunk is in that file before it is added.
 */
export function startLanes(
  budget: Budget,
  { checksum, size = 0 }: Pick<Source, 'checksum' | 'size'>,
  fd?: number,
): Md5Lanes | undefined {
  if (checksum?.algorithm !== 'md5' || checksum.mayBeOfBytes || size <= RANGE) return undefined;
  const codecs = installedCodecs();
  if (!codecs) return undefined;
  const isInOrder = fd === undefined && (checksum.partCount ?? 0) > 1;
  const backlog =
    (fd === undefined ? undefined : backlogInFile(codecs, fd, size)) ??
    backlogInMemory(codecs, budget, isInOrder);
  return backlog && new Md5Lanes(codecs, backlog, checksum, size);
}

/** Where each part ends. The last takes what is left. */
export function partEnds({ partCount, partSizes = [] }: Checksum, size: number): number[] {
  let end = 0;
  const others = Array.from({ length: (partCount || 1) - 1 }, (_, index) => partSizes[index] ?? 0);
  return [...others.map((each) => (end = Math.min(end + each, size))), size];
}

export class Md5Lanes implements Disposable {
  private readonly codecs: Codecs;
  private readonly backlog: Backlog;
  private readonly isOfParts: boolean;
  private readonly lanes: Lane[];
  /** Those that have bytes in the backlog, and in no job yet. */
  private readonly waiting = new Set<Lane>();
  /** How many lanes have bytes that no job has taken, whether or not those have come. */
  private unfinished: number;
  /** In the backlog, or being summed. */
  private behind = 0;
  private job: Promise<void> | undefined;
  private failure: unknown;

  constructor(codecs: Codecs, backlog: Backlog, checksum: Checksum, size: number) {
    this.codecs = codecs;
    this.backlog = backlog;
    this.isOfParts = Boolean(checksum.partCount);
    this.lanes = partEnds(checksum, size).map((end, index, ends) => {
      const start = ends[index - 1] ?? 0;
      const state = Buffer.concat([FIRST_STATE], codecs.md5StateBytes);
      return { start, taken: start, arrived: start, end, state };
    });
    this.unfinished = this.lanes.filter(({ start, end }) => start < end).length;
  }

  /** The bytes of each part must come in order. Waits while the sums are too far behind. */
  async add(chunk: Buffer, position: number): Promise<void> {
    while (this.job && this.behind >= this.backlog.room) await this.job;
    if (this.failure) throw this.failure;
    for (let done = 0; done < chunk.length;) {
      const lane = this.laneAt(position + done);
      const piece = chunk.subarray(done, lane.end - position);
      this.backlog.add(lane, piece);
      this.waiting.add(lane);
      lane.arrived += piece.length;
      done += piece.length;
    }
    this.behind += chunk.length;
    this.startJob();
  }

  /** Once all bytes have been added. */
  async digest(): Promise<Buffer> {
    const { codecs, lanes } = this;
    while (this.job) await this.job;
    if (this.failure) throw this.failure;
    for (let first = 0; first < lanes.length; first += codecs.md5Lanes) {
      const some = lanes.slice(first, first + codecs.md5Lanes);
      await codecs.md5(some.map(({ state, start, end }) => [state, paddingFor(end - start)]));
    }
    const digests = Buffer.concat(lanes.map(({ state }) => state.subarray(0, FIRST_STATE.length)));
    return this.isOfParts ? createHash('md5').update(digests).digest() : digests;
  }

  /** A job that is under way still needs the backlog. */
  [Symbol.dispose](): void {
    this.waiting.clear();
    void Promise.resolve(this.job).then(() => this.backlog[Symbol.dispose]());
  }

  private laneAt(position: number): Lane {
    const lane = this.lanes.find(({ end }) => end > position);
    if (!lane) throw new Error('got more bytes than the object has');
    return lane;
  }

  /** Waits until no more lanes could be filled, or the backlog is nearly full. */
  private startJob(): void {
    const { codecs, waiting } = this;
    if (this.job || this.failure || waiting.size === 0) return;
    const { room } = this.backlog;
    const isNearlyFull = this.behind >= (room * 7) / 8;
    const wanted = Math.min(codecs.md5Lanes, this.unfinished);
    if (!isNearlyFull && waiting.size < wanted) return;
    const readyIn = ({ arrived, taken }: Lane): number => arrived - taken;
    const ready = [...waiting].filter(
      (lane) => isNearlyFull || readyIn(lane) >= FEWEST_BYTES || lane.arrived === lane.end,
    );
    if (!isNearlyFull && ready.length < wanted) return;
    const chosen = ready.sort((one, other) => readyIn(other) - readyIn(one)).slice(0, wanted);
    // A job takes as long as its longest lane, and frees its room only at its end.
    const even = Math.min(
      ...chosen.map(readyIn),
      room / (wanted > 1 ? 4 : 2) / chosen.length,
      MOST_BYTES,
    );
    const most = Math.floor(Math.max(even, FEWEST_BYTES));
    this.job = this.sum(chosen.map((lane) => ({ lane, size: Math.min(readyIn(lane), most) })));
  }

  private async sum(work: { lane: Lane; size: number }[]): Promise<void> {
    const summing = this.backlog.sum(work);
    for (const { lane, size } of work) {
      if ((lane.taken += size) === lane.arrived) this.waiting.delete(lane);
      if (lane.taken === lane.end) this.unfinished--;
    }
    await summing.catch((error: unknown) => (this.failure = error));
    for (const { size } of work) this.behind -= size;
    this.job = undefined;
    this.startJob();
  }
}

/** MD5 ends a message with one bit, zeros, and its length in bits. */
function paddingFor(size: number): Buffer {
  const padding = Buffer.alloc(Math.ceil((size + 9) / MD5_BLOCK) * MD5_BLOCK - size);
  padding[0] = 0x80;
  padding.writeBigUInt64LE(BigInt(size) * 8n, padding.length - 8);
  return padding;
}
