import { createHash } from 'node:crypto';
import type { Reply } from '../../net/client.ts';
import type { Checksum } from '../checksum.ts';
import type { CrcName } from '../crc.ts';
import { isCrc, joinCrcs } from '../crc.ts';
import type { Upload } from '../driver.ts';
import { headerChecksums, PART_SIZE_HEADER } from '../header-checksums.ts';
import { escapePath } from '../keys.ts';
import { garbled, isRefusal, StoreError, unlessMissing } from '../store-error.ts';
import type { WriteOptions } from '../store.ts';
import type { Headers } from '../wire.ts';
import { lengthOf, MIB, textContent, versionOf } from '../wire.ts';
import { element, textElement, xmlText } from '../xml.ts';
import type { Bucket } from './bucket.ts';
import { CRC_HEADER, newHeaders, sendBytes } from './bucket.ts';
import type { Call } from './calls.ts';
import { act, ask, readAnswer } from './calls.ts';
import { head } from './read.ts';

/** The store then keeps one CRC of the whole object, which ranges in any order can be checked by. */
const WHOLE_CRC = { 'x-amz-checksum-algorithm': 'CRC32', 'x-amz-checksum-type': 'FULL_OBJECT' };
const COMPLETED = 'CompleteMultipartUploadResult';
const SMALLEST_PART = 5 * MIB;
const LARGEST_COPY = 1024 * MIB;

/** What the store said of a part. */
interface Receipt {
  tag: string;
  size: number;
  crc: string;
  checksums: Checksum[];
}

export async function begin(
  bucket: Bucket,
  key: string,
  size: number,
  options: WriteOptions,
  partSize: number,
): Promise<Upload | undefined> {
  const headers = await newHeaders(bucket, key, options);
  if (bucket.vendor === 'x-amz') headers[PART_SIZE_HEADER] = String(partSize);
  try {
    return await bucket.crc.onBegin.use(async (hasCrc) =>
      uploadOf(
        bucket,
        key,
        await open(bucket, key, { ...headers, ...(hasCrc && WHOLE_CRC) }),
        hasCrc,
        [],
      ),
    );
  } catch (error) {
    if (isRefusal(error) && error.status !== 404 && size < bucket.partsOptionalUpTo)
      return undefined;
    throw error;
  }
}

/** The store copies the object's bytes into the first parts. */
export async function extend(
  bucket: Bucket,
  key: string,
  size: number,
  options: WriteOptions,
): Promise<Upload | undefined> {
  // A copy under a customer's key would need headers of its own.
  if (size < SMALLEST_PART || Object.keys(bucket.accessHeaders(key)).length > 0) return undefined;
  const old = await head(bucket, key);
  if (!old || lengthOf(old) !== size) return undefined;
  const uploadId = await open(bucket, key, await newHeaders(bucket, key, options));
  const receipts: Receipt[] = [];
  const step = Math.ceil(size / Math.ceil(size / LARGEST_COPY));
  const source = `${bucket.vendor}-copy-source`;
  try {
    for (let start = 0; start < size; start += step) {
      const end = Math.min(start + step, size);
      const headers = {
        [source]: escapePath(`/${bucket.name}/${key}`),
        [`${source}-range`]: `bytes=${start}-${end - 1}`,
        [`${source}-if-match`]: old.header('etag'),
      };
      const query = { partNumber: String(receipts.length + 1), uploadId };
      // Ceph would compare the empty body's MD5 with the copied bytes.
      const empty = { content: textContent(''), guard: 'none' } as const;
      const copied = await ask(bucket, { method: 'PUT', key, query, headers, ...empty });
      const tag = xmlText(copied, 'ETag');
      if (tag === '') throw garbled('the answer names no part');
      // SeaweedFS gives a copy the tag of its source's pieces, and the whole would have no checksum.
      if (tag.includes('-'))
        throw new StoreError(501, 'NotImplemented', 'a copied part has no MD5');
      receipts.push({ tag, size: end - start, crc: '', checksums: [] });
    }
  } catch (error) {
    await abort(bucket, key, uploadId).catch(() => {});
    throw error;
  }
  return uploadOf(bucket, key, uploadId, false, receipts);
}

