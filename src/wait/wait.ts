import { messageOf } from '../base/errors.ts';
import type { Phase } from '../channel/life.ts';
import type { Orders } from '../osspecific/system.ts';
import type { Outputs, Reported } from '../taskresult/report.ts';
import type { TaskResult } from '../taskresult/task-result.ts';
import { traced } from '../tracing/span.ts';
import { monitorDeadline } from './deadline.ts';
import { Mains } from './mains.ts';
import { collectValues } from './outputs/values.ts';
import { reportProgress } from './progress.ts';
import type { Step } from './step.ts';
import { windDown } from './wind-down.ts';

/** A step's artifacts and logs. Disposal lets a main container go that has stayed for them. */
export interface Uploads extends Disposable {
  /** Saves what is within reach now, and again whenever it changes. */
  saveEarly: () => void;
  /** Gives what was lost, and why. */
  finish: (main: Phase) => Promise<string[]>;
}

/** `report` gets all that are stored so far. */
export type StartUploads = (report: (artifacts: Reported[]) => void) => Promise<Uploads>;

/** Sees a step to its end. The result is completed with all outputs, or this throws and says what is missing. */
export async function runWait(
  step: Step,
  result: TaskResult,
  orders: Orders,
  startUploads?: StartUploads,
): Promise<void> {
  result.open();
  let outputs: Outputs = {};
  const report = (news: Outputs): void =>
    result.report({ outputs: (outputs = { ...outputs, ...news }) });
  // Held until the result is complete, since that write may need the mesh proxy too.
  using held = new DisposableStack();
  const seeAll = async (): Promise<string[]> => {
    const uploads = await startUploads?.((artifacts) =>
      report({ artifacts: artifacts.length > 0 ? artifacts : undefined }),
    );
    return seeToEnd(step, result, orders, report, held.use(uploads));
  };
  const lost = await seeAll().catch((error: unknown) => [messageOf(error)]);
  const problems = [...(await result.complete()), ...lost];
  if (problems.length > 0) throw new Error(problems.join('; '));
  step.log.info('completed the task result', {});
}

async function seeToEnd(
  step: Step,
  result: TaskResult,
  orders: Orders,
  report: (news: Outputs) => void,
  uploads: Uploads | undefined,
): Promise<string[]> {
  using mains = new Mains(step);
  using deadline = monitorDeadline(step, mains);
  using _progress = reportProgress(step, result);
  await traced('waitWorkload', async () => {
    if (await mains.untilEnded(orders.stop, orders.kill, deadline.exceeded)) return;
    if (mains.named('running').length > 0) uploads?.saveEarly();
    await windDown(step, mains, report, orders.kill);
  });
  for (const container of mains.named('lost')) {
    step.log.warn('a container was killed before it could report an exit code', { container });
  }
  const main = mains.phaseOfMain();
  const { outputs, problems } = await traced('captureScriptResult', () =>
    collectValues(step, main),
  );
  report(outputs);
  if (main === 'running' && Object.keys(outputs).length > 0) {
    // Otherwise a command that goes on to succeed would pass old values to the next step.
    problems.push('the main container had not ended; what it writes from now on is lost');
  }
  // A command that never ran wrote nothing that could be lost, and its own status tells why.
  return [...(main === 'pending' ? [] : problems), ...((await uploads?.finish(main)) ?? [])];
}
