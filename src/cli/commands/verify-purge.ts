import { purge } from '../../control/verify/purge.ts';
import { createStoreContext } from '../../stores/settings.ts';
import { unlessStopped } from '../../templates/main-step.ts';
import type { Context } from '../context.ts';
import { runAsMain } from '../main-step.ts';

/** The command of `verify`'s last workflow, in the place of `data`. */
export async function verifyPurge(
  context: Context,
  prefixes: string[],
  spared: string[],
): Promise<void> {
  await runAsMain(context, async ({ template, signal }) => {
    const purging = purge(template, createStoreContext(context, signal), prefixes, spared);
    return { result: String(await unlessStopped(signal, purging)) };
  });
}
