import { messageOf, quote } from '../base/errors.ts';
import { every } from '../base/timers.ts';
import type { Phase } from '../channel/life.ts';
import type { StopSignals } from '../osspecific/platform.ts';
import { hasUploads } from '../pod/template.ts';
import type { Outputs } from '../taskresult/report.ts';
import type { TaskResult } from '../taskresult/task-result.ts';
import { traced } from '../tracing/span.ts';
import { monitorDeadline } from './deadline.ts';
import { describeKilled, noteFateOfOutputs } from './explain.ts';
import { Mains } from './mains.ts';
import { TerminationMessage } from './message.ts';
import { warnOfIdleAnnotations } from './outputs/misspelt.ts';
import type { Uploads } from './outputs/uploads.ts';
import { collectValues } from './outputs/values.ts';
import { reportProgress } from './progress.ts';
import type { Step } from './step.ts';
import { windDown } from './wind-down.ts';

const NOTE_EVERY_MS = 250;

/** Sees a step to its end. The result is completed with all outputs, or this throws and says what is missing. */
export async function runWait(step: Step, result: TaskResult, signals: StopSignals): Promise<void> {
  result.open();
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
  // A plugin's sidecar stays only while the uploads show a beat.
  if (!hasUploads(step.template) && !step.hasPluginSidecars) return undefined;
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
  const report = (outputs: Outputs): void => result.reportOutputs(outputs);
  const message = new TerminationMessage(step.paths);
  using mains = new Mains(step);
  using deadline = monitorDeadline(step, mains, message);
  using _progress = reportProgress(step, result);
  using _unsaved = uploads && noteUnsaved(uploads, stop, message);
  const { features } = step;
  using preflight = features.preflight
    ? (await import('./preflight.ts')).startPreflight(step, result)
    : undefined;
  using stats = features.stats
    ? (await import('./stats/stats.ts')).keepStats(step, mains)
    : undefined;
  await traced('waitWorkload', async () => {
    if (await mains.untilEnded(stop, kill, deadline.exceeded)) return;
    if (mains.named('running').length > 0) uploads?.saveEarly();
    await windDown(step, mains, report, kill);
  });
  const killed = describeKilled(step, mains);
  message.set('killed', killed.join('; '));
  const refusal = await preflight?.end();
  const savingSince = performance.now();
  const lost = await saveOutputs(step, result, refusal ? 'pending' : mains.phaseOfMain(), uploads);
  noteFateOfOutputs(step, mains, result.outputs(), lost);
  const figures = (await stats?.save(performance.now() - savingSince)) ?? [];
  if (figures.length > 0)
    report({ artifacts: [...(result.outputs().artifacts ?? []), ...figures] });
  return [...(refusal ?? []), ...(lost.length > 0 ? killed : []), ...lost];
}

/** Gives what was lost, and why. */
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
  // A command that never ran wrote nothing that could be lost, and its own status tells why.
  return [...(main === 'pending' ? [] : problems), ...((await uploads?.finish(main)) ?? [])];
}

/** After SIGTERM the kubelet may kill us at any moment, so the message says ahead what that would lose. */
function noteUnsaved(uploads: Uploads, stop: AbortSignal, message: TerminationMessage): Disposable {
  const noting = new DisposableStack();
  const note = (): void => {
    const names = uploads.unsaved().map(quote).join(', ');
    message.set('unsaved', names && `killed before it could save the last state of ${names}`);
  };
  const begin = (): void => {
    if (noting.disposed) return;
    note();
    noting.defer(() => message.set('unsaved', ''));
    noting.use(every(NOTE_EVERY_MS, note));
  };
  if (stop.aborted) begin();
  else stop.addEventListener('abort', begin);
  return noting;
}
