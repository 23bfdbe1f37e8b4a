import { closeSync, openSync } from 'node:fs';
import { join, posix } from 'node:path';
import { NewTree } from '../../archive/unpack.ts';
import { messageOf, quote, reasonOf } from '../../base/errors.ts';
import { TaskGroup } from '../../base/task-group.ts';
import type { Store, StoreContext, StoredObject } from '../../stores/store.ts';
import type { Meter } from '../meter.ts';
import type { ArtifactSpec } from '../spec.ts';
import { fetchFile } from './from-file.ts';
import type { Fetch, Origin } from './origin.ts';

/** Hadoop's older connectors mark a folder with an empty object of this ending. */
const HADOOP_MARKER = '_$folder$';

/** One object, or else all objects under the key as a folder. */
export function storeOrigin(
  store: Store,
  key: string,
  spec: ArtifactSpec,
  context: StoreContext,
): Origin {
  const prefix = key === '' || key.endsWith('/') ? key : `${key}/`;

  async function find(meter: Meter): Promise<Fetch | undefined> {
    const object = store.hasFolders && key === prefix ? undefined : await store.stat(key);
    // An empty object may be a folder's marker.
    if (store.hasFolders && (object === undefined || object.size === 0)) {
      const listing = await listIfAny(store, prefix).catch((error: unknown) => {
        if (object === undefined) throw error;
        const fields = { location: store.describe(key), error: messageOf(error) };
        context.log.warn('took an empty object for a file, since the listing failed', fields);
      });
      if (listing) return (scratch) => fetchFolder(store, prefix, listing, scratch, meter, context);
    }
    if (object === undefined) return undefined;
    meter.total = object.size;
    const file = {
      name: key,
      size: object.size,
      read: () => meter.counting(store.read(object)),
      async save(path: string): Promise<void> {
        await download(store, object, openSync(path, 'wx'), meter);
      },
    };
    return (scratch, access) => fetchFile(file, spec, scratch, access, context.signal);
  }

  return { description: store.describe(key), find };
}

async function listIfAny(
  store: Store,
  prefix: string,
): Promise<AsyncIterable<StoredObject> | undefined> {
  const objects = store.list(prefix)[Symbol.asyncIterator]();
  const first = await objects.next();
  if (first.done) return undefined;
  return (async function* () {
    yield first.value;
    yield* { [Symbol.asyncIterator]: () => objects };
  })();
}

async function fetchFolder(
  store: Store,
  prefix: string,
  listing: AsyncIterable<StoredObject>,
  scratch: string,
  meter: Meter,
  context: StoreContext,
): Promise<Buffer> {
  const root = join(scratch, 'content');
  const tree = new NewTree(root, { files: 0, folders: 0 });
  await using downloads = new TaskGroup(store.concurrency, context.signal);
  const fetch = (key: string, name: Buffer, known?: StoredObject): Promise<void> =>
    downloads.start(async () => {
      try {
        const object = known ?? (await store.stat(key));
        if (object === undefined) throw new Error('it is listed, but is not there');
        await download(store, object, tree.createFile(name), meter);
      } catch (cause) {
        throw new Error(`object ${quote(key)}: ${reasonOf(cause)}`, { cause });
      }
    });
  // Only the end of the listing tells whether an empty object is a file or marks a folder.
  const sizeless: string[] = [];
  let listed = 0;
  for await (const object of listing) {
    const name = nameUnder(prefix, object.key);
    listed += object.size ?? 0;
    if (name === '' || object.key.endsWith('/')) tree.createFolder(Buffer.from(name));
    else if (object.size) await fetch(object.key, Buffer.from(name), object);
    else if (name.endsWith(HADOOP_MARKER)) {
      tree.createFolder(Buffer.from(name.slice(0, -HADOOP_MARKER.length)));
    } else {
      tree.createFolder(Buffer.from(posix.dirname(name)));
      sizeless.push(object.key);
    }
  }
  meter.total = listed;
  await downloads.finish();
  for (const key of sizeless) {
    const name = Buffer.from(nameUnder(prefix, key));
    // Swift lists its large objects and its links as empty, so each is asked for its size.
    if (!tree.isFolder(name)) await fetch(key, name);
  }
  await downloads.finish();
  return Buffer.from(root);
}

/** By parts, since some stores list a key without its leading or doubled slashes. */
function nameUnder(prefix: string, key: string): string {
  const partsOf = (text: string): string[] => posix.join('/', text).split('/').filter(Boolean);
  const [folder, parts] = [partsOf(prefix), partsOf(key)];
  if (folder.every((part, index) => part === parts[index])) {
    return parts.slice(folder.length).join('/');
  }
  throw new Error(`the store listed ${quote(key)}, which is outside the folder`);
}

async function download(
  store: Store,
  object: StoredObject,
  fd: number,
  meter: Meter,
): Promise<void> {
  try {
    await store.download(object, fd, meter.add);
  } finally {
    closeSync(fd);
  }
}
