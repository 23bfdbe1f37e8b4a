import { addAbortListener } from 'node:events';
import { messageOf } from '../base/errors.ts';
import type { Outputs } from '../taskresult/report.ts';
import type { TaskResult } from '../taskresult/task-result.ts';

export const STOPPED = 'the step was told to stop before it was done';

/** The failure of a step that has outputs all the same. */
export class FailureWithOutputs extends Error {
  readonly outputs: Outputs;

  constructor(message: string, outputs: Outputs) {
    super(message);
    this.outputs = outputs;
  }
}

/**
 * Runs a step whose `main` is the executor, and completes the result whatever becomes of `work`.
 * It doesn't open the result first: the pod may have no `wait` to complete it if this one is killed.
 */
export async function runMainStep(result: TaskResult, work: () => Promise<Outputs>): Promise<void> {
  const failures: string[] = [];
  const outputs = await Promise.try(work).catch((error: unknown) => {
    failures.push(messageOf(error));
    return error instanceof FailureWithOutputs ? error.outputs : {};
  });
  failures.push(...(await result.complete(outputs)));
  if (failures.length > 0) throw new Error(failures.join('; '));
}

/** `work` is left to itself once `stop` fires. */
export async function unlessStopped<T>(stop: AbortSignal, work: Promise<T>): Promise<T> {
  const stopped = Promise.withResolvers<never>();
  using _listener = addAbortListener(stop, stopped.reject);
  try {
    return await Promise.race([work, stopped.promise]);
  } catch (error) {
    throw stop.aborted ? new Error(STOPPED) : error;
  }
}
