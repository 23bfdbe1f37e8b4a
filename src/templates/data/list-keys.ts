import { posix } from 'node:path';
import type { Json } from '../../base/json.ts';
import { field, isObject, isPresent, textOf } from '../../base/json.ts';
import type { Location } from '../../stores/location.ts';
import { resolveLocation } from '../../stores/location.ts';
import { openStore } from '../../stores/open-store.ts';
import type { Store, StoreContext } from '../../stores/store.ts';

/** The fields that hold the bucket and the key, in each type of store that can be listed whole. */
const BUCKETS = [
  { type: 's3', bucket: 'bucket', key: 'key' },
  { type: 'gcs', bucket: 'bucket', key: 'key' },
  { type: 'oss', bucket: 'bucket', key: 'key' },
  { type: 'azure', bucket: 'container', key: 'blob' },
] as const;

/** The whole keys under an artifact's key, by the rules that Argo has for each type of store. */
export async function listKeys(
  artifact: Json,
  archiveLocation: Json,
  context: StoreContext,
): Promise<string[]> {
  const location = locate(artifact, archiveLocation);
  const { type, key } = location;
  const store = await openStore(location, context);
  if (type === 's3') return listFolder(store, key);
  const keys = await keysWithPrefix(store, key);
  if (type !== 'gcs') return keys;
  const files = keys.filter(isFile);
  return files.includes(key) ? [key] : files;
}

/** Unlike an input artifact, a source may have no key, and keeps its own bucket when it borrows a connection. */
export function locate(artifact: Json, archiveLocation: Json): Location {
  const names = BUCKETS.find(({ type }) => isPresent(field(artifact, type)));
  if (names === undefined) throw new Error('only an s3, gcs, oss or azure location can be listed');
  const { type } = names;
  const own = field(artifact, type);
  const key = textOf(field(own, names.key));
  const archive = field(archiveLocation, type);
  const resolved = isPresent(archive) ? resolveLocation(artifact, archiveLocation) : undefined;
  if (!isObject(archive.value) || resolved?.json.value === own.value)
    return { type, key, json: own };
  const bucket = textOf(field(own, names.bucket)) || textOf(field(archive, names.bucket));
  return {
    type,
    key,
    json: { value: { ...archive.value, [names.bucket]: bucket }, at: archive.at },
  };
}

async function listFolder(store: Store, key: string): Promise<string[]> {
  const prefix = key && posix.normalize(`${key}/`);
  const keys = await keysWithPrefix(store, prefix);
  if (keys.length === 0 && (key === '' || (await store.stat(key)) === undefined)) {
    throw new Error(`no key found of name ${key}`);
  }
  return keys.filter(isFile);
}

async function keysWithPrefix(store: Store, prefix: string): Promise<string[]> {
  return Array.fromAsync(store.list(prefix), ({ key }) => key);
}

function isFile(key: string): boolean {
  return !key.endsWith('/');
}
