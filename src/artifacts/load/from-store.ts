import { closeSync, openSync, readdirSync } from 'node:fs';
import { posix } from 'node:path';
import { NewTree } from '../../archive/unpack.ts';
import { messageOf, quote, reasonOf } from '../../base/errors.ts';
import { TaskGroup } from '../../base/task-group.ts';
import { cleanKey } from '../../stores/keys.ts';
import { isRefusal } from '../../stores/store-error.ts';
import type { Member, Store, StoreContext, StoredObject } from '../../stores/store.ts';
import { removeTree } from '../../tree/move.ts';
import { asMeant, judge } from '../../tree/selection.ts';
import type { ArtifactSpec } from '../spec.ts';
import type { RemoteFile } from './from-file.ts';
import { fetchFile } from './from-file.ts';
import type { Fetch, Origin, Progress } from './origin.ts';

/** From this size on, a download in parallel is worth a second start. */
const LARGE_BYTES = 4 * 1024 * 1024;
/** Hadoop's older connectors mark a folder with an empty object of this ending. */
const HADOOP_MARKER = '_$folder$';

/** One object, or else all objects under the key as a folder. */
export function storeOrigin(
  store: Store,
  key: string,
  spec: ArtifactSpec,
  context: StoreContext,
): Origin {
  const isWholeBucket = store.hasFolders && ['', '.', '/'].includes(cleanKey(key));

  async function find(meter: Progress): Promise<Fetch | undefined> {
    const object = isWholeBucket ? undefined : await store.stat(key);
    // An empty object may be a folder's marker.
    if (store.hasFolders && (object === undefined || object.size === 0)) {
      const listing = await listIfAny(store, isWholeBucket ? '' : key).catch((error: unknown) => {
        if (object === undefined || !isRefusal(error)) throw error;
        const fields = { location: store.describe(key), error: messageOf(error) };
        context.log.warn('took an empty object for a file, since the listing was refused', fields);
      });
      if (listing)
        return (scratch) => fetchFolder(store, selected(listing, spec), scratch, meter, context);
    }
    if (object === undefined) return undefined;
    meter.total = object.size;
    return (scratch, access) =>
      store.load(object, (content) => {
        // A damaged download may have left its part.
        for (const name of readdirSync(scratch)) removeTree(`${scratch}/${name}`);
        const file: RemoteFile = {
          name: key,
          // A URL may be good for one request only.
          isSaveQuicker: store.hasFolders && (object.size ?? 0) >= LARGE_BYTES,
          read: () => meter.counting(content.read()),
          save: (path) => writing(openSync(path, 'wx'), (fd) => content.download(fd, meter.add)),
        };
        return fetchFile(file, spec, scratch, access, context.signal);
      });
  }

  return { description: store.describe(key), find };
}

async function listIfAny(store: Store, key: string): Promise<AsyncIterable<Member> | undefined> {
  const objects = store.members(key)[Symbol.asyncIterator]();
  const first = await objects.next();
  if (first.done) return undefined;
  return (async function* () {
    yield first.value;
    yield* { [Symbol.asyncIterator]: () => objects };
  })();
}

async function* selected(
  listing: AsyncIterable<Member>,
  { path, options }: ArtifactSpec,
): AsyncIterable<Member> {
  // Which of the two the globs mean is known only once all is there.
  const readings = [options, asMeant(options, path, () => false)];
  for await (const member of listing) {
    if (readings.some((selection) => judge(selection, member.name) === 'yes')) yield member;
  }
}

async function fetchFolder(
  store: Store,
  listing: AsyncIterable<Member>,
  scratch: string,
  meter: Progress,
  context: StoreContext,
): Promise<Buffer> {
  const root = `${scratch}/content`;
  using tree = new NewTree(root, { files: 0, folders: 0 });
  await using downloads = new TaskGroup(store.concurrency, context.signal);
  const fetch = (key: string, name: Buffer, known?: StoredObject): Promise<void> =>
    downloads.start(async () => {
      try {
        const object = known ?? (await store.stat(key));
        if (object === undefined) throw new Error('it is listed, but is not there');
        await writing(tree.createFile(name), (fd) => store.download(object, fd, meter.add));
      } catch (cause) {
        throw new Error(`object ${quote(key)}: ${reasonOf(cause)}`, { cause });
      }
    });
  // Only the end of the listing tells whether an empty object is a file or marks a folder.
  const sizeless: Member[] = [];
  let listed = 0;
  for await (const object of listing) {
    // What was saved at the key `/` starts with a slash.
    const name = object.name.replace(/^\/+/, '');
    listed += object.size ?? 0;
    if (name === '' || object.key.endsWith('/')) tree.createFolder(Buffer.from(name));
    else if (object.size) await fetch(object.key, Buffer.from(name), object);
    else if (name.endsWith(HADOOP_MARKER)) {
      tree.createFolder(Buffer.from(name.slice(0, -HADOOP_MARKER.length)));
    } else {
      tree.createFolder(Buffer.from(posix.dirname(name)));
      sizeless.push({ ...object, name });
    }
  }
  meter.total = listed;
  await downloads.finish();
  for (const member of sizeless) {
    const name = Buffer.from(member.name);
    // Swift lists its large objects and its links as empty, so each is asked for its size.
    if (!tree.isFolder(name)) await fetch(member.key, name);
  }
  await downloads.finish();
  return Buffer.from(root);
}

async function writing(fd: number, write: (fd: number) => Promise<void>): Promise<void> {
  try {
    await write(fd);
  } finally {
    closeSync(fd);
  }
}
