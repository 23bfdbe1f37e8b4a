import { crc32 } from 'node:zlib';
import type { Download, Driver } from '../driver.ts';
import { garbled, StoreError } from '../store-error.ts';
import type { StoreContext, StoredObject } from '../store.ts';
import { Patience } from './retry.ts';

/** One version of an object, from which ranges are read. */
export class Source {
  size: number | undefined;
  private readonly driver: Driver;
  private readonly key: string;
  private version: string | undefined;

  constructor(driver: Driver, object: StoredObject) {
    this.driver = driver;
    this.key = object.key;
    this.size = object.size;
  }

  /** The bytes from `start` up to `end`, or to the object's end. Resumes where it breaks. */
  async *range(context: StoreContext, start: number, end?: number): AsyncGenerator<Buffer> {
    const patience = new Patience(context, this.driver.describe(this.key));
    const isWhole = start === 0 && end === undefined;
    let position = start;
    let sum = 0;
    for (;;) {
      try {
        const download = await this.resume(position, end, isWhole);
        let at = download.start;
        let skippedSum = 0;
        for await (const chunk of download.body) {
          context.signal.throwIfAborted();
          const from = Math.min(Math.max(position - at, 0), chunk.length);
          const fresh = chunk.subarray(from, Math.max((end ?? Infinity) - at, from));
          at += chunk.length;
          if (isWhole) {
            if (from > 0) skippedSum = crc32(chunk.subarray(0, from), skippedSum);
            if (from > 0 && at >= position && skippedSum !== sum) throw changed();
            if (fresh.length > 0) sum = crc32(fresh, sum);
          }
          position += fresh.length;
          if (fresh.length > 0) {
            patience.reset();
            yield fresh;
          }
          // The store ignored the range.
          if (end !== undefined && at > end) return;
        }
        const wanted = end ?? this.size ?? position;
        if (at > wanted) throw changed();
        if (at === wanted) return;
        throw garbled(`it ended after ${at} of ${wanted} bytes`);
      } catch (error) {
        if (position > start && position === (end ?? this.size)) return;
        await patience.endure(error);
      }
    }
  }

  /** Where a store names no version, only the bytes tell that a second answer is like the first. */
  private async resume(
    start: number,
    end: number | undefined,
    isWhole: boolean,
  ): Promise<Download> {
    if (isWhole && this.version === undefined) return this.open(0, end);
    const download = await this.open(start, end);
    if (!isWhole || download.start === 0 || download.version !== undefined) return download;
    download.body.discard();
    return this.open(0, end);
  }

  private async open(start: number, end: number | undefined): Promise<Download> {
    const download = await this.driver.get(this.key, start, end).catch((error: unknown) => {
      throw error instanceof StoreError && error.status === 416 ? changed() : error;
    });
    this.size ??= download.size;
    this.version ??= download.version;
    const isSame =
      (download.size ?? this.size) === this.size &&
      (download.version ?? this.version) === this.version;
    if (isSame && download.start <= start) return download;
    download.body.discard();
    throw isSame ? garbled('the store sent another range than was asked for') : changed();
  }
}

function changed(): Error {
  return new Error('the object changed while it was read');
}
