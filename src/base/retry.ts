import { setTimeout as sleep } from 'node:timers/promises';
import { timerDelay } from './timers.ts';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 10_000;

export interface RetryPolicy {
  /** How long an unbroken run of failures like this one is worth retrying. 0 if it is final. */
  patienceMs: (error: unknown) => number;
  /** The `performance.now()` at which to give up, whatever the failure. It may change meanwhile. */
  giveUpAt?: () => number;
  /** For a peer that is cheap to ask. */
  longestPauseMs?: number;
  onRetry?: (error: unknown, pauseMs: number) => void;
  /** No attempt follows once this has fired. Its reason is then thrown. */
  signal?: AbortSignal | undefined;
}

/** Repeats `attempt` until it succeeds, or throws its last failure. An error's `retryAfterMs` is obeyed. */
export async function retry<T>(policy: RetryPolicy, attempt: () => Promise<T>): Promise<T> {
  const { signal, longestPauseMs = Infinity } = policy;
  let run = { patience: 0, since: 0 };
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      signal?.throwIfAborted();
      const now = performance.now();
      const patience = policy.patienceMs(error);
      if (patience !== run.patience) run = { patience, since: now };
      const left = Math.min(policy.giveUpAt?.() ?? Infinity, run.since + patience) - now;
      if (left <= 0) throw error;
      const asked = error instanceof Error && 'retryAfterMs' in error ? error.retryAfterMs : 0;
      const pause = Math.min(backoffMs(failures, Number(asked)), left, longestPauseMs);
      policy.onRetry?.(error, pause);
      await sleep(timerDelay(pause), undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }
}

/** The pause after failure number `failures`, from 1. The jitter spreads out pods that failed together. */
export function backoffMs(failures: number, retryAfterMs = 0): number {
  const ceiling = Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS);
  const jitter = (Math.random() * ceiling) / 2;
  return Math.max(retryAfterMs, ceiling / 2) + jitter;
}
