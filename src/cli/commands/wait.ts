import { signPath } from '../../channel/life.ts';
import { withArchivedCopy } from '../../channel/own-log.ts';
import { hasPluginSidecars, stopPluginSidecars } from '../../channel/plugin-sidecars.ts';
import { shareSettings } from '../../channel/settings.ts';
import type { Orders } from '../../osspecific/system.ts';
import { system } from '../../osspecific/system.ts';
import { hasUploads, WAIT } from '../../pod/template.ts';
import type { Step } from '../../wait/step.ts';
import type { StartUploads } from '../../wait/wait.ts';
import { runWait } from '../../wait/wait.ts';
import { createWaitResult, openApi, readIdentity } from '../api-settings.ts';
import type { Context } from '../context.ts';
import { atStart, readStep } from '../step-settings.ts';

/** Waits for the step and saves its outputs. `mayHaveRun` is as in UploadSettings. */
export type Waiting = (mayHaveRun?: () => boolean) => Promise<void>;

export function wait(context: Context): Promise<void> {
  return asAuxiliary(context, WAIT, (_step, _orders, waiting) => waiting());
}

/** What `wait` and `supervisor` have in common. */
export async function asAuxiliary(
  context: Context,
  container: string,
  work: (step: Step, orders: Orders, waiting: Waiting) => Promise<void>,
): Promise<void> {
  const { env, paths } = context;
  // Containers of one pod may have different UIDs.
  process.umask(0);
  const orders = system.listen({ ...context, container: context.container || container });
  system.signs.hold(signPath(paths, WAIT));
  try {
    const identity = readIdentity(env);
    const step = await atStart(() => {
      const read = readStep(context);
      return { ...read, log: withArchivedCopy(context, read.template, container) };
    });
    const result = await atStart(async () =>
      createWaitResult(
        { ...context, log: step.log },
        await openApi(context),
        identity,
        step.template,
      ),
    );
    shareSettings(paths, env);
    await work(step, orders, (mayHaveRun) => {
      const start: StartUploads = async (report) => {
        const { startUploads } = await import('../../wait/outputs/uploads.ts');
        return startUploads(step, { env, orders, mayHaveRun }, report);
      };
      // A plugin's sidecar stays only while the uploads show a pulse.
      const isNeeded = hasUploads(step.template) || hasPluginSidecars(env);
      return runWait(step, result, orders, isNeeded ? start : undefined);
    });
  } finally {
    stopPluginSidecars(paths, env);
  }
}
