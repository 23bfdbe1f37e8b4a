import { randomUUID } from 'node:crypto';
import type { Json } from '../../base/json.ts';
import { field, itemsOf, parseJson, scalarTextOf, textOf } from '../../base/json.ts';
import type { Reply, Request } from '../../net/client.ts';
import { contentTypeOf } from '../content-type.ts';
import { googleCredentials } from '../credentials/google.ts';
import type { Content, Driver, Upload } from '../driver.ts';
import type { GcsLocation, Selector } from '../location.ts';
import { escapeText } from '../location.ts';
import { garbled, isSuccess, refusal, StoreError, unlessMissing } from '../store-error.ts';
import type { StoreContext, StoredObject } from '../store.ts';
import { processBudget } from '../transfer/budget.ts';
import {
  createClient,
  downloadOf,
  isToDecode,
  MIB,
  parseUrl,
  queryString,
  rangeHeader,
  readBucketName,
  readJson,
  textContent,
} from '../wire.ts';

type Send = (request: Request) => Promise<Reply>;

const RESUME_INCOMPLETE = 308;
const CANCELLED = 499;
const JSON_TYPE = 'application/json; charset=UTF-8';

/** Google Cloud Storage, by its JSON API. */
export function openGcs(
  { json, serviceAccountKeySecret }: GcsLocation,
  context: StoreContext,
): Driver {
  const bucket = readBucketName(field(json, 'bucket'));
  const emulator = context.env('STORAGE_EMULATOR_HOST');
  const url = emulator
    ? parseUrl('STORAGE_EMULATOR_HOST', emulator, 'http')
    : new URL('https://storage.googleapis.com');
  const send = authorizedSender(serviceAccountKeySecret, context);
  const objects = `/storage/v1/b/${bucket}/o`;
  const pathOf = (key: string): string => `${objects}/${escapeText(key)}`;
  const uploads = (uploadType: string, name: string): string =>
    `/upload${objects}${queryString({ uploadType, name })}`;
  return {
    describe: (key) => `gs://${bucket}/${key}`,
    hasRanges: true,
    stat: async (key) => {
      const reply = key && (await unlessMissing(send({ method: 'GET', url, path: pathOf(key) })));
      return reply ? readObject(await readJson(reply)) : undefined;
    },
    get: async (key, start, end) => {
      // Otherwise the server decodes an encoded object, and ignores the range.
      const headers = { 'accept-encoding': 'gzip', ...rangeHeader(start, end) };
      const reply = await send({ method: 'GET', url, path: `${pathOf(key)}?alt=media`, headers });
      return downloadOf(
        reply,
        reply.header('x-goog-generation') || reply.header('x-goog-hash') || undefined,
      );
    },
    put: async (key, content) => {
      const path = uploads('multipart', key);
      await (await send({ method: 'POST', url, path, ...withMetadata(key, content) })).text();
    },
    multipart: {
      // Parts go one at a time, so they are as large as a small container allows.
      partSize: processBudget().ceiling < 8 * MIB ? 4 * MIB : 8 * MIB,
      maxParts: 2 ** 21,
      parallelism: 1,
      begin: (key) => begin(send, { method: 'POST', url, path: uploads('resumable', key) }, key),
    },
    listPage: async (prefix, pageToken) => {
      const query = {
        fields: 'nextPageToken,items(name,size,contentEncoding)',
        ...(prefix && { prefix }),
        ...(pageToken && { pageToken }),
      };
      const page = await readJson(
        await send({ method: 'GET', url, path: objects + queryString(query) }),
      );
      const next = textOf(field(page, 'nextPageToken'));
      return { objects: itemsOf(field(page, 'items')).map(readObject), next };
    },
    remove: async (key) => {
      await (await unlessMissing(send({ method: 'DELETE', url, path: pathOf(key) })))?.text();
    },
  };
}

function authorizedSender(selector: Selector, context: StoreContext): Send {
  const client = createClient(context);
  const credentials = googleCredentials(selector, context);
  return (request) =>
    credentials.use(async (granted) => {
      const headers = { ...request.headers, ...granted };
      const reply = await client.send({ ...request, headers });
      if (isSuccess(reply) || reply.status === RESUME_INCOMPLETE) return reply;
      const message = messageIn(await reply.text());
      throw refusal(reply, /bucket does not exist/.test(message) ? 'NoSuchBucket' : '', message);
    });
}

function messageIn(body: string): string {
  try {
    return textOf(field(field(parseJson('the answer', body), 'error'), 'message'));
  } catch {
    // A download's refusal is plain text.
    return body.startsWith('<') ? '' : body;
  }
}

function readObject(json: Json): StoredObject {
  const key = textOf(field(json, 'name'));
  if (isToDecode(key, textOf(field(json, 'contentEncoding')))) {
    return { key, size: undefined, isEncoded: true };
  }
  return { key, size: Number(scalarTextOf(field(json, 'size'))) };
}

/** One request for the name, the checksum and the bytes. */
function withMetadata(key: string, content: Content): Pick<Request, 'headers' | 'payload'> {
  const boundary = randomUUID();
  const contentType = contentTypeOf(key);
  const metadata = JSON.stringify({ name: key, contentType, md5Hash: content.md5 });
  const opening = (type: string): string => `--${boundary}\r\nContent-Type: ${type}\r\n\r\n`;
  const head = Buffer.from(`${opening(JSON_TYPE)}${metadata}\r\n${opening(contentType)}`);
  const tail = Buffer.from(`\r\n--${boundary}--\r\n`);
  function* chunks(): Generator<Buffer> {
    yield head;
    yield* content.chunks();
    yield tail;
  }
  return {
    headers: { 'content-type': `multipart/related; boundary=${boundary}` },
    payload: { size: head.length + content.size + tail.length, chunks },
  };
}

/** A resumable upload. The server skips bytes that it has, so a part can simply be sent again. */
async function begin(send: Send, opening: Request, key: string): Promise<Upload> {
  const payload = textContent(JSON.stringify({ name: key, contentType: contentTypeOf(key) }));
  const begun = await send({ ...opening, headers: { 'content-type': JSON_TYPE }, payload });
  await begun.text();
  const session = URL.parse(begun.header('location'));
  if (!session) throw garbled('the answer names no upload');
  const request = { url: opening.url, path: session.pathname + session.search };
  let isWhole = false;
  const put = async (range: string, content: Content, end: number): Promise<void> => {
    const headers = { 'content-range': `bytes ${range}` };
    const reply = await send({ ...request, method: 'PUT', headers, payload: content });
    await reply.text();
    isWhole = reply.status !== RESUME_INCOMPLETE;
    const stored = Number(/-(\d+)$/.exec(reply.header('range'))?.[1] ?? -1) + 1;
    if (!isWhole && stored < end) throw garbled(`the store kept ${stored} of ${end} bytes`);
  };
  return {
    putPart: (content, { offset, isShort }) => {
      const end = offset + content.size;
      return put(`${offset}-${end - 1}/${isShort ? end : '*'}`, content, end);
    },
    complete: async (size) => {
      if (!isWhole) await put(`*/${size}`, textContent(''), size);
      if (!isWhole) throw garbled('the store did not finish the upload');
    },
    abort: async () => {
      try {
        const nothing = textContent('');
        (await send({ ...request, method: 'DELETE', payload: nothing, isCleanUp: true })).discard();
      } catch (error) {
        const isGone = error instanceof StoreError && [404, 410, CANCELLED].includes(error.status);
        if (!isGone) throw error;
      }
    },
  };
}
