import { handOver } from '../../channel/execution.ts';
import { readPause } from '../../channel/pauses.ts';
import type { Context } from '../context.ts';
import { print } from '../print.ts';

/** The monitor looks twice a second, but `wait` may still be starting on a busy node. */
const ANSWER_LIMIT_MS = 20_000;

export async function handOverToMonitor(
  { paths }: Context,
  value: string,
  { replaces }: { replaces: string },
): Promise<void> {
  await print(JSON.stringify(await handOver(paths, { value, replaces }, ANSWER_LIMIT_MS)));
}

export async function printPauses({ paths }: Context, containers: string[]): Promise<void> {
  await print(JSON.stringify(containers.map((container) => readPause(paths, container))));
}
