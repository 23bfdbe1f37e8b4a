import { parseDuration } from '../../base/duration.ts';
import { quote } from '../../base/errors.ts';
import { parseTime } from '../../base/time.ts';
import { Cluster } from '../../control/cluster.ts';
import { moveDeadlines } from '../../control/deadline.ts';
import type { Scope } from '../../control/pod.ts';
import type { Row } from '../../control/row.ts';
import { isFailure } from '../../control/row.ts';
import type { Strategy } from '../../control/shutdown.ts';
import { shutDown } from '../../control/shutdown.ts';
import { sweep as sweepScope } from '../../control/sweep/sweep.ts';
import { formatTable } from '../../control/table.ts';
import { NO_DEADLINE } from '../../pod/execution.ts';
import { openApi } from '../api-settings.ts';
import type { Context } from '../context.ts';
import { print } from '../print.ts';

interface Options {
  pod?: string;
  output: string;
  timeout: string;
}

/** Some pod couldn't be dealt with. An error of the whole command has the executor's usual code. */
const EXIT_PARTLY_FAILED = 1;
const OBJECT_NAME = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/;
const LAST_TIME = Date.parse('9999-12-31T23:59:59Z');

export async function deadline(
  context: Context,
  first: string | undefined,
  second: string | undefined,
  options: Options,
): Promise<void> {
  const [workflow, when] =
    second === undefined && options.pod ? [undefined, first] : [first, second];
  if (when === undefined) {
    throw new Error('deadline takes a workflow and a time, as in: control deadline my-flow +2h');
  }
  const [scope, time] = [readNarrowScope(workflow, options), readWhen(when)];
  await report(context, options, 'No step is running.', (cluster, patienceMs) =>
    moveDeadlines(cluster, scope, time, patienceMs),
  );
}

export async function shutdown(
  context: Context,
  strategy: Strategy,
  workflow: string | undefined,
  options: Options,
): Promise<void> {
  const scope = readNarrowScope(workflow, options);
  await report(context, options, 'No step was running.', (cluster, patienceMs) =>
    shutDown(cluster, scope, strategy, patienceMs),
  );
}

export async function sweep(
  context: Context,
  workflow: string | undefined,
  options: Options & { fix?: boolean; olderThan: string },
): Promise<void> {
  const scope = readScope(workflow, options);
  const olderThanMs = parseDuration('--older-than', options.olderThan);
  await report(context, options, 'Nothing is stuck.', (cluster, patienceMs) =>
    sweepScope(cluster, scope, { fix: options.fix === true, olderThanMs, patienceMs }),
  );
}

function readNarrowScope(workflow: string | undefined, options: Options): Scope {
  if (workflow === undefined && options.pod === undefined) {
    throw new Error('name a workflow, or one of its pods with --pod');
  }
  return readScope(workflow, options);
}

/** Names go into selectors, where a comma or an empty name would choose other pods. */
function readScope(workflow: string | undefined, { pod }: Options): Scope {
  for (const [kind, name] of Object.entries({ workflow, pod })) {
    if (name === undefined || OBJECT_NAME.test(name)) continue;
    throw new Error(`${quote(name)} is not the name of a ${kind}`);
  }
  return { workflow, pod };
}

function readWhen(text: string): number {
  if (text === 'none') return NO_DEADLINE;
  if (!/^(\+|\d{4}-)/.test(text)) {
    throw new Error(`${quote(text)} is not a deadline such as +2h, 2030-01-02T15:04:05Z or none`);
  }
  const now = Date.now();
  const time = text.startsWith('+')
    ? Math.ceil((now + parseDuration('the deadline', text)) / 1000) * 1000
    : parseTime('the deadline', text);
  if (time < now) throw new Error(`${quote(text)} has passed: to end a step now, use terminate`);
  if (time > LAST_TIME) throw new Error(`${quote(text)} is too far off: for no deadline, use none`);
  return time;
}

async function report(
  context: Context,
  { output, timeout }: Options,
  whenEmpty: string,
  work: (cluster: Cluster, patienceMs: number) => Promise<Row[]>,
): Promise<void> {
  if (output !== 'table' && output !== 'json') {
    throw new Error(`--output: ${quote(output)} is neither table nor json`);
  }
  const patienceMs = parseDuration('--timeout', timeout);
  const rows = await work(new Cluster(await openApi(context), context.log), patienceMs);
  const keyOf = ({ workflow, pod, node }: Row): string => `${workflow} ${pod || node}`;
  rows.sort((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)));
  if (output === 'json') await print(JSON.stringify(rows, undefined, 2));
  else await print(rows.length === 0 ? whenEmpty : formatTable(rows));
  if (rows.some(isFailure)) process.exitCode = EXIT_PARTLY_FAILED;
}
