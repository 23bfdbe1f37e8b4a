import { messageOf } from '../base/errors.ts';
import type { Pod } from './pod.ts';

/** What a row is about. A step whose pod is gone has only its node. */
export interface Subject {
  workflow: string;
  pod: string;
  node: string;
}

export interface Outcome {
  /** `failed` and `refused` set the exit code. */
  status: 'set' | 'refused' | 'ended' | 'deleted' | 'spared' | 'stuck' | 'fixed' | 'failed';
  message: string;
}

/** One line of a command's output. */
export interface Row extends Subject, Outcome {
  /** For `sweep`: the kind of trouble, and the phase that the step deserves for it, if any. */
  problem?: string;
  phase?: 'Error';
}

/** Enough to hide a slow node, and few enough to spare the API server. */
const AT_ONCE = 16;

export function subjectOf({ workflow, name, nodeId }: Pod): Subject {
  return { workflow, pod: name, node: nodeId };
}

export function failure(error: unknown): Outcome {
  return { status: 'failed', message: messageOf(error) };
}

export function isFailure({ status }: Outcome): boolean {
  return status === 'failed' || status === 'refused';
}

/** Like `Promise.all` over a `map`, with a bound on how many run at once. */
export async function mapSome<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  const worker = async (): Promise<void> => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
  return results;
}
