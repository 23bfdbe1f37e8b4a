import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { retry } from '../../base/retry.ts';
import { isTransient } from '../../net/transient.ts';
import { settingsOf } from '../settings.ts';
import { StoreError } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import type { Transfer } from './transfer.ts';

/** Bytes that are damaged this often in a row are not damaged by chance. */
export const TRIES_AFTER_DAMAGE = 4;
/** When a store goes down, every transfer under way fails at once. */
const WARNING_GAP_MS = 2000;

const warnedAt = new WeakMap<Log, number>();

/** Repeats one request about `key` while its failures may pass. */
export function persist<T>(
  { driver, context }: Transfer,
  key: string,
  attempt: () => Promise<T>,
  signal = context.signal,
): Promise<T> {
  return retryRequest({ ...context, signal }, () => driver.describe(key), attempt);
}

export function retryRequest<T>(
  context: StoreContext,
  describe: () => string,
  attempt: () => Promise<T>,
): Promise<T> {
  const { log, signal } = context;
  let damaged = 0;
  const patienceMs = (error: unknown): number => {
    if (error instanceof StoreError && error.isDamage && ++damaged === TRIES_AFTER_DAMAGE) {
      const text = `${describe()} was damaged on its way to the store: ${error.message}`;
      throw new Error(text, { cause: error });
    }
    return isTransient(error) ? settingsOf(context).retryMs : 0;
  };
  const onRetry = (error: unknown, pauseMs: number): void => {
    if (performance.now() - (warnedAt.get(log) ?? -Infinity) < WARNING_GAP_MS) return;
    warnedAt.set(log, performance.now());
    const retryIn = `${(pauseMs / 1000).toFixed(1)}s`;
    log.warn('a store failed', {
      location: describe(),
      error: messageOf(error),
      retryIn,
    });
  };
  return retry({ patienceMs, onRetry, signal }, attempt);
}
