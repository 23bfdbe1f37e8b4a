import { crc32 } from '../../base/codecs.ts';
import type { Checksum } from '../checksum.ts';
import type { Download } from '../driver.ts';
import { garbled, StoreError } from '../store-error.ts';
import type { StoredObject } from '../store.ts';
import { persist } from './persist.ts';
import type { Readings } from './readings.ts';
import type { Transfer } from './transfer.ts';

/** Some of what was read is wrong, so only a new start can help. */
export class ContentError extends Error {
  /** Otherwise it was replaced. */
  readonly isDamage: boolean;

  constructor(message: string, isDamage: boolean) {
    super(message);
    this.isDamage = isDamage;
  }
}

/** How far one range has come. */
interface Progress {
  start: number;
  end: number | undefined;
  position: number;
  /** The CRC-32 of the bytes so far, where the store names no version. */
  sum: number | undefined;
}

/** One version of an object, from which ranges are read. The answers add to what is known of it. */
export class Source {
  readonly key: string;
  size: number | undefined;
  /** The store has answered a range with the whole object, so each request costs that much. */
  ignoresRanges = false;
  private readonly transfer: Transfer;
  private readonly readings: Readings;
  private version: string | undefined;
  private recorded: Checksum | undefined;
  private hasAnswered = false;

  constructor(transfer: Transfer, object: StoredObject, readings: Readings) {
    this.readings = readings;
    this.transfer = transfer;
    this.key = object.key;
    this.size = object.size;
    this.version = object.version;
    this.recorded = readings.choose(object.checksums);
  }

  /** What the bytes have to match. */
  get checksum(): Checksum | undefined {
    return this.transfer.context.settings.verifiesDownloads ? this.recorded : undefined;
  }

  /** The bytes from `start` up to `end`, or to the object's end. Resumes where it breaks. */
  async *range(
    start: number,
    end?: number,
    signal = this.transfer.context.signal,
  ): AsyncGenerator<Buffer> {
    const progress: Progress = { start, end, position: start, sum: undefined };
    let answer: AsyncGenerator<Buffer> | undefined;
    const nextChunk = (): Promise<IteratorResult<Buffer>> =>
      (answer ??= this.readOn(progress, signal)).next();
    const recover = (error: unknown): IteratorResult<Buffer> => {
      answer = undefined;
      const isWhole = progress.position > start && progress.position === (end ?? this.size);
      if (isWhole && !(error instanceof ContentError)) return { done: true, value: undefined };
      throw error;
    };
    // Each chunk gets the whole patience, so a download may take any time while it moves.
    const resume = (error: unknown): Promise<IteratorResult<Buffer>> => {
      let attempts = 0;
      const attempt = async (): Promise<IteratorResult<Buffer>> =>
        attempts++ === 0 ? recover(error) : nextChunk().catch(recover);
      return persist(this.transfer, this.key, attempt, signal);
    };
    try {
      for (let next; !(next = await nextChunk().catch(resume)).done;) yield next.value;
    } finally {
      await answer?.return(undefined);
    }
  }

  /** What one answer adds. */
  private async *readOn(progress: Progress, signal: AbortSignal): AsyncGenerator<Buffer> {
    const { start, end } = progress;
    // Without a version, only the bytes tell that a second answer is like the first.
    const download = await this.open(progress.sum === undefined ? progress.position : 0, end);
    const isBlind = end === undefined && download.version === undefined;
    if (isBlind && progress.position === start) progress.sum = 0;
    let at = download.start;
    let repeated = 0;
    for await (const chunk of download.body) {
      signal.throwIfAborted();
      const from = Math.min(Math.max(progress.position - at, 0), chunk.length);
      const fresh = chunk.subarray(from, Math.max((end ?? Infinity) - at, from));
      at += chunk.length;
      if (at > (this.size ?? Infinity)) throw this.changed();
      if (progress.sum !== undefined) {
        repeated = crc32(chunk.subarray(0, from), repeated);
        if (from > 0 && at >= progress.position && repeated !== progress.sum) throw this.changed();
        progress.sum = crc32(fresh, progress.sum);
      }
      progress.position += fresh.length;
      if (fresh.length > 0) yield fresh;
      // The store ignored the range.
      if (end !== undefined && at > end) return;
    }
    const wanted = end ?? this.size ?? at;
    if (wanted < progress.position) throw this.changed();
    if (at < wanted) throw garbled(`it ended after ${at} of ${wanted} bytes`);
  }

  private async open(start: number, end: number | undefined): Promise<Download> {
    const download = await this.transfer.driver
      .get(this.key, start, end)
      .catch((error: unknown) => {
        throw error instanceof StoreError && error.status === 416 ? this.changed() : error;
      });
    const fault = this.faultOf(download, start, end !== undefined);
    if (fault) {
      download.body.discard();
      throw fault;
    }
    this.size ??= download.size;
    this.ignoresRanges ||= download.start < start;
    this.version ??= download.version;
    // A sum must be known before the first byte, or it can't be worked out.
    if (!this.hasAnswered) this.recorded ??= this.readings.choose(download.checksums);
    this.readings.noteConnection(download.body.connection);
    this.hasAnswered = true;
    return download;
  }

  private faultOf(download: Download, start: number, isRange: boolean): Error | undefined {
    const { size, version, checksums = [] } = download;
    const isVouchedFor = version !== undefined || (size !== undefined && size === this.size);
    if (!isVouchedFor && (isRange || this.version !== undefined)) {
      return garbled('the answer has neither the version nor the size of the object');
    }
    const { checksum } = this;
    const alike = checksums.filter(({ algorithm }) => algorithm === checksum?.algorithm);
    const isSame =
      (size ?? this.size) === (this.size ?? size) &&
      (version ?? this.version) === (this.version ?? version) &&
      (alike.length === 0 || alike.some(({ value }) => checksum?.value.equals(value)));
    if (!isSame) return this.changed();
    return download.start > start
      ? garbled('the store sent another range than was asked for')
      : undefined;
  }

  private changed(): Error {
    const subject = this.transfer.driver.describe(this.key);
    return new ContentError(`${subject}: the object changed while it was read`, false);
  }

  damaged(how: string): Error {
    return new ContentError(`${this.transfer.driver.describe(this.key)} is damaged: ${how}`, true);
  }

  /** Throws unless `digest` shows that the store's bytes were read. */
  verify(digest: Buffer): void {
    const { checksum } = this;
    if (!checksum || this.readings.accepts(checksum, digest)) return;
    const [got, wanted] = [digest, checksum.value].map((value) => value.toString('hex'));
    throw this.damaged(
      `its ${checksum.algorithm} checksum is ${got}, but the store has ${wanted} on record`,
    );
  }
}
