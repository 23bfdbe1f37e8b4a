import type { Driver } from './driver.ts';
import type { Location } from './location.ts';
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
  const store =
    stores.get(identity) ??
    openDriver(location, context).then((driver) => createStore(driver, context));
  stores.set(identity, store);
  return store;
}

/** Equal for locations that differ only in their keys. */
function storeIdentity(location: Location): string {
  // An OSS store sets this rule for the one key that it was opened for.
  const key = location.type === 'oss' && location.lifecycleRule ? location.key : '';
  const fields = { ...location, key, ignoredBucket: '' };
  return JSON.stringify(fields, (name, value) => (['at', 'json'].includes(name) ? '' : value));
}

async function openDriver(location: Location, context: StoreContext): Promise<Driver> {
  const { type, key, json } = location;
  switch (type) {
    case 's3':
      return (await import('./s3/s3.ts')).openS3(location, context);
    case 'gcs':
      return (await import('./gcs/gcs.ts')).openGcs(location, context);
    case 'azure':
      return (await import('./azure/azure.ts')).openAzure(json, context);
    case 'oss':
      return (await import('./oss/oss.ts')).openOss(location, key, context);
    case 'http':
      return (await import('./http/http.ts')).openHttp(location, context);
    case 'artifactory':
      return (await import('./http/http.ts')).openArtifactory(location, context);
    case 'raw':
      return (await import('./raw.ts')).openRaw(json);
    case 'hdfs':
      throw new Error(
        "Hadoop's native protocol is not supported: use WebHDFS, which is an http artifact " +
          'with a URL such as http://NAMENODE:9870/webhdfs/v1/PATH?op=OPEN (op=CREATE for an output)',
      );
    default:
      throw new Error(`a ${type} artifact has no objects to list, read, write or delete`);
  }
}
