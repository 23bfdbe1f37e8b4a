import type { Environment } from '../base/environment.ts';
import { messageOf } from '../base/errors.ts';
import { every } from '../base/timers.ts';
import { publishFailure, publishStatus, READY, RUNNING } from '../channel/status.ts';
import type { Orders } from '../osspecific/system.ts';
import type { Step } from '../wait/step.ts';

const BEAT_EVERY_MS = 2000;

/**
 * An init-less pod's `init` and `wait` in one. The waiting starts at once, so that the task result
 * is completed and the deadline holds, whatever becomes of the inputs.
 */
export async function supervise(
  step: Step,
  env: Environment,
  orders: Orders,
  waiting: (mayHaveRun: () => boolean) => Promise<void>,
): Promise<void> {
  let isReady = step.template.inputArtifacts.length === 0;
  const needless = new AbortController();
  const signal = AbortSignal.any([needless.signal, orders.stop, orders.kill]);
  const loading = async (): Promise<void> => {
    try {
      await load(step, env, signal);
      publishStatus(step.paths, READY);
      isReady = true;
    } catch (error) {
      const reason = signal.aborted
        ? 'the step ended before its inputs were loaded'
        : messageOf(error);
      publishFailure(step.paths, reason);
      // If the step was told to end, the status of its commands says so.
      if (!signal.aborted) throw error;
    }
  };
  const [loaded, waited] = await Promise.allSettled([
    isReady || loading(),
    waiting(() => isReady).finally(() => needless.abort()),
  ]);
  // Outputs that are missing because the command never ran would only hide the cause.
  if (loaded.status === 'rejected') throw loaded.reason;
  if (waited.status === 'rejected') throw waited.reason;
}

async function load(
  { template, paths, log }: Step,
  env: Environment,
  signal: AbortSignal,
): Promise<void> {
  using _beating = every(BEAT_EVERY_MS, () => {
    try {
      publishStatus(paths, RUNNING);
    } catch (error) {
      log.warn('failed to write the status', { error: messageOf(error) });
    }
  });
  const { loadInputs } = await import('../artifacts/load/load.ts');
  await loadInputs(template, { paths, env, log, signal });
}
