import type { Driver } from './driver.ts';
import { refuseGuarding, warnOfUnknown } from './known-fields.ts';
import type { Location } from './location.ts';
import { settingsOf } from './settings.ts';
import type { Store, StoreContext } from './store.ts';
import { createStore } from './transfer/engine.ts';

const opened = new WeakMap<StoreContext, Map<string, Promise<Store>>>();

/**
 * The store that holds `location`. With one `context`, locations that differ only in their keys
 * share a store and its credentials. `git` and `plugin` are no stores.
 */
export function openStore(location: Location, context: StoreContext): Promise<Store> {
  const stores = opened.get(context) ?? new Map<string, Promise<Store>>();
  opened.set(context, stores);
  const identity = storeIdentity(location);
  const store = stores.get(identity) ?? create(location, context);
  stores.set(identity, store);
  warnOfUnknown(location.unknownFields, context.log);
  if (location.ignoredBucket && 'bucket' in location) {
    const fields = { key: location.key, named: location.ignoredBucket, used: location.bucket };
    context.log.warn("ignored an artifact's bucket, since it has no endpoint of its own", fields);
  }
  return store;
}

async function create(location: Location, given: StoreContext): Promise<Store> {
  refuseGuarding(location.unknownFields);
  const context = { ...given, settings: settingsOf(given) };
  return createStore(await openDriver(location, context), context);
}

/** Equal for locations that differ only in their keys. */
function storeIdentity(location: Location): string {
  // An OSS store sets this rule for the one key that it was opened for.
  const key = location.type === 'oss' && location.lifecycleRule ? location.key : '';
  const fields = { ...location, key, ignoredBucket: '' };
  return JSON.stringify(fields, (name, value) => (name === 'at' ? '' : value));
}

async function openDriver(location: Location, context: StoreContext): Promise<Driver> {
  switch (location.type) {
    case 's3':
      return (await import('./s3/s3.ts')).openS3(location, context);
    case 'gcs':
      return (await import('./gcs/gcs.ts')).openGcs(location, context);
    case 'azure':
      return (await import('./azure/azure.ts')).openAzure(location, context);
    case 'oss':
      return (await import('./oss/oss.ts')).openOss(location, context);
    case 'http':
      return (await import('./http/http.ts')).openHttp(location, context);
    case 'artifactory':
      return (await import('./http/http.ts')).openArtifactory(location, context);
    case 'raw':
      return (await import('./raw.ts')).openRaw(location);
    case 'hdfs':
      return (await import('./hdfs/hdfs.ts')).openHdfs(location, context);
    default:
      throw new Error(`a ${location.type} artifact has no objects to list, read, write or delete`);
  }
}
