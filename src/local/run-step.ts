import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { removeTree } from '../artifacts/load/place.ts';
import type { Environment } from '../base/environment.ts';
import { quote, reasonOf } from '../base/errors.ts';
import { readTextOrEmpty } from '../base/files.ts';
import type { Json } from '../base/json.ts';
import { field } from '../base/json.ts';
import type { Log } from '../base/log.ts';
import type { StopSignals } from '../osspecific/platform.ts';
import { system } from '../osspecific/system.ts';
import { podPaths } from '../pod/paths.ts';
import { GRACE_VARIABLE, readFeatures, readGraceMs } from '../pod/settings.ts';
import type { Template } from '../pod/template.ts';
import { readTemplate, WAIT } from '../pod/template.ts';
import { createStoreContext } from '../stores/settings.ts';
import type { Report } from '../taskresult/report.ts';
import { taskResultObject } from '../taskresult/report.ts';
import { TaskResult } from '../taskresult/task-result.ts';
import { readProgress } from '../wait/progress.ts';
import type { LocalRepository, Step } from '../wait/step.ts';
import type { ArtifactRequest } from './artifacts.ts';
import { keepLocally, loadLocalInputs } from './artifacts.ts';
import type { EngineRequest } from './engine/engine-runtime.ts';
import { engineRuntime } from './engine/engine-runtime.ts';
import { hostRuntime } from './host-runtime.ts';
import { withFields } from './json.ts';
import { watchOutputs } from './old-outputs.ts';
import type { Plan, StepRequest } from './plan.ts';
import { planStep } from './plan.ts';
import { bodyKey } from './pod-spec.ts';
import type { LocalPod, PodOutcome } from './pod.ts';
import { runPod } from './pod.ts';
import type { Runtime, Scratch } from './runtime.ts';

export interface RunRequest extends StepRequest, ArtifactRequest {
  /** Undefined to run on this machine itself. */
  container: EngineRequest | undefined;
  limitMs: number | undefined;
}

export interface RunContext {
  env: Environment;
  log: Log;
  logFlags: string[];
}

export interface RunOutcome extends PodOutcome {
  /** The WorkflowTaskResult. Undefined if no main container was started. */
  result: object | undefined;
}

const PROGRESS_TICK_MS = 200;

/** Runs one step without a cluster, and leaves nothing but its outputs. What it tells the user goes to stderr. */
export async function runStep(request: RunRequest, context: RunContext): Promise<RunOutcome> {
  const plan = planStep(request);
  const graceMs = readGraceMs(() => plan.pod.graceSeconds || context.env(GRACE_VARIABLE));
  using scratch = makeScratch(request, context);
  const signals = listen(scratch, context, graceMs);
  const ended = AbortSignal.any([signals.stop, signals.kill]);
  await using runtime = request.container
    ? await engineRuntime(plan, request.container, scratch, ended)
    : hostRuntime(plan.pod, scratch);
  // Only root can read all that a container's users write. For others the emissary sends it.
  const readable = process.getuid?.() === 0 ? runtime.mounts : [];
  const template = templateOf(plan, runtime, readable);
  const oldOutputs = request.container ? undefined : watchOutputs(template);
  const repository: LocalRepository = {
    destination: (key) => keepLocally(request, key),
    folder: request.artifactFolder,
    occupied: oldOutputs?.occupied ?? [],
  };
  const step: Step = { ...stepOf(template, request, scratch, context), graceMs, repository };
  for (const name of repository.occupied) {
    console.error(
      `No checkpoint of ${quote(name)} is restored: the step starts from the files at its path.`,
    );
  }
  for (const note of runtime.notes) console.error(note);
  [...plan.warnings, ...plan.objects.warnings].forEach(warn);

  using _inputs = await loadLocalInputs(
    { ...step, template: templateOf(plan, runtime, runtime.mounts) },
    readTemplate(plan.template).mounts,
    request,
    request.container !== undefined,
    ended,
  );
  const outcome = await runForResult({ step, scratch, runtime }, plan.pod.name, signals);
  if (outcome.result) oldOutputs?.warnings().forEach(warn);
  return outcome;
}

function makeScratch(
  { container, secretsFolder }: RunRequest,
  { logFlags }: RunContext,
): Scratch & Disposable {
  const root = mkdtempSync(join(resolve(tmpdir()), 'argoexec-'));
  const paths = podPaths(root, WAIT);
  return {
    root,
    logFlags,
    paths: {
      ...paths,
      // Where no volume is mounted, every output is an ordinary path of this machine.
      mainVolumes: container ? paths.mainVolumes : '',
      secrets: secretsFolder ?? paths.secrets,
    },
    [Symbol.dispose]() {
      system.dropSigns?.();
      try {
        removeTree(root);
      } catch (error) {
        warn(`${root} is left behind: ${reasonOf(error)}`);
      }
    },
  };
}

/** The first Ctrl-C is the controller's SIGTERM, and the second its SIGKILL. */
function listen({ paths }: Scratch, { env }: RunContext, graceMs: number): StopSignals {
  const signals = system.listen({ env, paths, container: WAIT });
  const second = new AbortController();
  signals.stop.addEventListener('abort', () => {
    console.error(`Stopping: the step has ${graceMs / 1000} s to end. Ctrl-C again kills it.`);
    setImmediate(() => process.once('SIGINT', () => second.abort()));
  });
  return { stop: signals.stop, kill: AbortSignal.any([signals.kill, second.signal]) };
}

/** The template as the executor gets it. It looks for files only under `mounts`. */
function templateOf(plan: Plan, runtime: Runtime, mounts: Json[]): Template {
  const key = bodyKey(plan.template);
  const volumeMounts = mounts.map(({ value }) => value);
  return readTemplate(
    withFields(plan.template, {
      [key]: withFields(field(plan.template, key), { volumeMounts }).value,
      // An init container too runs under the emissary here, so that Ctrl-C reaches it.
      sidecars: runtime.containers
        .filter(({ role }) => role !== 'main')
        .map(({ name }) => ({ name })),
    }),
  );
}

function stepOf(
  template: Template,
  request: RunRequest,
  { paths }: Scratch,
  { env, log }: RunContext,
): Omit<Step, 'graceMs'> {
  return {
    paths,
    log,
    template,
    features: readFeatures(env, template),
    stores: createStoreContext({ paths, env, log }, new AbortController().signal),
    wantsResult: true,
    deadline: request.limitMs === undefined ? undefined : Date.now() + request.limitMs,
    progress: {
      file: `${paths.shared}/progress`,
      readEveryMs: PROGRESS_TICK_MS,
      reportEveryMs: PROGRESS_TICK_MS,
    },
  };
}

async function runForResult(
  pod: LocalPod,
  name: string,
  signals: StopSignals,
): Promise<RunOutcome> {
  const { step } = pod;
  let stored: Report = { outputs: {}, isComplete: false };
  const result = new TaskResult(async (report) => void (stored = report), 0, step.log);
  const outcome = await runPod(pod, result, signals);
  if (typeof outcome === 'number')
    return { exitCode: outcome, waitError: undefined, result: undefined };

  const message = readTextOrEmpty(step.paths.terminationLog);
  if (message) console.error(message);
  // No controller follows to count the step as done, so its last word on progress is shown.
  const progress = readProgress(step.progress?.file ?? '') ?? stored.progress;
  const identity = {
    nodeId: name,
    workflowName: name,
    workflowUid: '',
    podName: name,
    podUid: '',
    instanceId: '',
  };
  return { ...outcome, result: taskResultObject(identity, { ...stored, progress }) };
}

function warn(text: string): void {
  console.error(`Warning: ${text}.`);
}
