import type { Reply } from '../net/client.ts';
import { contentTypeOf } from './content-type.ts';
import type { Content, Driver, Page, Upload } from './driver.ts';
import { garbled, StoreError, unlessMissing, xmlRefusal } from './store-error.ts';
import type { StoredObject } from './store.ts';
import type { Headers } from './wire.ts';
import { downloadOf, lengthOf, rangeHeader, textContent } from './wire.ts';
import { element, hasElement, textElement, xmlElements, xmlText } from './xml.ts';

// The protocol that S3 and OSS share. They differ in addresses, signatures and settings.

export interface Call {
  method: string;
  /** Empty for the bucket itself. */
  key: string;
  query?: Record<string, string>;
  headers?: Headers;
  content?: Content;
  isCleanUp?: boolean;
}

export interface Bucket {
  describe: (key: string) => string;
  /** Signs and sends. Throws on a refusal. */
  call: (call: Call) => Promise<Reply>;
  /** Runs before an object is written, and gives further headers for that. */
  prepare: (key: string) => Promise<Headers>;
  /** Headers for each request that carries the object's bytes. */
  accessHeaders: (key: string) => Headers;
  partSize: number;
  parallelism: number;
}

const MAX_PARTS = 10_000;

export function bucketDriver(bucket: Bucket): Driver {
  const { describe, call, accessHeaders, partSize, parallelism } = bucket;
  return {
    describe,
    hasRanges: true,
    stat: (key) => stat(bucket, key),
    get: async (key, start, end) => {
      const headers = { ...accessHeaders(key), ...rangeHeader(start, end) };
      return downloadOf(await call({ method: 'GET', key, headers }));
    },
    put: async (key, content) => {
      await ask(bucket, { method: 'PUT', key, headers: await newHeaders(bucket, key), content });
    },
    multipart: { partSize, parallelism, maxParts: MAX_PARTS, begin: (key) => begin(bucket, key) },
    listPage: (prefix, token) => listPage(bucket, prefix, token),
    remove: async (key) => void (await unlessMissing(ask(bucket, { method: 'DELETE', key }))),
  };
}

/** A call whose answer is text. */
export async function ask(bucket: Pick<Bucket, 'call'>, call: Call): Promise<string> {
  const reply = await bucket.call(call);
  const body = await reply.text();
  // A slow call gets its 200 at once, and may fail after that.
  if (hasElement(body, 'Error')) throw xmlRefusal(reply, body);
  return body;
}

/** Says whether it made the bucket. `describe` gives the request's body and headers. */
export async function createIfMissing(
  bucket: Pick<Bucket, 'call'>,
  describe: () => Pick<Call, 'headers' | 'content'>,
): Promise<boolean> {
  try {
    // Spares a user who may write but not create, and finds the region.
    await ask(bucket, { method: 'GET', key: '', query: { 'list-type': '2', 'max-keys': '1' } });
    return false;
  } catch (error) {
    if (!(error instanceof StoreError) || error.isTransient) throw error;
  }
  try {
    await ask(bucket, { method: 'PUT', key: '', ...describe() });
    return true;
  } catch (error) {
    if (error instanceof StoreError && error.code.startsWith('BucketAlready')) return false;
    throw error;
  }
}

/** Runs `work` once for all callers, and again only if it failed. */
export function once<T>(work: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () =>
    (result ??= work().catch((error: unknown) => {
      result = undefined;
      throw error;
    }));
}

async function stat(bucket: Bucket, key: string): Promise<StoredObject | undefined> {
  if (key === '') return undefined;
  const headers = bucket.accessHeaders(key);
  const head = bucket.call({ method: 'HEAD', key, headers }).catch((error: unknown) => {
    // The answer to HEAD has no body to name a cause.
    if (!(error instanceof StoreError) || ![301, 400, 403].includes(error.status)) throw error;
    return bucket.call({ method: 'GET', key, headers });
  });
  const reply = await unlessMissing(head);
  reply?.discard();
  return reply && { key, size: lengthOf(reply) };
}

async function newHeaders(bucket: Bucket, key: string): Promise<Headers> {
  if (key === '') throw new Error('the key is empty');
  const prepared = await bucket.prepare(key);
  return { 'content-type': contentTypeOf(key), ...prepared, ...bucket.accessHeaders(key) };
}

async function begin(bucket: Bucket, key: string): Promise<Upload> {
  const headers = await newHeaders(bucket, key);
  const content = textContent('');
  const begun = await ask(bucket, {
    method: 'POST',
    key,
    query: { uploads: '' },
    headers,
    content,
  });
  const uploadId = xmlText(begun, 'UploadId');
  if (uploadId === '') throw garbled('the answer names no upload');
  const query = { uploadId };
  const tags: string[] = [];
  let attempts = 0;
  return {
    putPart: async (content, { number }) => {
      const reply = await bucket.call({
        method: 'PUT',
        key,
        query: { partNumber: String(number), uploadId },
        headers: bucket.accessHeaders(key),
        content,
      });
      await reply.text();
      tags[number - 1] = reply.header('etag');
    },
    complete: async (size) => {
      const parts = tags.map((tag, index) =>
        element('Part', textElement('PartNumber', index + 1), textElement('ETag', tag)),
      );
      const content = textContent(element('CompleteMultipartUpload', parts.join('')));
      const headers = { 'content-type': 'application/xml', ...bucket.accessHeaders(key) };
      try {
        attempts++;
        const body = await ask(bucket, { method: 'POST', key, query, headers, content });
        if (!hasElement(body, 'CompleteMultipartUploadResult')) throw garbled('it has no result');
      } catch (error) {
        // An earlier attempt may have succeeded, with only its answer lost.
        const isGone = error instanceof StoreError && error.code === 'NoSuchUpload';
        if (!isGone || attempts === 1 || (await stat(bucket, key))?.size !== size) throw error;
      }
    },
    abort: async () => {
      await unlessMissing(ask(bucket, { method: 'DELETE', key, query, isCleanUp: true }));
    },
  };
}

async function listPage(bucket: Bucket, prefix: string, token: string): Promise<Page> {
  const query = {
    ...(token && { 'continuation-token': token }),
    'encoding-type': 'url',
    'list-type': '2',
    ...(prefix && { prefix }),
  };
  const body = await ask(bucket, { method: 'GET', key: '', query });
  if (!body.includes('</ListBucketResult>')) throw garbled('the answer is no listing');
  const isEscaped = xmlText(body, 'EncodingType') === 'url';
  const objects = xmlElements(body, 'Contents').map((entry) => {
    const key = xmlText(entry, 'Key');
    const size = Number(xmlText(entry, 'Size'));
    return { key: isEscaped ? decodeURIComponent(key.replaceAll('+', ' ')) : key, size };
  });
  const isCut = xmlText(body, 'IsTruncated') === 'true';
  const next = isCut ? xmlText(body, 'NextContinuationToken') : '';
  if (isCut && next === '') throw new Error('the store cut a listing short and gave no way on');
  return { objects, next };
}
