import { messageOf } from '../../base/errors.ts';
import type { Multipart, Upload } from '../driver.ts';
import type { ExpectedSize, StoreContext } from '../store.ts';
import { Crew } from './crew.ts';
import { Cutter } from './cutter.ts';
import type { Part } from './part.ts';
import { persist } from './retry.ts';
import type { Transfer } from './transfer.ts';

const MIB = 2 ** 20;
const LARGEST_PART = 4000 * MIB;

/** Stores all of `source` or nothing: in one request if it fits one part, and else in parts. */
export async function upload(
  transfer: Transfer,
  key: string,
  source: AsyncIterable<Buffer>,
  expected: ExpectedSize,
): Promise<void> {
  const { driver, context } = transfer;
  const { multipart } = driver;
  await using cutter = new Cutter(transfer, source, expected);
  using first = await cutter.cut(multipart ? partSize(multipart, expected, 1) : Infinity);
  if (multipart && (await cutter.hasMore())) {
    return await uploadParts(transfer, multipart, key, cutter, first);
  }
  const content = first.seal();
  await persist(context, driver.describe(key), () => driver.put(key, content, {}));
}

async function uploadParts(
  { driver, context }: Transfer,
  multipart: Multipart,
  key: string,
  cutter: Cutter,
  first: Part,
): Promise<void> {
  const subject = driver.describe(key);
  const upload = await persist(context, subject, () => multipart.begin(key, {}));
  const crew = new Crew(context);
  let offset = 0;
  const send = (part: Part, number: number, isShort: boolean): void => {
    const place = { number, offset, isShort };
    offset += part.size;
    crew.start(async () => {
      using held = part;
      const content = held.seal();
      await persist(crew.context, subject, () => upload.putPart(content, place));
    });
  };
  try {
    send(first, 1, false);
    for (let number = 2; await cutter.hasMore(); number++) {
      if (number > multipart.maxParts) throw new Error('it is larger than the store allows');
      const size = partSize(multipart, cutter.expected, number);
      const part = await cutter.cut(size);
      await crew.fewerThan(multipart.parallelism).catch((error: unknown) => {
        part[Symbol.dispose]();
        throw error;
      });
      send(part, number, part.size < size);
    }
    await crew.fewerThan(1);
    await persist(context, subject, () => upload.complete(offset));
  } catch (error) {
    crew.fail(error);
    // A part that landed after the abort would stay, and be billed.
    await crew.settle();
    await abandon(upload, subject, context);
    throw error;
  }
}

/** Some stores want equal parts, so they grow only once an estimate has proved far too low. */
export function partSize(multipart: Multipart, expected: ExpectedSize, number: number): number {
  const planned = expected.isExact ? multipart.maxParts : multipart.maxParts / 2;
  const even = Math.max(multipart.partSize, Math.ceil(expected.size / planned / MIB) * MIB);
  const doublings = Math.ceil(Math.max(number - planned, 0) / (multipart.maxParts / 20));
  return Math.max(even, Math.min(even * 2 ** doublings, LARGEST_PART));
}

async function abandon(upload: Upload, subject: string, context: StoreContext): Promise<void> {
  try {
    // Once the signal has fired, this is one attempt.
    await persist(context, subject, upload.abort);
  } catch (error) {
    context.log.warn('failed to abort an upload', { location: subject, error: messageOf(error) });
  }
}
