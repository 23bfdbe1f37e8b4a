import { quote } from '../../base/errors.ts';
import { NetworkError } from '../../net/network-error.ts';
import { HttpError } from '../../net/transient.ts';
import type { Driver } from '../driver.ts';
import { cleanKey } from '../keys.ts';
import { settingsOf } from '../settings.ts';
import { isRefusal } from '../store-error.ts';
import type { Member, Store, StoreContext, StoredObject } from '../store.ts';
import type { Budget } from './budget.ts';
import { processBudget } from './budget.ts';
import { download, load, read } from './load.ts';
import { blameOptions } from './options.ts';
import { persist } from './persist.ts';
import type { Transfer } from './transfer.ts';
import { append, upload } from './upload.ts';

/** Small files wait for round trips, so many go at once: one for each MiB of the budget. */
const CONCURRENCY = { least: 8, most: 32 };

/** Gives a driver retries, parts, ranges, checks and the memory budget. */
export function createStore(
  driver: Driver,
  context: StoreContext,
  budget: Budget = processBudget(),
): Store {
  const transfer = { driver, context: { ...context, settings: settingsOf(context) }, budget };
  const { describe, canReplace } = driver;
  const affordable = Math.floor(budget.size / 2 ** 20);
  /** An empty object whose key ends in a slash marks a folder. */
  const storedKey = (key: string, isEmpty: boolean): string =>
    driver.cleansKeys ? cleanKey(key) + (isEmpty && key.endsWith('/') ? '/' : '') : key;
  let refusesAppends = false;
  let replaces: Promise<boolean> | undefined;
  return {
    concurrency: Math.min(Math.max(affordable, CONCURRENCY.least), CONCURRENCY.most),
    hasFolders: driver.listPage !== undefined,
    describe,
    stat: async (key) => {
      // A store would take such a request for one about the bucket.
      if (driver.listPage && isRoot(key)) return undefined;
      // Earlier releases stored a key as it was given.
      for (const each of new Set([storedKey(key, false), key])) {
        const object = await persist(transfer, each, () => driver.stat(each)).catch(
          (error: unknown) => void passOverOddKey(transfer, each, error),
        );
        if (object) return object;
      }
      return undefined;
    },
    list: (prefix) => list(transfer, prefix),
    members: (key) => members(transfer, key),
    load: (object, use) => load(transfer, object, use),
    read: (object) => read(transfer, object),
    download: (object, fd, onBytes) => download(transfer, object, fd, onBytes),
    write: (key, source, expected, options = {}) =>
      upload(
        transfer,
        storedKey(key, expected.isExact && expected.size === 0),
        source,
        expected,
        // Parts may need a permission that one request doesn't.
        driver.growsByParts ? options : { ...options, willGrow: false },
      ).catch((error: unknown) => Promise.reject(blameOptions(error, options))),
    append: async (key, keptBytes, tail, size, options = {}) => {
      if (refusesAppends) return false;
      try {
        return await append(transfer, storedKey(key, false), keptBytes, tail, size, options);
      } catch (error) {
        if (!(error instanceof HttpError || error instanceof NetworkError)) throw error;
        // A failed condition says only that the object is not the one that it was.
        refusesAppends = isRefusal(error) && error.status !== 412;
        context.log.debug('failed to add to an object', {
          location: describe(key),
          error: error.message,
        });
        return false;
      }
    },
    probe: async (key, options = {}) =>
      (await import('./probe.ts')).probe(transfer, storedKey(key, false), options),
    canReplace: async () => (await (replaces ??= canReplace?.().catch(() => true))) ?? true,
    remove: async (key, purges) => {
      const remove = (purges && driver.purge) || driver.remove;
      if (!remove) throw new Error('this kind of store has no way to delete');
      if (isRoot(key)) throw new Error('the key is empty');
      for (const each of new Set([storedKey(key, true), key])) {
        await persist(transfer, each, () => remove(each));
      }
    },
  };
}

function isRoot(key: string): boolean {
  return /^\/*$/.test(key);
}

async function* list(transfer: Transfer, prefix: string): AsyncGenerator<StoredObject> {
  const { listPage } = transfer.driver;
  if (!listPage) throw new Error('this kind of store has no way to list');
  const used = new Set<string>();
  let token = '';
  do {
    used.add(token);
    const page = await persist(transfer, prefix, () => listPage(prefix, token));
    if (page.next !== '' && used.has(page.next)) throw new Error('the listing repeats itself');
    yield* page.objects;
    token = page.next;
  } while (token !== '');
}

/** MinIO refuses a key such as `a//b`, so it has nothing there. A folder's files have clean keys. */
function passOverOddKey({ driver }: Transfer, key: string, error: unknown): void {
  const isOdd = key.startsWith('/') || key.replace(/\/$/, '') !== cleanKey(key);
  if (!(driver.listPage && isOdd && isRefusal(error) && error.status === 400)) throw error;
}

async function* members(transfer: Transfer, key: string): AsyncGenerator<Member> {
  const clean = cleanKey(key);
  // Some stores drop a first slash, and would list the whole bucket.
  if (clean === '/') return;
  const usual = clean && `${clean}/`;
  // Earlier releases and other programs leave a key as it is, where the store allows that.
  const given = key.endsWith('/') || key === '' ? key : `${key}/`;
  for (const prefix of new Set([usual, given, usual.replace(/^\//, '')])) {
    let isFound = false;
    try {
      for await (const member of membersUnder(transfer, prefix)) {
        // MinIO drops a first slash from a key, but not from a prefix. Elsewhere this is another folder.
        const isAlias = !isFound && prefix !== usual && prefix !== given;
        const slashed = `/${member.key}`;
        if (isAlias && !(await persist(transfer, key, () => transfer.driver.stat(slashed)))) return;
        isFound = true;
        yield member;
      }
    } catch (error) {
      if (isFound || !isRefusal(error)) throw error;
      if (prefix === usual) passOverOddKey(transfer, prefix, error);
    }
    if (isFound) return;
  }
}

async function* membersUnder(transfer: Transfer, prefix: string): AsyncGenerator<Member> {
  for await (const object of list(transfer, prefix)) {
    const start = [prefix, prefix.replace(/^\//, '')].find((each) => object.key.startsWith(each));
    if (start === undefined)
      throw new Error(`the store listed ${quote(object.key)} as part of ${quote(prefix)}`);
    yield { ...object, name: object.key.slice(start.length) };
  }
}
