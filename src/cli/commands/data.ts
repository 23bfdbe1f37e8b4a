import { runData } from '../../templates/data/data.ts';
import { traced } from '../../tracing/span.ts';
import type { Context } from '../context.ts';
import { runAsMain } from '../main-step.ts';

export async function data(context: Context): Promise<void> {
  const { paths, env, log } = context;
  await runAsMain(context, ({ template, signal }) =>
    traced('processDataTemplate', () => runData(template, { paths, env, log, signal })),
  );
}
