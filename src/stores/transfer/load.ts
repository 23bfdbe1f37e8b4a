import { ftruncateSync } from 'node:fs';
import { crc32 } from '../../base/codecs.ts';
import { messageOf } from '../../base/errors.ts';
import { writeAt } from '../../base/files.ts';
import { reserveSpace } from '../../base/reserve-space.ts';
import { retry } from '../../base/retry.ts';
import { startHasher } from '../checksum.ts';
import type { Hasher } from '../crc.ts';
import type { ObjectContent, StoredObject } from '../store.ts';
import { decode } from './decode.ts';
import { canTakeAnyOrder, downloadRanges } from './download.ts';
import { startLanes } from './md5-lanes.ts';
import { persist, TRIES_AFTER_DAMAGE } from './persist.ts';
import { PEEKED_BYTES, RANGE, readInOrder } from './read-ahead.ts';
import { Readings } from './readings.ts';
import { ContentError, Source } from './source.ts';
import type { Transfer } from './transfer.ts';

/** Runs `use` until it has had the right bytes, and gives what it gave then. */
export function load<T>(
  transfer: Transfer,
  given: StoredObject,
  use: (content: ObjectContent) => Promise<T>,
): Promise<T> {
  const { driver, context } = transfer;
  const { key } = given;
  const readings = new Readings();
  let tries = 0;
  // A web server's new content may well be a page that says that it is down.
  const mayHelp = (error: unknown): boolean =>
    error instanceof ContentError && (error.isDamage || driver.hasRanges);
  const policy = {
    patienceMs: (error: unknown) => (mayHelp(error) && tries < TRIES_AFTER_DAMAGE ? Infinity : 0),
    onRetry: (error: unknown) => {
      // A listing's size is often out of date, or never was right.
      if (tries > 1 || given.checksums || (error instanceof ContentError && error.isDamage)) {
        context.log.warn('loading an object again', { error: messageOf(error) });
      }
    },
    signal: context.signal,
  };
  return retry(policy, async () => {
    // Neither a listing nor the answer for a range is sure to have the checksum.
    const lacksFacts = tries++ > 0 || (!given.checksums && (given.size ?? 0) > RANGE);
    const object =
      lacksFacts && driver.hasRanges ? await persist(transfer, key, () => driver.stat(key)) : given;
    if (!object) throw new Error(`${driver.describe(key)} was deleted while it was read`);
    return loadOnce(transfer, object, readings, use);
  });
}

export function download(
  transfer: Transfer,
  object: StoredObject,
  fd: number,
  onBytes: (count: number) => void,
): Promise<void> {
  let counted = 0;
  return load(transfer, object, (content) => {
    if (counted > 0) {
      ftruncateSync(fd);
      onBytes(-counted);
      counted = 0;
    }
    return content.download(fd, (count) => {
      counted += count;
      onBytes(count);
    });
  });
}

/** One reading. If it misses a hint, a load that keeps no bytes tells whether it was right after all. */
export async function* read(transfer: Transfer, object: StoredObject): AsyncGenerator<Buffer> {
  const source = new Source(transfer, object, new Readings());
  let sum = 0;
  try {
    for await (const chunk of decode(object, readChecked(transfer, source))) {
      if (source.checksum?.isHint) sum = crc32(chunk, sum);
      yield chunk;
    }
  } catch (error) {
    if (!(error instanceof ContentError && error.isDamage && source.checksum?.isHint)) throw error;
    const rightSum = await load(transfer, object, async (content) => {
      let other = 0;
      for await (const chunk of content.read()) other = crc32(chunk, other);
      return other;
    });
    if (sum !== rightSum) throw error;
  }
}

/** The bytes in order. Damage is an error after the last of them. */
async function* readChecked(transfer: Transfer, source: Source): AsyncGenerator<Buffer> {
  using lanes = startLanes(transfer.budget, source);
  let hasher: Hasher | undefined;
  let position = 0;
  for await (const chunk of readInOrder(transfer, source)) {
    if (lanes) await lanes.add(chunk, position);
    else if (source.checksum) (hasher ??= await startHasher(source.checksum)).update(chunk);
    position += chunk.length;
    yield chunk;
  }
  if (!source.checksum) return;
  source.verify(await (lanes ?? hasher ?? (await startHasher(source.checksum))).digest());
}

async function loadOnce<T>(
  transfer: Transfer,
  object: StoredObject,
  readings: Readings,
  use: (content: ObjectContent) => Promise<T>,
): Promise<T> {
  const source = new Source(transfer, object, readings);
  /** It stays open when its reader stops, so that the rest can be checked. */
  let reading: AsyncGenerator<Buffer> | undefined;
  /** A reader may hide this behind an error of its own. */
  let failure: unknown;
  let peeked = Buffer.alloc(0);

  async function* stored(): AsyncGenerator<Buffer> {
    await reading?.return(undefined);
    const chunks = (reading = readChecked(transfer, source));
    const noteFailure = (error: unknown): never => {
      throw (failure = error);
    };
    for (let next; !(next = await chunks.next().catch(noteFailure)).done;) yield next.value;
  }
  const decoded = (): AsyncIterable<Buffer> => decode(object, stored());

  async function* readOn(): AsyncGenerator<Buffer> {
    peeked = Buffer.alloc(0);
    for await (const chunk of decoded()) {
      if (peeked.length < PEEKED_BYTES)
        peeked = Buffer.concat([peeked, chunk.subarray(0, PEEKED_BYTES)]);
      yield chunk;
    }
  }

  async function save(fd: number, onBytes: (count: number) => void): Promise<void> {
    const land = (chunk: Buffer, position: number): void => {
      const seen = peeked.subarray(position, position + chunk.length);
      if (!seen.equals(chunk.subarray(0, seen.length))) throw source.damaged('two readings differ');
      // A write to the page cache takes less time than handing it to a thread.
      writeAt(fd, chunk, position);
      onBytes(chunk.length);
    };
    if (!object.isEncoded) reserveSpace(fd, object.size ?? 0);
    if (!object.isEncoded && canTakeAnyOrder(transfer, source)) {
      await reading?.return(undefined);
      return downloadRanges(transfer, source, fd, land);
    }
    let position = 0;
    for await (const chunk of decoded()) {
      land(chunk, position);
      position += chunk.length;
    }
  }

  const checkRest = async (): Promise<void> => {
    if (failure) throw failure;
    if (reading && source.checksum) for await (const _ of reading);
  };
  try {
    const result = await use({ size: object.size, read: readOn, download: save });
    await checkRest();
    return result;
  } catch (error) {
    // The reader's complaint, such as of a corrupt archive, may be the work of a flipped bit.
    const isOfDisk = error instanceof Error && 'errno' in error && 'syscall' in error;
    const cause: unknown = isOfDisk ? error : await checkRest().catch((found: unknown) => found);
    throw cause instanceof ContentError ? cause : error;
  } finally {
    await reading?.return(undefined);
  }
}
