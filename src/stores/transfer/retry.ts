import { setTimeout as sleep } from 'node:timers/promises';
import { readDurationMs } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { backoffMs } from '../../base/retry.ts';
import { timerDelay } from '../../base/timers.ts';
import { isTransient } from '../../net/transient.ts';
import { StoreError } from '../store-error.ts';
import type { StoreContext } from '../store.ts';

const DEFAULT_PATIENCE_MS = 90_000;
/** When a store goes down, every transfer under way fails at once. */
const WARNING_GAP_MS = 2000;

const warnedAt = new WeakMap<Log, number>();

/** A run of failures of one object or part. */
export class Patience {
  private readonly context: StoreContext;
  private readonly subject: string;
  private failures = 0;
  private giveUpAt = 0;

  constructor(context: StoreContext, subject: string) {
    this.context = context;
    this.subject = subject;
  }

  /** Bytes have moved, so a later failure starts a new run. */
  reset(): void {
    this.failures = 0;
  }

  /** Pauses before the next attempt, or throws `error` if there is to be none. */
  async endure(error: unknown): Promise<void> {
    const { log, signal } = this.context;
    signal.throwIfAborted();
    const now = performance.now();
    if (this.failures++ === 0) this.giveUpAt = now + readPatienceMs(this.context);
    if (!isTransient(error) || now >= this.giveUpAt) throw error;
    const asked = error instanceof StoreError ? error.retryAfterMs : 0;
    const pause = Math.min(backoffMs(this.failures, asked), this.giveUpAt - now);
    if (now - (warnedAt.get(log) ?? -Infinity) >= WARNING_GAP_MS) {
      warnedAt.set(log, now);
      const retryIn = `${(pause / 1000).toFixed(1)}s`;
      log.warn('a store failed', { location: this.subject, error: messageOf(error), retryIn });
    }
    await sleep(timerDelay(pause), undefined, { signal }).catch(() => signal.throwIfAborted());
  }
}

export function readPatienceMs({ env }: StoreContext): number {
  return readDurationMs(env, 'ARGOEXEC_STORE_RETRY_TIMEOUT', DEFAULT_PATIENCE_MS);
}

export async function persist<T>(
  context: StoreContext,
  subject: string,
  attempt: () => Promise<T>,
): Promise<T> {
  const patience = new Patience(context, subject);
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      await patience.endure(error);
    }
  }
}
