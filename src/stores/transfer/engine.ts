import type { Driver } from '../driver.ts';
import { cleanKey } from '../keys.ts';
import type { Member, Store, StoreContext, StoredObject } from '../store.ts';
import type { Budget } from './budget.ts';
import { processBudget } from './budget.ts';
import { download } from './download.ts';
import { readInOrder } from './read-ahead.ts';
import { persist, readPatienceMs } from './retry.ts';
import type { Transfer } from './transfer.ts';
import { upload } from './upload.ts';

/** Small files wait for round trips, so many go at once: one for each MiB of the budget. */
const CONCURRENCY = { least: 8, most: 32 };

/** Gives a driver retries, parts, ranges and the memory budget. */
export function createStore(
  driver: Driver,
  context: StoreContext,
  budget: Budget = processBudget(),
): Store {
  // A mistyped setting shows now, and not in the first outage.
  readPatienceMs(context);
  const transfer = { driver, context, budget };
  const { describe, remove } = driver;
  const affordable = Math.floor(budget.size / 2 ** 20);
  return {
    concurrency: Math.min(Math.max(affordable, CONCURRENCY.least), CONCURRENCY.most),
    hasFolders: driver.listPage !== undefined,
    describe,
    stat: (key) => persist(context, describe(key), () => driver.stat(key)),
    list: (prefix) => list(transfer, prefix),
    members: (key) => members(transfer, key),
    load: (object, use) =>
      use({
        size: object.size,
        read: () => readInOrder(transfer, object),
        download: (fd, onBytes) => download(transfer, object, fd, onBytes),
      }),
    canReplace: async () => (await driver.canReplace?.()) ?? true,
    read: (object) => readInOrder(transfer, object),
    download: (object, fd, onBytes) => download(transfer, object, fd, onBytes),
    write: (key, source, expected) => upload(transfer, key, source, expected),
    remove: async (key) => {
      if (!remove) throw new Error('this kind of store has no way to delete');
      // Without a key, the request would name the bucket.
      if (key === '') throw new Error('the key is empty');
      await persist(context, describe(key), () => remove(key));
    },
  };
}

async function* list({ driver, context }: Transfer, prefix: string): AsyncGenerator<StoredObject> {
  const { listPage } = driver;
  if (!listPage) throw new Error('this kind of store has no way to list');
  let token = '';
  do {
    const page = await persist(context, driver.describe(prefix), () => listPage(prefix, token));
    if (page.next !== '' && page.next === token) throw new Error('the listing repeats itself');
    yield* page.objects;
    token = page.next;
  } while (token !== '');
}

async function* members(transfer: Transfer, key: string): AsyncGenerator<Member> {
  const prefix = key && `${cleanKey(key)}/`;
  for await (const object of list(transfer, prefix)) {
    const isRooted = object.key.startsWith(prefix);
    if (!isRooted && !`/${object.key}`.startsWith(prefix)) {
      throw new Error('the store listed an object of another folder');
    }
    yield { ...object, name: object.key.slice(prefix.length - (isRooted ? 0 : 1)) };
  }
}
