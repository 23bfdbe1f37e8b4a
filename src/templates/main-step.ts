import { messageOf } from '../base/errors.ts';
import type { Outputs } from '../taskresult/report.ts';
import type { TaskResult } from '../taskresult/task-result.ts';

/**
 * Runs a step whose `main` is the executor. The result is completed whatever becomes of `work`,
 * which is left to itself once `stop` fires, or else this throws.
 */
export async function runMainStep(
  result: TaskResult,
  stop: AbortSignal,
  work: () => Promise<Outputs>,
): Promise<void> {
  const failures: string[] = [];
  const stopped = new Promise<never>((_resolve, reject) => stop.addEventListener('abort', reject));
  stopped.catch(() => {});
  result.open();
  try {
    stop.throwIfAborted();
    result.report({ outputs: await Promise.race([work(), stopped]) });
  } catch (error) {
    failures.push(stop.aborted ? 'the step was told to stop before it was done' : messageOf(error));
  }
  failures.push(...(await result.complete()));
  if (failures.length > 0) throw new Error(failures.join('; '));
}
