import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { backoffMs } from '../base/retry.ts';
import { timerDelay } from '../base/timers.ts';
import { NetworkError } from '../net/network-error.ts';
import { ApiError, isTooLarge } from './api.ts';

/** The kubelet may be about to write a new token. */
const UNAUTHORIZED_PATIENCE_MS = 30_000;
/** An API server that has just started refuses everybody until it has read the roles. */
const FORBIDDEN_PATIENCE_MS = 2000;
const QUOTA = /exceeded quota|Operation cannot be fulfilled on resourcequota/;

export interface Retrying {
  /** The `performance.now()` at which to give up. It may change meanwhile. */
  giveUpAt: () => number;
  log: Log;
  doing: string;
  /** Ends a pause, and so the whole, with an error. */
  signal?: AbortSignal;
}

/** Repeats `attempt` while its failure may pass. */
export async function withRetries<T>(retrying: Retrying, attempt: () => Promise<T>): Promise<T> {
  let spell = { patience: 0, since: 0 };
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      retrying.signal?.throwIfAborted();
      const now = performance.now();
      const patience = patienceWith(error);
      if (patience !== spell.patience) spell = { patience, since: now };
      const left = Math.min(retrying.giveUpAt(), spell.since + patience) - now;
      if (left <= 0) throw error;
      const asked = error instanceof ApiError ? error.retryAfterMs : 0;
      const pause = Math.min(backoffMs(failures, asked), left);
      const fields = { error: messageOf(error), retryIn: `${(pause / 1000).toFixed(1)}s` };
      retrying.log.warn(`failed to ${retrying.doing}`, fields);
      await sleep(timerDelay(pause), undefined, { signal: retrying.signal });
    }
  }
}

export function isTransient(error: unknown): boolean {
  if (error instanceof NetworkError) return error.isTransient;
  if (!(error instanceof ApiError) || isTooLarge(error)) return false;
  return error.status >= 500 || [408, 429].includes(error.status) || QUOTA.test(error.message);
}

function patienceWith(error: unknown): number {
  if (isTransient(error)) return Infinity;
  if (!(error instanceof ApiError)) return 0;
  if (error.status === 401) return UNAUTHORIZED_PATIENCE_MS;
  return error.status === 403 ? FORBIDDEN_PATIENCE_MS : 0;
}
