import { createStoreContext } from '../../stores/settings.ts';
import { runData } from '../../templates/data/data.ts';
import { unlessStopped } from '../../templates/main-step.ts';
import { traced } from '../../tracing/span.ts';
import type { Context } from '../context.ts';
import { runAsMain } from '../main-step.ts';

export async function data(context: Context): Promise<void> {
  await runAsMain(context, ({ template, signal }) =>
    unlessStopped(
      signal,
      traced('processDataTemplate', () => runData(template, createStoreContext(context, signal))),
    ),
  );
}
