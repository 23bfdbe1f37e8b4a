import { TaskGroup } from '../../base/task-group.ts';
import type { Reply } from '../../net/client.ts';
import type { Download } from '../driver.ts';
import { headerChecksums, PART_SIZE_HEADER } from '../header-checksums.ts';
import { isRefusal, rejectPage, unlessMissing } from '../store-error.ts';
import type { StoredObject } from '../store.ts';
import { downloadOf, lengthOf, modifiedOf, rangeHeader, versionOf } from '../wire.ts';
import type { Bucket } from './bucket.ts';

const WITH_CHECKSUM = { 'x-amz-checksum-mode': 'ENABLED' };
const HEADS_AT_ONCE = 8;

export async function stat(bucket: Bucket, key: string): Promise<StoredObject | undefined> {
  const reply = await head(bucket, key);
  if (!reply) return undefined;
  const object = {
    key,
    size: lengthOf(reply),
    version: versionOf(reply),
    modifiedMs: modifiedOf(reply),
    owner: reply.header(`${bucket.vendor}-meta-argoexec`) || undefined,
  };
  const all = headerChecksums(reply, true);
  const count = all.find(({ partCount }) => partCount)?.partCount;
  if (!count) return { ...object, checksums: all };
  const noted = Number(reply.header(PART_SIZE_HEADER));
  const isNoted = Math.ceil((object.size ?? 0) / noted) === count;
  const plain = all.filter(({ partCount }) => !partCount);
  const partSizes =
    (plain.length > 0 ? undefined : await findPartSizes(bucket, object, count)) ??
    (isNoted ? Array<number>(count).fill(noted) : undefined);
  const ofParts = all.flatMap((each) =>
    partSizes && each.partCount === count ? [{ ...each, partSizes }] : [],
  );
  return { ...object, checksums: [...plain, ...ofParts] };
}

export async function head(bucket: Bucket, key: string): Promise<Reply | undefined> {
  const found = bucket.crc.onRead.use((isOn) => {
    const headers = { ...bucket.accessHeaders(key), ...(isOn && WITH_CHECKSUM) };
    return bucket.call({ method: 'HEAD', key, headers }).catch((error: unknown) => {
      // The answer to HEAD has no body to name a cause.
      if (!isRefusal(error) || ![301, 400, 403].includes(error.status)) throw error;
      return bucket.call({ method: 'GET', key, headers });
    });
  });
  const reply = await unlessMissing(found);
  reply?.discard();
  return reply && rejectPage(reply);
}

export async function get(
  bucket: Bucket,
  key: string,
  start: number,
  end: number | undefined,
): Promise<Download> {
  const range = rangeHeader(start, end);
  const send = (isOn: boolean): Promise<Reply> =>
    bucket.call({
      method: 'GET',
      key,
      headers: { ...bucket.accessHeaders(key), ...range, ...(isOn && WITH_CHECKSUM) },
    });
  const reply = rejectPage(await (range.range ? send(false) : bucket.crc.onRead.use(send)));
  // An object of several parts is large, so `stat` has been asked.
  const checksums = headerChecksums(reply, true).filter(({ partCount = 1 }) => partCount === 1);
  return { ...downloadOf(reply, versionOf(reply)), checksums };
}

/** Undefined if the store doesn't tell. */
async function findPartSizes(
  bucket: Bucket,
  object: StoredObject,
  count: number,
): Promise<number[] | undefined> {
  const { key, size } = object;
  if (size === undefined || count === 1) return size === undefined ? undefined : [size];
  const sizeOfPart = async (number: number): Promise<number> => {
    const call = {
      method: 'HEAD',
      key,
      query: { partNumber: String(number) },
      headers: bucket.accessHeaders(key),
    };
    const reply = rejectPage(await bucket.call(call));
    reply.discard();
    return reply.header('x-amz-mp-parts-count') === String(count) ? (lengthOf(reply) ?? NaN) : NaN;
  };
  try {
    const [first, last] = await Promise.all([sizeOfPart(1), sizeOfPart(count)]);
    // SeaweedFS answers for the whole object.
    if (Number.isNaN(first + last) || first === size) return undefined;
    const sizes = Array<number>(count).fill(first).with(-1, last);
    const isWhole = (): boolean => sizes.reduce((sum, each) => sum + each) === size;
    if (isWhole()) return sizes;
    await using heads = new TaskGroup(HEADS_AT_ONCE);
    for (let index = 1; index < count - 1; index++) {
      await heads.start(async () => void (sizes[index] = await sizeOfPart(index + 1)));
    }
    await heads.finish();
    return isWhole() ? sizes : undefined;
  } catch (error) {
    if (isRefusal(error)) return undefined;
    throw error;
  }
}
