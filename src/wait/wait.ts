import { messageOf } from '../base/errors.ts';
import type { Phase } from '../channel/life.ts';
import type { StopSignals } from '../osspecific/platform.ts';
import { hasUploads } from '../pod/template.ts';
import type { TaskResult } from '../taskresult/task-result.ts';
import { traced } from '../tracing/span.ts';
import { monitorDeadline } from './deadline.ts';
import { Mains } from './mains.ts';
import { TerminationMessage } from './message.ts';
import { withFacts } from './outputs/facts.ts';
import { warnOfIdleAnnotations } from './outputs/misspelt.ts';
import type { Uploads } from './outputs/uploads.ts';
import { collectValues } from './outputs/values.ts';
import { keepBeating } from './presence.ts';
import { reportProgress } from './progress.ts';
import type { Step } from './step.ts';
import { windDown } from './wind-down.ts';

/** Sees a step to its end. The result is completed with all outputs, or this throws and says what is missing. */
export async function runWait(step: Step, result: TaskResult, signals: StopSignals): Promise<void> {
  result.open();
  using _beating = keepBeating(step.paths);
  // Held until the result is complete, since that write may need the mesh proxy too.
  using held = new DisposableStack();
  warnOfIdleAnnotations(step);
  const starting = startUploads(step, result, signals);
  const lost = await starting
    .then((uploads) => seeToEnd(step, result, signals, held.use(uploads)))
    .catch((error: unknown) => [messageOf(error)]);
  const problems = [...(await result.complete()), ...lost];
  if (problems.length > 0) throw new Error(problems.join('; '));
  step.log.info('completed the task result', {});
  await (await starting)?.clearCheckpoints();
}

/** A step that stores nothing loads none of that code. */
async function startUploads(
  step: Step,
  result: TaskResult,
  signals: StopSignals,
): Promise<Uploads | undefined> {
  if (!hasUploads(step.template) && !step.features.stats) return undefined;
  return (await import('./outputs/uploads.ts')).startUploads(step, signals, (artifacts) =>
    result.reportOutputs({ artifacts: artifacts.length > 0 ? artifacts : undefined }),
  );
}

/** How a step ends. Gives what was lost, and why. */
async function seeToEnd(
  step: Step,
  result: TaskResult,
  { stop, kill }: StopSignals,
  uploads: Uploads | undefined,
): Promise<string[]> {
  const { features } = step;
  const message = new TerminationMessage(step);
  using mains = new Mains(step);
  using deadline = monitorDeadline(step, mains, message);
  using _progress = reportProgress(step, result);
  using _unsaved = uploads && message.warnOfUnsaved(uploads.unsaved, stop);
  using preflight = features.preflight
    ? (await import('./preflight.ts')).startPreflight(step, uploads?.plans ?? [], result)
    : undefined;
  using stats = features.stats
    ? (await import('./stats/stats.ts')).keepStats(step, mains)
    : undefined;
  await traced('waitWorkload', async () => {
    if (await mains.untilEnded(stop, kill, deadline.exceeded)) return;
    if (mains.named('running').length > 0) uploads?.saveEarly();
    await windDown(step, mains, (outputs) => result.reportOutputs(outputs), kill);
  });
  const killed = message.tellOfKilled(mains, (await uploads?.describeCheckpoints()) ?? []);
  const refusal = await preflight?.end();
  const savingSince = performance.now();
  const lost = await saveOutputs(step, result, refusal ? 'pending' : mains.phaseOfMain(), uploads);
  if (stats) await uploads?.saveGenerated(await stats.finish(performance.now() - savingSince));
  lost.push(...message.tellOfOutcomes(uploads?.outcomes() ?? [], mains));
  return [...(refusal ?? []), ...(lost.length > 0 ? killed : []), ...lost];
}

/** Gives the values that were lost, and why. */
async function saveOutputs(
  step: Step,
  result: TaskResult,
  main: Phase,
  uploads: Uploads | undefined,
): Promise<string[]> {
  const { outputs, problems } = await traced('captureScriptResult', () =>
    collectValues(step, main),
  );
  result.reportOutputs(outputs);
  for (const { name, value } of outputs.parameters ?? []) {
    if (!String(value).includes('\uFFFD')) continue;
    step.log.warn('a parameter holds U+FFFD, which stands for bytes that are no text', { name });
  }
  if (main === 'running' && Object.keys(outputs).length > 0) {
    // Otherwise a command that goes on to succeed would pass old values to the next step.
    problems.push('the main container had not ended; what it writes from now on is lost');
  }
  await uploads?.finish(main);
  if (uploads && outputs.parameters && main !== 'pending') {
    const parameters = withFacts(outputs.parameters, step.template, uploads.outcomes());
    result.reportOutputs({ parameters });
  }
  // A command that never ran wrote nothing that could be lost, and its own status tells why.
  return main === 'pending' ? [] : problems;
}
