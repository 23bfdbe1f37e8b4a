import { parseDuration } from '../../base/duration.ts';
import { Cluster } from '../../control/cluster.ts';
import { moveDeadlines } from '../../control/deadline.ts';
import { listPaused } from '../../control/paused.ts';
import { checkNarrowScope, checkScope, parseNewDeadline } from '../../control/request.ts';
import type { Row } from '../../control/row.ts';
import { formatRows, isFailure, sortRows } from '../../control/row.ts';
import type { Strategy } from '../../control/shutdown.ts';
import { shutDown } from '../../control/shutdown.ts';
import { sweep as sweepScope } from '../../control/sweep/sweep.ts';
import { openApi } from '../api-settings.ts';
import type { Context } from '../context.ts';
import { EXIT_PARTLY_FAILED, readPrinter } from '../report.ts';

interface Options {
  pod?: string;
  output: string;
  timeout?: string;
}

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
  const scope = checkNarrowScope({ workflow, pod: options.pod });
  const time = parseNewDeadline(when);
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
  const scope = checkNarrowScope({ workflow, pod: options.pod });
  await report(context, options, 'No step was running.', (cluster, patienceMs) =>
    shutDown(cluster, scope, strategy, patienceMs),
  );
}

export async function sweep(
  context: Context,
  workflow: string | undefined,
  options: Options & { fix?: boolean; olderThan: string },
): Promise<void> {
  const scope = checkScope({ workflow, pod: options.pod });
  const olderThanMs = parseDuration('--older-than', options.olderThan);
  await report(context, options, 'Nothing is stuck.', (cluster, patienceMs) =>
    sweepScope(cluster, scope, { fix: options.fix === true, olderThanMs, patienceMs }),
  );
}

export async function paused(
  context: Context,
  workflow: string | undefined,
  options: Options,
): Promise<void> {
  const scope = checkScope({ workflow, pod: options.pod });
  await report(context, options, 'No step is paused.', (cluster) => listPaused(cluster, scope));
}

async function report(
  context: Context,
  { output, timeout = '0' }: Options,
  whenEmpty: string,
  work: (cluster: Cluster, patienceMs: number) => Promise<Row[]>,
): Promise<void> {
  const print = readPrinter(output);
  const patienceMs = parseDuration('--timeout', timeout);
  const rows = sortRows(await work(new Cluster(await openApi(context), context.log), patienceMs));
  await print(rows, rows.length === 0 ? whenEmpty : formatRows(rows));
  if (rows.some(isFailure)) process.exitCode = EXIT_PARTLY_FAILED;
}
