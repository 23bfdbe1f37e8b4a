import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors.ts';
import { textAt } from '../base/json-path.ts';
import type { Json } from '../base/json.ts';
import { field, itemsOf } from '../base/json.ts';
import type { Api } from './api.ts';
import { hasStatus } from './api.ts';
import type { Retrying } from './retry.ts';
import { withRetries } from './retry.ts';
import { watchCollection } from './watch.ts';

export interface Selection {
  collection: string;
  selectors: Record<string, string>;
}

/** A pod is some 10 kB of JSON, and the executor's container may be small. */
const PAGE_SIZE = 100;
const AFTER_FAILURE_MS = 2000;
const WITHOUT_WATCH_MS = 5000;

/** Shows each object to `see`, a page at a time, and gives the list's resource version. */
export async function listEach(
  api: Api,
  { collection, selectors }: Selection,
  see: (object: Json) => Promise<void> | void,
): Promise<string> {
  for (let next = ''; ;) {
    const query = new URLSearchParams({ ...selectors, limit: String(PAGE_SIZE), continue: next });
    const page = await api.request('GET', `${collection}?${query}`);
    for (const item of itemsOf(field(page, 'items'))) await see(item);
    next = textAt(page, 'metadata', 'continue');
    if (next === '') return textAt(page, 'metadata', 'resourceVersion');
  }
}

/**
 * Shows each object to `see`, and again whenever it may have changed, until the signal fires or a
 * list is refused. It lists again after a watch has failed, so a role needs no `watch`.
 */
export async function followEach(
  api: Api,
  selection: Selection,
  retrying: Retrying & { signal: AbortSignal },
  see: (object: Json) => Promise<void> | void,
): Promise<never> {
  const { signal, log } = retrying;
  for (;;) {
    let resourceVersion = await withRetries(retrying, () => listEach(api, selection, see));
    try {
      for (;;) {
        const selectors = { ...selection.selectors, resourceVersion, allowWatchBookmarks: 'true' };
        using events = await watchCollection(api, selection.collection, selectors, { signal });
        for await (const { object } of events) {
          // A bookmark has nothing but its version.
          if (textAt(object, 'metadata', 'name') !== '') await see(object);
          resourceVersion = textAt(object, 'metadata', 'resourceVersion');
        }
        await sleep(AFTER_FAILURE_MS / 10, undefined, { signal });
      }
    } catch (error) {
      log.debug('listing again, since the watch failed', { reason: messageOf(error) });
      await sleep(hasStatus(error, 403) ? WITHOUT_WATCH_MS : AFTER_FAILURE_MS, undefined, {
        signal,
      });
    }
  }
}
