import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, scalarTextOf, textOf } from '../../base/json.ts';
import { readChecksum } from '../checksum.ts';
import type { Driver, Page } from '../driver.ts';
import { headerChecksums } from '../header-checksums.ts';
import type { GcsLocation } from '../location-types.ts';
import { garbled, rejectPage, unlessMissing } from '../store-error.ts';
import type { StoreContext, StoredObject } from '../store.ts';
import { processBudget } from '../transfer/budget.ts';
import {
  downloadOf,
  isGzipEncoding,
  MIB,
  queryString,
  rangeHeader,
  readJson,
  sizeOf,
  timeOf,
} from '../wire.ts';
import type { GcsSession } from './session.ts';
import { openSession } from './session.ts';
import { begin, extend, put } from './upload.ts';

const DELETE = 'storage.objects.delete';

/** Google Cloud Storage, by its JSON API. */
export function openGcs(location: GcsLocation, context: StoreContext): Driver {
  const session = openSession(location, context);
  const { send, pathOf } = session;
  const remove = async (key: string, query = ''): Promise<void> => {
    await (
      await unlessMissing(send({ method: 'DELETE', path: pathOf(key) + query }).then(rejectPage))
    )?.text();
  };
  return {
    describe: (key) => `gs://${location.bucket}/${key}`,
    hasRanges: true,
    cleansKeys: true,
    stat: (key) => stat(session, key),
    get: async (key, start, end) => {
      // Otherwise the server decodes an encoded object, and ignores the range.
      const headers = { 'accept-encoding': 'gzip', ...rangeHeader(start, end) };
      const reply = rejectPage(
        await send({ method: 'GET', path: `${pathOf(key)}?alt=media`, headers }),
      );
      const version = reply.header('x-goog-generation') || undefined;
      return { ...downloadOf(reply, version), checksums: headerChecksums(reply, false) };
    },
    put: (key, content, options) => put(session, key, content, options),
    canReplace: () => canReplace(session),
    multipart: {
      // Parts go one at a time, so they are as large as a small container allows.
      partSize: processBudget().ceiling < 8 * MIB ? 4 * MIB : 8 * MIB,
      maxParts: 2 ** 21,
      parallelism: 1,
      begin: (key, _size, options) => begin(session, key, options),
      extend: async (key, size, options) => {
        const old = await stat(session, key);
        // The new bytes pass through an object of their own, which has to be deleted.
        if (old?.size !== size || !(await canReplace(session).catch(() => true))) return undefined;
        return extend(session, old, options, remove);
      },
    },
    listPage: (prefix, token) => listPage(session, prefix, token),
    remove,
    // A generation that is deleted by its number doesn't become a noncurrent version.
    purge: async (key) => {
      const generation = (await stat(session, key).catch(() => undefined))?.version;
      await remove(key, generation && queryString({ generation }));
    },
  };
}

async function stat({ send, pathOf }: GcsSession, key: string): Promise<StoredObject | undefined> {
  const reply = await unlessMissing(send({ method: 'GET', path: pathOf(key) }));
  if (!reply) return undefined;
  const json = await readJson(reply);
  const checksums = [
    ...readChecksum('crc32c', textOf(field(json, 'crc32c')), 'base64'),
    ...readChecksum('md5', textOf(field(json, 'md5Hash')), 'base64'),
  ];
  return {
    ...readObject(json),
    version: scalarTextOf(field(json, 'generation')) || undefined,
    owner: textOf(field(field(json, 'metadata'), 'argoexec')) || undefined,
    checksums,
  };
}

async function listPage(
  { send, root }: GcsSession,
  prefix: string,
  pageToken: string,
): Promise<Page> {
  const query = {
    fields: 'kind,nextPageToken,items(name,size,contentEncoding,timeCreated)',
    ...(prefix && { prefix }),
    ...(pageToken && { pageToken }),
  };
  const page = await readJson(
    await send({ method: 'GET', path: `${root}/o${queryString(query)}` }),
  );
  const items = field(page, 'items');
  if (!isPresent(items) && !isPresent(field(page, 'kind')))
    throw garbled('the answer is no listing');
  return { objects: itemsOf(items).map(readObject), next: textOf(field(page, 'nextPageToken')) };
}

function readObject(json: Json): StoredObject {
  const key = textOf(field(json, 'name'));
  if (key === '') throw garbled('the answer names no object');
  // `updated` also moves with the metadata. Each write creates a new generation.
  const modifiedMs = timeOf(textOf(field(json, 'timeCreated')));
  if (isGzipEncoding(textOf(field(json, 'contentEncoding'))))
    return { key, size: undefined, isEncoded: true, modifiedMs };
  return { key, size: sizeOf(scalarTextOf(field(json, 'size'))), modifiedMs };
}

/** To replace an object is to delete it. Anybody may ask for their own permissions, but few for the bucket's rules. */
async function canReplace({ send, root }: GcsSession): Promise<boolean> {
  const read = async (path: string): Promise<Json> => readJson(await send({ method: 'GET', path }));
  const [granted, bucket] = await Promise.all([
    read(`${root}/iam/testPermissions?permissions=${DELETE}`),
    read(`${root}?fields=retentionPolicy,defaultEventBasedHold`).catch(() => undefined),
  ]);
  const isHeld =
    bucket &&
    (isPresent(field(bucket, 'retentionPolicy')) ||
      field(bucket, 'defaultEventBasedHold').value === true);
  return !isHeld && itemsOf(field(granted, 'permissions')).map(textOf).includes(DELETE);
}
