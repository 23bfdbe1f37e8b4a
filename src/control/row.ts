import { messageOf } from '../base/errors.ts';
import { Limiter } from '../base/limiter.ts';
import type { Pod } from './pod.ts';
import { formatTable } from './table.ts';

/** What a row is about. A step whose pod is gone has only its node. */
export interface Subject {
  workflow: string;
  pod: string;
  node: string;
}

export interface Outcome {
  /** `failed` and `refused` set the exit code. */
  status:
    'set' | 'refused' | 'ended' | 'deleted' | 'spared' | 'paused' | 'stuck' | 'fixed' | 'failed';
  message: string;
}

/** One line of a command's output. */
export interface Row extends Subject, Outcome {
  /** For `sweep`: the kind of trouble, and the phase that the step deserves for it, if any. */
  problem?: string;
  phase?: 'Error';
}

const COLUMNS = ['workflow', 'pod', 'node', 'problem', 'status', 'message'] as const;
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

export function sortRows(rows: Row[]): Row[] {
  const keyOf = ({ workflow, pod, node }: Row): string => `${workflow} ${pod || node}`;
  return rows.toSorted((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)));
}

export function formatRows(rows: Row[]): string {
  // A pod's name says more than its node's ID, so the node is shown only where a pod is gone.
  const isPodGone = rows.some(({ pod, node }) => node && !pod);
  return formatTable(
    COLUMNS.filter((name) => isPodGone || name !== 'node'),
    rows,
  );
}

/** Like `Promise.all` over a `map`, with a bound on how many run at once. */
export function mapSome<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const limiter = new Limiter(AT_ONCE);
  return Promise.all(
    items.map(async (item) => {
      using _turn = await limiter.take();
      return await work(item);
    }),
  );
}
