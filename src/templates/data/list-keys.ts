import { posix } from 'node:path';
import type { Json } from '../../base/json.ts';
import type { Location } from '../../stores/location.ts';
import { isFull } from '../../stores/location.ts';
import { openStore } from '../../stores/open-store.ts';
import { readLocation } from '../../stores/read-location.ts';
import type { Store, StoreContext } from '../../stores/store.ts';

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
  const own = readLocation(artifact);
  if (own === undefined || !('bucket' in own)) {
    throw new Error('only an s3, gcs, oss or azure location can be listed');
  }
  const archive = readLocation(archiveLocation);
  if (isFull(own) || archive?.type !== own.type) return own;
  return { ...archive, key: own.key, bucket: own.bucket || archive.bucket };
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
