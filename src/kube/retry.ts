import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { retry } from '../base/retry.ts';
import { isTransient } from '../net/transient.ts';
import { ApiError } from './api.ts';

export { isTransient };

/** The kubelet may be about to write a new token. */
const UNAUTHORIZED_PATIENCE_MS = 30_000;
/** An API server that has just started refuses everybody until it has read the roles. */
const FORBIDDEN_PATIENCE_MS = 2000;

export interface Retrying {
  /** The `performance.now()` at which to give up. It may change meanwhile. */
  giveUpAt: () => number;
  log: Log;
  doing: string;
  /** Ends a pause, and so the whole, with an error. */
  signal?: AbortSignal;
}

/** Repeats `attempt` while its failure may pass. */
export function withRetries<T>(
  { giveUpAt, log, doing, signal }: Retrying,
  attempt: () => Promise<T>,
): Promise<T> {
  const onRetry = (error: unknown, pauseMs: number): void => {
    const retryIn = `${(pauseMs / 1000).toFixed(1)}s`;
    log.warn(`failed to ${doing}`, { error: messageOf(error), retryIn });
  };
  return retry({ patienceMs: patienceWith, giveUpAt, onRetry, signal }, attempt);
}

function patienceWith(error: unknown): number {
  if (isTransient(error)) return Infinity;
  if (!(error instanceof ApiError)) return 0;
  if (error.status === 401) return UNAUTHORIZED_PATIENCE_MS;
  return error.status === 403 ? FORBIDDEN_PATIENCE_MS : 0;
}