async function open(bucket: Bucket, key: string, headers: Headers): Promise<string> {
  const reply = await bucket.call({
    method: 'POST',
    key,
    query: { uploads: '' },
    headers,
    content: textContent(''),
  });
  const uploadId = xmlText(await readAnswer(reply), 'UploadId');
  if (uploadId === '') throw garbled('the answer names no upload');
  if (reply.header('x-amz-checksum-algorithm') === 'CRC32') {
    bucket.crc.isVerified = bucket.crc.onBytes.isTaken = true;
  }
  return uploadId;
}

function uploadOf(
  bucket: Bucket,
  key: string,
  uploadId: string,
  hasCrc: boolean,
  receipts: Receipt[],
): Upload {
  const copied = receipts.length;
  const access = bucket.accessHeaders(key);
  let attempts = 0;
  return {
    putPart: async (content, { number }) => {
      const query = { partNumber: String(copied + number), uploadId };
      const call = { method: 'PUT', key, query, headers: access, content };
      const reply = await (hasCrc ? sendBytes(bucket, call) : act(bucket, call));
      const [tag, crc] = [reply.header('etag'), hasCrc ? reply.header(CRC_HEADER) : ''];
      const sent: Checksum[] = hasCrc
        ? [{ algorithm: 'crc32', value: await content.digest('crc32') }]
        : [];
      receipts[copied + number - 1] = {
        tag,
        size: content.size,
        crc,
        checksums: [...sent, ...headerChecksums(reply, false)],
      };
    },
    complete: async () => {
      const parts = receipts.map(({ tag, crc }, index) =>
        element(
          'Part',
          textElement('PartNumber', index + 1),
          textElement('ETag', tag),
          crc && textElement('ChecksumCRC32', crc),
        ),
      );
      const content = textContent(element('CompleteMultipartUpload', parts.join('')));
      const headers = { 'content-type': 'application/xml', ...access };
      const call: Call = { method: 'POST', key, query: { uploadId }, headers, content };
      try {
        attempts++;
        if (!hasCrc || !(await completeByCrc(bucket, call, receipts)))
          await ask(bucket, call, COMPLETED);
      } catch (error) {
        // An earlier attempt may have succeeded, with only its answer lost.
        if (attempts === 1 || !isRefusal(error)) throw error;
        const found = await head(bucket, key);
        if (!found || !isMadeOf(found, receipts)) throw error;
      }
    },
    abort: () => abort(bucket, key, uploadId),
  };
}

/** Has the store check the whole object's CRC. False if it refuses: the parts were checked all the same. */
async function completeByCrc(bucket: Bucket, call: Call, receipts: Receipt[]): Promise<boolean> {
  const headers = {
    ...call.headers,
    'x-amz-checksum-type': 'FULL_OBJECT',
    [CRC_HEADER]: joined('crc32', receipts)?.toString('base64') ?? '',
  };
  try {
    await ask(bucket, { ...call, headers, guard: 'sha256' }, COMPLETED);
    return true;
  } catch (error) {
    if (
      error instanceof StoreError &&
      (error.isDamage || (isRefusal(error) && error.status !== 404))
    )
      return false;
    throw error;
  }
}

async function abort(bucket: Bucket, key: string, uploadId: string): Promise<void> {
  await unlessMissing(act(bucket, { method: 'DELETE', key, query: { uploadId }, isCleanUp: true }));
}

/** Only a checksum tells these parts from an older object of the same size. */
function isMadeOf(object: Reply, receipts: Receipt[]): boolean {
  const tags = receipts.map(({ tag }) => Buffer.from(tag.replaceAll('"', ''), 'hex'));
  const tag = `${createHash('md5').update(Buffer.concat(tags)).digest('hex')}-${tags.length}`;
  if (tags.every(({ length }) => length === 16) && versionOf(object) === tag) return true;
  return headerChecksums(object, true).some(
    ({ algorithm, value }) => isCrc(algorithm) && joined(algorithm, receipts)?.equals(value),
  );
}

/** Undefined unless each part has a CRC of this kind. */
function joined(algorithm: CrcName, receipts: Receipt[]): Buffer | undefined {
  const pieces = receipts.flatMap(({ size, checksums }) => {
    const own = checksums.find((each) => each.algorithm === algorithm);
    return own ? [{ size, value: own.value }] : [];
  });
  return pieces.length === receipts.length ? joinCrcs(algorithm, pieces) : undefined;
}
