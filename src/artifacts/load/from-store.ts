import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { NewTree } from '../../archive/unpack.ts';
import { messageOf, quote, reasonOf } from '../../base/errors.ts';
import type { Store, StoreContext, StoredObject } from '../../stores/store.ts';
import { Crew } from '../../stores/transfer/crew.ts';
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
        await download(store, object, openSync(path, 'w'), meter);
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
  const crew = new Crew(context);
  // Only the end of the listing tells whether an empty object is a file or marks a folder.
  const empty: string[] = [];
  let listed = 0;
  try {
    for await (const object of listing) {
      await crew.fewerThan(store.concurrency);
      const name = object.key.slice(prefix.length);
      listed += object.size ?? 0;
      if (name === '' || name.endsWith('/')) tree.createFolder(Buffer.from(name));
      else if (object.size === 0) empty.push(name);
      else
        crew.start(() =>
          fetchMember(store, object, () => tree.createFile(Buffer.from(name)), meter),
        );
    }
    meter.total = listed;
    await crew.fewerThan(1);
  } finally {
    await crew.settle();
  }
  for (const name of empty.reverse()) {
    if (name.endsWith(HADOOP_MARKER)) {
      tree.createFolder(Buffer.from(name.slice(0, -HADOOP_MARKER.length)));
    } else if (!tree.isFolder(Buffer.from(name))) {
      closeSync(tree.createFile(Buffer.from(name)));
    }
  }
  return Buffer.from(root);
}

async function fetchMember(
  store: Store,
  object: StoredObject,
  create: () => number,
  meter: Meter,
): Promise<void> {
  try {
    await download(store, object, create(), meter);
  } catch (cause) {
    throw new Error(`object ${quote(object.key)}: ${reasonOf(cause)}`, { cause });
  }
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
