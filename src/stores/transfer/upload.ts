import { messageOf } from '../../base/errors.ts';
import { TaskGroup } from '../../base/task-group.ts';
import type { Content, Multipart, Upload } from '../driver.ts';
import { isRefusal } from '../store-error.ts';
import type { ExpectedSize, WriteOptions } from '../store.ts';
import { Cutter } from './cutter.ts';
import type { Part } from './part.ts';
import { persist } from './persist.ts';
import { MOST_CONNECTIONS, Ramp, USUAL_CONNECTIONS } from './ramp.ts';
import type { Transfer } from './transfer.ts';

const MIB = 2 ** 20;
const LARGEST_PART = 4000 * MIB;
/** About the size of Argo's own parts, which a store with few parts must be used to. */
const LARGE_PART = 528 * MIB;

/** What Linux lets a socket hold by default. */
const SOCKET_BYTES = 4 * MIB;

/** One object on its way to the store. */
interface Job {
  transfer: Transfer;
  key: string;
  options: WriteOptions;
  cutter: Cutter;
}

/** Stores all of `source` or nothing: in one request if it is small, and else in parts. */
export async function upload(
  transfer: Transfer,
  key: string,
  source: AsyncIterable<Buffer>,
  expected: ExpectedSize,
  options: WriteOptions,
): Promise<void> {
  const { driver } = transfer;
  const { multipart } = driver;
  await using cutter = new Cutter(transfer, source, expected);
  // The head is read before anything is sent, to learn whether one request will do.
  const size = multipart ? partSize(multipart, expected, 1) : Infinity;
  const threshold = options.willGrow ? 0 : (multipart?.threshold ?? 0);
  const isLarge = expected.isExact && expected.size > threshold;
  const count = isLarge ? 1 : Math.max(Math.ceil(threshold / size), 1);
  using head = await cutter.cut(count * size, multipart !== undefined && count === 1);
  if (multipart && (await cutter.hasMore())) {
    const begun = await persist(transfer, key, () =>
      multipart.begin(key, expected.size, options, size),
    );
    if (begun) return await uploadParts({ transfer, key, options, cutter }, multipart, begun, head);
    await cutter.fill(head, Infinity);
  }
  await putWhole({ transfer, key, options, cutter }, head.content());
}

/** A long request has no receipts, so what must have left the socket's buffer counts as taken. */
async function putWhole({ transfer, key, options }: Job, content: Content): Promise<void> {
  let taken = 0;
  const reach = (count: number): void => {
    if (count > taken) options.onStored?.(count - taken);
    taken = Math.max(count, taken);
  };
  function* chunks(): Generator<Buffer> {
    let sent = 0;
    for (const chunk of content.chunks()) {
      yield chunk;
      reach((sent += chunk.length) - SOCKET_BYTES);
    }
  }
  await persist(transfer, key, () => transfer.driver.put(key, { ...content, chunks }, options));
  reach(content.size);
}

export async function append(
  transfer: Transfer,
  key: string,
  keptBytes: number,
  tail: AsyncIterable<Buffer>,
  size: number,
  options: WriteOptions,
): Promise<boolean> {
  const { multipart } = transfer.driver;
  const extend = multipart?.extend;
  if (!extend || size === 0) return false;
  const begun = await persist(transfer, key, () => extend(key, keptBytes, options)).catch(
    (error: unknown) => {
      // Such as for an account that may write but not read.
      if (!isRefusal(error)) throw error;
    },
  );
  if (!begun) return false;
  await using cutter = new Cutter(transfer, tail, { size, isExact: true });
  await uploadParts({ transfer, key, options, cutter }, multipart, begun, undefined);
  return true;
}

async function uploadParts(
  job: Job,
  multipart: Multipart,
  begun: Upload,
  head: Part | undefined,
): Promise<void> {
  const { transfer, key } = job;
  try {
    const size = await sendParts(job, multipart, begun, head);
    await persist(transfer, key, () => begun.complete(size));
  } catch (error) {
    // Once the signal has fired, this is one attempt.
    await persist(transfer, key, begun.abort).catch((failure: unknown) => {
      const fields = { location: transfer.driver.describe(key), error: messageOf(failure) };
      transfer.context.log.warn('failed to abort an upload', fields);
    });
    throw error;
  }
}

/** Gives the number of bytes. No part is under way after a failure: it could land after the abort. */
async function sendParts(
  { transfer, key, options, cutter }: Job,
  multipart: Multipart,
  begun: Upload,
  head: Part | undefined,
): Promise<number> {
  let [number, offset] = [1, 0];
  const nextSize = (): number => partSize(multipart, cutter.expected, number);
  const { budget, context } = transfer;
  const most = Math.min(
    multipart.parallelism,
    budget.isLimited ? MOST_CONNECTIONS : USUAL_CONNECTIONS,
  );
  // A socket takes bytes long before the store does, so only whole parts tell the speed.
  const ramp = new Ramp({ first: USUAL_CONNECTIONS, most, grain: nextSize(), isLive: false });
  const reserve = async (bytes: number): Promise<Disposable> =>
    (ramp.width > USUAL_CONNECTIONS ? budget.tryBorrow(bytes) : undefined) ??
    ramp.waitFor(budget.reservePart(bytes));
  let piece = head;
  ramp.pause();
  try {
    await using group = new TaskGroup(most, context.signal);
    while (piece || (await cutter.hasMore())) {
      const held = (piece ??= await cutter.cut(nextSize(), true, reserve));
      let unsent = held.size;
      // The head may be several parts long.
      for (let start = 0; start < held.size; number++) {
        if (number > multipart.maxParts) throw new Error('it is larger than the store allows');
        const content = held.content(start, Math.min(start + nextSize(), held.size));
        const place = { number, offset, isShort: content.size < nextSize() };
        while (ramp.running >= ramp.width) await ramp.waitFor(ramp.changed());
        await group.start(async () => {
          using _running = ramp.enter();
          try {
            await persist(transfer, key, () => begun.putPart(content, place), group.signal);
            ramp.count(content.size);
            options.onStored?.(content.size);
          } finally {
            if ((unsent -= content.size) === 0) held[Symbol.dispose]();
          }
        });
        start += content.size;
        offset += content.size;
      }
      piece = undefined;
    }
    await group.finish();
    return offset;
  } finally {
    piece?.[Symbol.dispose]();
  }
}

/** Some stores want equal parts, so they grow only once an estimate has proved far too low. */
export function partSize(multipart: Multipart, expected: ExpectedSize, number: number): number {
  const { maxParts, safeParts = maxParts } = multipart;
  const planned = expected.isExact ? maxParts : maxParts / 2;
  // An estimate leaves out an archive's headers, but not much more.
  const safe = Math.min(
    expected.size / (expected.isExact ? safeParts : safeParts * 0.9),
    LARGE_PART,
  );
  const even = Math.max(
    multipart.partSize,
    Math.ceil(Math.max(expected.size / planned, safe) / MIB) * MIB,
  );
  const doublings = Math.ceil(Math.max(number - planned, 0) / (maxParts / 20));
  return Math.max(even, Math.min(even * 2 ** doublings, LARGEST_PART));
}
