import { isUtf8 } from 'node:buffer';
import { messageOf } from '../../base/errors.ts';
import { noteGarbage } from '../../base/garbage.ts';
import { TaskGroup } from '../../base/task-group.ts';
import type { ArtifactOptions } from '../../pod/artifact-options.ts';
import { memberKey } from '../../stores/keys.ts';
import { OptionRefused } from '../../stores/store-error.ts';
import type { ExpectedSize, Store, StoreContext, WriteOptions } from '../../stores/store.ts';
import type { Bytes, Item } from '../../tree/item.ts';
import { bytesOf, gather } from '../../tree/item.ts';
import { failureAt } from '../../tree/walk.ts';
import type { Destination } from './destination.ts';

/** A file up to this size is copied, so that the next can be read while it waits for the store. */
const SMALL_FILE_BYTES = 64 * 1024;
const KEYS_IN_A_BATCH = 1000;

type Write = (key: string, bytes: Bytes, expected: ExpectedSize) => Promise<void>;

export interface StoreOptions extends WriteOptions {
  keepsEmptyFolders?: boolean;
}

export function storeOptionsOf(options: ArtifactOptions): StoreOptions {
  const tags = options.tags.map(({ name, value }) => [name, value]);
  return {
    contentType: options.contentType || undefined,
    storageClass: options.storageClass || undefined,
    tags: tags.length > 0 ? Object.fromEntries(tags) : undefined,
    keepsEmptyFolders: options.keepsEmptyFolders,
  };
}

/** Those that a store may refuse. */
export function describeOptions({ storageClass, tags }: StoreOptions): string[] {
  const listed = Object.entries(tags ?? {}).map((tag) => tag.join('='));
  return [
    ...(storageClass ? [`the storage class ${storageClass}`] : []),
    ...(tags ? [`the tags ${listed.join(', ')}`] : []),
  ];
}

export function storeDestination(
  store: Store,
  key: string,
  context: StoreContext,
  planned: StoreOptions = {},
): Destination {
  const options = { ...planned };
  const description = store.describe(key);
  /** What earlier writes have stored. */
  let written = new KeyList();
  let isVacant = false;
  let progress = { given: 0, stored: 0 };

  const write: Write = (target, bytes, expected) => {
    const own = progress;
    async function* counted(): Bytes {
      for await (const chunk of bytes) {
        own.given += chunk.length;
        yield chunk;
      }
    }
    return store.write(target, counted(), expected, {
      ...options,
      onStored: (count) => (own.stored += count),
    });
  };

  async function replacing(work: (claim: (key: string) => void) => Promise<void>): Promise<void> {
    const stale = new Set(written);
    let hasWritten = false;
    written = new KeyList();
    progress = { given: 0, stored: 0 };
    try {
      await work((claimed) => {
        hasWritten = true;
        stale.delete(claimed);
        written.add(claimed);
      });
      // Such as a checkpoint's draft, which the command has renamed since.
      for (const old of stale) {
        await store.remove(old);
        stale.delete(old);
      }
      isVacant = !hasWritten && !(await hasMembers(store, key));
    } finally {
      for (const old of stale) written.add(old);
    }
  }

  async function writeMembers(
    items: AsyncIterable<Item>,
    claim: (key: string) => void,
  ): Promise<void> {
    if (!store.hasFolders) throw new Error("this store can't hold a folder; use archive: tar");
    await using uploads = new TaskGroup(store.concurrency, context.signal);
    let links = 0;
    for await (const item of options.keepsEmptyFolders ? withMarkers(items) : items) {
      if (item.kind === 'symlink') links++;
      if (item.kind !== 'file') continue;
      if (!isUtf8(item.name)) throw failureAt(item.name, 'is not a valid key; use archive: tar');
      const member = memberKey(key, item.name.toString());
      claim(member);
      await startMember(uploads, write, member, item);
    }
    await uploads.finish();
    if (links === 0) return;
    const fields = { location: description, count: String(links) };
    context.log.warn('left symlinks out, which only an archive can hold', fields);
  }

  return {
    description,
    dropRefusedOption(error) {
      const refusal = findRefusal(error);
      const suspects = refusal?.option ? [refusal.option] : (['tags', 'storageClass'] as const);
      const option = refusal && suspects.find((each) => options[each] !== undefined);
      if (option === undefined) return undefined;
      const [what] = describeOptions({ [option]: options[option] });
      options[option] = undefined;
      return new Error(`${what} (${messageOf(refusal?.cause)})`, { cause: refusal });
    },
    canReplace: store.canReplace,
    storedShare: () => progress.stored / (progress.given || 1),
    isVacant: () => isVacant,
    append: (keptBytes, tail, size) => store.append(key, keptBytes, tail, size, options),
    writeFile: (bytes, expected) =>
      replacing(async (claim) => {
        await write(key, bytes, expected);
        claim(key);
      }),
    writeFolder: (items) => replacing((claim) => writeMembers(items, claim)),
  };
}

function findRefusal(error: unknown): OptionRefused | undefined {
  if (error instanceof OptionRefused) return error;
  return error instanceof Error ? findRefusal(error.cause) : undefined;
}

/** Keeps a large folder's keys outside V8's heap, where each would take several times its length. */
class KeyList {
  private readonly batches: Buffer[] = [];
  private batch: string[] = [];

  add(key: string): void {
    if (this.batch.push(key) < KEYS_IN_A_BATCH) return;
    this.batches.push(Buffer.from(this.batch.join('\0')));
    this.batch = [];
  }

  *[Symbol.iterator](): Iterator<string> {
    for (const batch of this.batches) yield* batch.toString().split('\0');
    yield* this.batch;
  }
}

/** Adds an empty file whose name ends in a slash for each folder that would leave no other object. */
async function* withMarkers(items: AsyncIterable<Item>): AsyncIterable<Item> {
  let marker: Item | undefined;
  for await (const item of items) {
    if (item.kind !== 'symlink') {
      // A folder's content comes right after it.
      const start = item.name.subarray(0, marker?.name.length);
      if (marker && !start.equals(marker.name)) yield marker;
      const name = Buffer.concat(item.name.length > 0 ? [item.name, Buffer.from('/')] : []);
      marker =
        item.kind === 'folder' ? { ...item, kind: 'file', name, content: bytesOf() } : undefined;
    }
    yield item;
  }
  if (marker) yield marker;
}

/** Other steps may write to the same folder. An account that may not list gets the benefit of the doubt. */
async function hasMembers(store: Store, key: string): Promise<boolean> {
  const members = store.members(key)[Symbol.asyncIterator]();
  return members.next().then(
    ({ done }) => !done,
    () => true,
  );
}

/** Resolves once the item has been read. Its upload goes on. */
async function startMember(
  uploads: TaskGroup,
  write: Write,
  key: string,
  item: Item,
): Promise<void> {
  const read = Promise.withResolvers<void>();
  async function* streamed(): Bytes {
    try {
      yield* item.content;
    } catch (error) {
      read.reject(error);
      throw error;
    }
    read.resolve();
  }
  const isSmall = item.size <= SMALL_FILE_BYTES;
  const bytes = isSmall ? bytesOf(await gather(item.content, item.size)) : streamed();
  await uploads.start(async () => {
    try {
      await write(key, bytes, { size: item.size, isExact: true });
      read.resolve();
    } catch (cause) {
      const error = new Error(failureAt(item.name, messageOf(cause)).message, { cause });
      if (!isSmall) read.reject(error);
      throw error;
    }
  });
  if (isSmall) noteGarbage(item.size);
  else await read.promise;
}
