import { randomUUID } from 'node:crypto';
import { messageOf } from '../../base/errors.ts';
import { field, textOf } from '../../base/json.ts';
import type { Reply } from '../../net/client.ts';
import { isTransient } from '../../net/transient.ts';
import { contentTypeOf } from '../content-type.ts';
import type { PieceSum } from '../crc.ts';
import { joinCrcs } from '../crc.ts';
import type { Content, Upload } from '../driver.ts';
import { garbled, isRefusal, StoreError } from '../store-error.ts';
import type { StoredObject, WriteOptions } from '../store.ts';
import { queryString, readJson, textContent } from '../wire.ts';
import type { GcsSession } from './session.ts';
import { RESUME_INCOMPLETE } from './session.ts';

const CANCELLED = 499;
const JSON_TYPE = 'application/json; charset=UTF-8';

/** One request for the name, the checksum and the bytes. */
export async function put(
  session: GcsSession,
  key: string,
  content: Content,
  options: WriteOptions,
): Promise<void> {
  const boundary = randomUUID();
  const crc32c = (await content.digest('crc32c')).toString('base64');
  const fields = { ...fieldsOf(key, options), crc32c };
  const opening = (type: string): string => `--${boundary}\r\nContent-Type: ${type}\r\n\r\n`;
  const head = Buffer.from(
    `${opening(JSON_TYPE)}${JSON.stringify(fields)}\r\n${opening(fields.contentType)}`,
  );
  const tail = Buffer.from(`\r\n--${boundary}--\r\n`);
  function* chunks(): Generator<Buffer> {
    yield head;
    yield* content.chunks();
    yield tail;
  }
  const reply = await session.send({
    method: 'POST',
    path: uploadPath(session, 'multipart', key),
    headers: { 'content-type': `multipart/related; boundary=${boundary}` },
    payload: { size: head.length + content.size + tail.length, chunks },
  });
  await confirm(reply, crc32c);
}

/**
 * A resumable upload. The server skips bytes that it has, so a part can simply be sent again. It
 * checks no part by itself, but refuses the whole if the checksum in the last request differs.
 */
export async function begin(
  session: GcsSession,
  key: string,
  options: WriteOptions,
): Promise<Upload> {
  const { send } = session;
  const begun = await post(session, uploadPath(session, 'resumable', key), fieldsOf(key, options));
  await begun.text();
  const address = URL.parse(begun.header('location'));
  if (!address) throw garbled('the answer names no upload');
  const path = address.pathname + address.search;
  const sums: PieceSum[] = [];
  let isWhole = false;
  let damage: unknown;
  const sendRange = async (range: string, content: Content, end: number): Promise<void> => {
    // The part with the fault is no longer at hand, and the session is dead.
    if (damage) throw damage;
    const crc32c = range.endsWith('*') ? '' : joinCrcs('crc32c', sums).toString('base64');
    const headers = {
      'content-range': `bytes ${range}`,
      ...(crc32c && { 'x-goog-hash': `crc32c=${crc32c}` }),
    };
    try {
      const reply = await send({ method: 'PUT', path, headers, payload: content });
      if (reply.status !== RESUME_INCOMPLETE) {
        await confirm(reply, crc32c);
        isWhole = true;
        return;
      }
      await reply.text();
      const stored = Number(/-(\d+)$/.exec(reply.header('range'))?.[1] ?? -1) + 1;
      if (stored < end || crc32c)
        throw garbled(`the store kept ${stored} of ${end} bytes, and is not done`);
    } catch (error) {
      if (error instanceof StoreError && error.isDamage) damage = error;
      throw error;
    }
  };
  return {
    putPart: async (content, { number, offset, isShort }) => {
      sums[number - 1] = { value: await content.digest('crc32c'), size: content.size };
      const end = offset + content.size;
      await sendRange(`${offset}-${end - 1}/${isShort ? end : '*'}`, content, end);
    },
    complete: async (size) => {
      if (!isWhole) await sendRange(`*/${size}`, textContent(''), size);
    },
    abort: async () => {
      try {
        (
          await send({ method: 'DELETE', path, payload: textContent(''), isCleanUp: true })
        ).discard();
      } catch (error) {
        const isGone = error instanceof StoreError && [404, 410, CANCELLED].includes(error.status);
        if (!isGone) throw error;
      }
    },
  };
}

/** Stores the new bytes beside the object, and has the server join the two. */
export async function extend(
  session: GcsSession,
  { key, version = '0' }: StoredObject,
  options: WriteOptions,
  remove: (key: string) => Promise<void>,
): Promise<Upload> {
  const tailKey = `${key}.${randomUUID()}.part`;
  const tail = await begin(session, tailKey, {});
  let joining: Promise<unknown> | undefined;
  return {
    putPart: tail.putPart,
    complete: async (size) => {
      await tail.complete(size);
      // A request that arrives late finds another generation, and so can't add the bytes twice.
      const path = `${session.pathOf(key)}/compose?ifGenerationMatch=${version}`;
      const request = {
        sourceObjects: [{ name: key }, { name: tailKey }],
        destination: fieldsOf(key, options),
      };
      // After a lost answer nothing tells whether the bytes were added, so the caller writes them all.
      await (joining ??= post(session, path, request)
        .then(readJson)
        .catch((error: unknown) => {
          throw isTransient(error)
            ? new StoreError(412, '', `the join is in doubt: ${messageOf(error)}`)
            : error;
        }));
      await remove(tailKey);
    },
    abort: async () => {
      await tail.abort().catch((error: unknown) => {
        if (!isRefusal(error)) throw error;
      });
      await remove(tailKey);
    },
  };
}

/** Google has no tags on objects, so they become custom metadata. */
function fieldsOf(
  key: string,
  { contentType = contentTypeOf(key), storageClass, tags, owner }: WriteOptions,
): { contentType: string } & Record<string, unknown> {
  return {
    name: key,
    contentType,
    storageClass,
    metadata: owner ? { ...tags, argoexec: owner } : tags,
  };
}

function uploadPath({ root }: GcsSession, uploadType: string, name: string): string {
  return `/upload${root}/o${queryString({ uploadType, name })}`;
}

function post({ send }: GcsSession, path: string, body: object): Promise<Reply> {
  return send({
    method: 'POST',
    path,
    headers: { 'content-type': JSON_TYPE },
    payload: textContent(JSON.stringify(body)),
  });
}

/** The answer describes the new object. */
async function confirm(reply: Reply, crc32c: string): Promise<void> {
  const object = await readJson(reply);
  if (crc32c === '' || textOf(field(object, 'name')) === '')
    throw garbled('the answer names no object');
  const stored = textOf(field(object, 'crc32c')) || crc32c;
  if (stored !== crc32c)
    throw new StoreError(400, 'BadDigest', `the store's CRC32C is ${stored}, not ${crc32c}`);
}
