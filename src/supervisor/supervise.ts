import { messageOf } from '../base/errors.ts';
import { noteLoadingTime } from '../channel/notes.ts';
import { publishFailure, publishStatus, READY } from '../channel/status.ts';
import type { StopSignals } from '../osspecific/platform.ts';
import type { TaskResult } from '../taskresult/task-result.ts';
import type { Step } from '../wait/step.ts';
import { runWait } from '../wait/wait.ts';

/**
 * An init-less pod's `init` and `wait` in one. The waiting starts at once, so that the task result
 * is completed and the deadline holds, whatever becomes of the inputs.
 */
export async function supervise(
  step: Step,
  result: TaskResult,
  signals: StopSignals,
): Promise<void> {
  let isReady = step.template.inputArtifacts.length === 0;
  const needless = new AbortController();
  const signal = AbortSignal.any([needless.signal, signals.stop, signals.kill]);
  const loading = async (): Promise<void> => {
    try {
      const startedAt = performance.now();
      const { loadInputs } = await import('../artifacts/load/load.ts');
      await loadInputs(step.template, { ...step.stores, signal });
      if (step.features.stats) noteLoadingTime(step.paths, startedAt);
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
    runWait({ ...step, mayHaveRun: () => isReady }, result, signals).finally(() =>
      needless.abort(),
    ),
  ]);
  // Outputs that are missing because the command never ran would only hide the cause.
  if (loaded.status === 'rejected') throw loaded.reason;
  if (waited.status === 'rejected') throw waited.reason;
}
