import type { Reply } from '../../net/client.ts';
import { readChecksum } from '../checksum.ts';
import { contentTypeOf } from '../content-type.ts';
import type { Content, Multipart } from '../driver.ts';
import { isRefusal, StoreError } from '../store-error.ts';
import type { WriteOptions } from '../store.ts';
import type { Headers } from '../wire.ts';
import { givenHeaders, tagsText, versionOf } from '../wire.ts';
import type { Call, Session } from './calls.ts';
import { act, ask, Extension } from './calls.ts';

/** What S3 and OSS differ in. They share the protocol. */
export interface Bucket extends Session {
  name: string;
  describe: (key: string) => string;
  /** What the names of the protocol's own headers start with. */
  vendor: 'x-amz' | 'x-oss';
  /** Runs before an object is written, and gives further headers for that. */
  prepare: () => Promise<Headers>;
  /** Headers for each request that carries the object's bytes. */
  accessHeaders: (key: string) => Headers;
  limits: Omit<Multipart, 'begin' | 'extend'>;
  /** Up to this size Argo's executor needs no permission to upload in parts, so a refusal is no failure. */
  partsOptionalUpTo: number;
  canReplace: () => Promise<boolean>;
  crc: CrcSupport;
}

/** Which of S3's newer checksum headers a store takes. They are several times cheaper than MD5. */
export interface CrcSupport {
  onRead: Extension;
  onBytes: Extension;
  onBegin: Extension;
  /** The store has named the CRC in an answer, so it doesn't just ignore the header. */
  isVerified: boolean;
}

export const CRC_HEADER = 'x-amz-checksum-crc32';
/** A store that refuses a larger body may close the connection before its answer is read. */
const SOCKET_BYTES = 64 * 1024;

export function crcSupport(isTaken?: false): CrcSupport {
  const [onRead, onBytes, onBegin] = [
    new Extension(isTaken),
    new Extension(isTaken),
    new Extension(isTaken),
  ];
  return { onRead, onBytes, onBegin, isVerified: false };
}

/** Sends an object or a part, with a checksum that the store verifies. R2 refuses an MD5 beside a CRC. */
export async function sendBytes(bucket: Bucket, call: Call & { content: Content }): Promise<Reply> {
  const { crc } = bucket;
  const { content } = call;
  let isUnconfirmed = false;
  const reply = await crc.onBytes.use(async (isOn) => {
    if (!isOn) return act(bucket, call);
    const sum = (await content.digest('crc32')).toString('base64');
    const mayBeRefused = !crc.onBytes.isTaken && content.size > SOCKET_BYTES;
    const headers = {
      ...call.headers,
      [CRC_HEADER]: sum,
      ...(mayBeRefused && { expect: '100-continue' }),
    };
    const answer = await act(bucket, {
      ...call,
      headers,
      guard: crc.isVerified ? 'none' : 'sha256',
    });
    crc.isVerified ||= answer.header(CRC_HEADER) === sum;
    isUnconfirmed = !crc.isVerified;
    return answer;
  });
  if (!isUnconfirmed) return reply;
  // The store ignores the CRC, and some ignore the signed SHA-256 too. An MD5 settles any doubt.
  crc.onBytes.isTaken = false;
  const [tag] = readChecksum('md5', versionOf(reply) ?? '', 'hex');
  if (!tag || tag.value.equals(await content.digest('md5'))) return reply;
  return act(bucket, call).catch((error: unknown) => {
    // Such as where an object may be written only once.
    if (!isRefusal(error)) throw error;
    return reply;
  });
}

/** For the request that makes an object. */
export async function newHeaders(
  bucket: Bucket,
  key: string,
  options: WriteOptions,
): Promise<Headers> {
  if (key === '') throw new Error('the key is empty');
  const chosen = givenHeaders({
    'content-type': options.contentType ?? contentTypeOf(key),
    [`${bucket.vendor}-storage-class`]: options.storageClass,
    [`${bucket.vendor}-meta-argoexec`]: options.owner,
    [`${bucket.vendor}-tagging`]: tagsText(options.tags),
  });
  return { ...chosen, ...(await bucket.prepare()), ...bucket.accessHeaders(key) };
}

/** Says whether it made the bucket. `describe` gives the request's body and headers. */
export async function createIfMissing(
  session: Session,
  describe: () => Pick<Call, 'headers' | 'content'>,
): Promise<boolean> {
  try {
    // Spares a user who may write but not create, and finds the region.
    await ask(session, { method: 'GET', key: '', query: { 'list-type': '2', 'max-keys': '1' } });
    return false;
  } catch (error) {
    if (!(error instanceof StoreError) || error.isTransient) throw error;
  }
  try {
    await ask(session, { method: 'PUT', key: '', ...describe() });
    return true;
  } catch (error) {
    if (error instanceof StoreError && error.code.startsWith('BucketAlready')) return false;
    throw error;
  }
}
