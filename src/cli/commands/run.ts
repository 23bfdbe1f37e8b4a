import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseDuration } from '../../base/duration.ts';
import { readTextOrEmpty } from '../../base/files.ts';
import { field, scalarTextOf } from '../../base/json.ts';
import type { ArtifactOptions } from '../../local/artifacts.ts';
import { keepLocally, prepareArtifacts } from '../../local/artifacts.ts';
import type { Chosen } from '../../local/choose-template.ts';
import { chooseTemplate } from '../../local/choose-template.ts';
import { containersOf } from '../../local/containers.ts';
import { readManifests } from '../../local/manifest-file.ts';
import { splitPair } from '../../local/pairs.ts';
import type { LocalPod } from '../../local/pod.ts';
import { runPod } from '../../local/pod.ts';
import { substitute } from '../../local/substitute.ts';
import type { StopSignals } from '../../osspecific/system.ts';
import { system } from '../../osspecific/system.ts';
import { EXIT_ERROR } from '../../pod/exit-codes.ts';
import { podPaths } from '../../pod/paths.ts';
import { GRACE_VARIABLE, readFeatures, readGraceMs } from '../../pod/settings.ts';
import { readTemplate, WAIT } from '../../pod/template.ts';
import { createStoreContext } from '../../stores/settings.ts';
import type { Report } from '../../taskresult/report.ts';
import { taskResultObject } from '../../taskresult/report.ts';
import { TaskResult } from '../../taskresult/task-result.ts';
import { readProgress } from '../../wait/progress.ts';
import type { Context } from '../context.ts';
import { print } from '../print.ts';

export interface RunOptions extends ArtifactOptions {
  template?: string;
  parameter?: string[];
  deadline?: string;
}

const PROGRESS_TICK_MS = 200;

export async function run(context: Context, file: string, options: RunOptions): Promise<void> {
  const chosen = chooseTemplate(file, readManifests(file), options.template);
  const root = mkdtempSync(join(tmpdir(), 'argoexec-'));
  try {
    const pod = planPod(context, root, chosen, options);
    const images = [...new Set(pod.containers.map(({ image }) => image))].filter(Boolean);
    console.error(
      `Running on this machine: the image${images.length ? ` (${images.join(', ')})` : ''} is not used.`,
    );
    const signals = listen(context, pod);
    using _inputs = await prepareArtifacts(pod.step, options, signals);
    const code = await runAndPrint(pod, chosen.workflowName, signals);
    process.exitCode = code | 0;
  } finally {
    system.dropSigns?.();
    rmSync(root, { recursive: true, force: true });
  }
}

function planPod(
  { log, logFlags, env }: Context,
  root: string,
  chosen: Chosen,
  options: RunOptions,
): LocalPod {
  const template = readTemplate(
    substitute(chosen, new Map((options.parameter ?? []).map((text) => splitPair('-p', text)))),
  );
  // No volume is mounted, so every output is an ordinary path of this machine.
  const inPod = podPaths(root, WAIT);
  const paths = { ...inPod, mainVolumes: '', secrets: options.secretsDir ?? inPod.secrets };
  const file = `${paths.shared}/progress`;
  const grace =
    scalarTextOf(field(chosen.spec, 'terminationGracePeriodSeconds')) || env(GRACE_VARIABLE);
  const limitMs =
    options.deadline === undefined ? undefined : parseDuration('--deadline', options.deadline);
  return {
    root,
    logFlags,
    containers: containersOf(template, paths.script),
    env: {
      ...process.env,
      ARGO_INCLUDE_SCRIPT_OUTPUT: 'true',
      ARGO_PROGRESS_FILE: file,
      [GRACE_VARIABLE]: grace,
    },
    step: {
      paths,
      log,
      template,
      features: readFeatures(env, template),
      stores: createStoreContext({ paths, env, log }, new AbortController().signal),
      hasPluginSidecars: false,
      fallback: (key) => keepLocally(options, key),
      wantsResult: true,
      deadline: limitMs === undefined ? undefined : Date.now() + limitMs,
      graceMs: readGraceMs(() => grace),
      progress: { file, readEveryMs: PROGRESS_TICK_MS, reportEveryMs: PROGRESS_TICK_MS },
    },
  };
}

/** The first Ctrl-C is the controller's SIGTERM, and the second its SIGKILL. */
function listen(context: Context, { step }: LocalPod): StopSignals {
  const signals = system.listen({ ...context, paths: step.paths, container: WAIT });
  const impatience = new AbortController();
  signals.stop.addEventListener('abort', () => {
    console.error(`Stopping: the step has ${step.graceMs / 1000} s to end. Ctrl-C again kills it.`);
    setImmediate(() => process.once('SIGINT', () => impatience.abort()));
  });
  return { stop: signals.stop, kill: AbortSignal.any([signals.kill, impatience.signal]) };
}

async function runAndPrint(pod: LocalPod, name: string, signals: StopSignals): Promise<number> {
  const { step } = pod;
  let stored: Report = { outputs: {}, isComplete: false };
  const result = new TaskResult(async (report) => void (stored = report), 0, step.log);
  const outcome = await runPod(pod, result, signals);
  if (typeof outcome === 'number') return outcome;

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
  await print(JSON.stringify(taskResultObject(identity, { ...stored, progress }), undefined, 2));
  const deadlineMessage = readTextOrEmpty(step.paths.terminationLog);
  if (deadlineMessage) console.error(deadlineMessage);
  if (outcome.waitError) step.log.fatal(outcome.waitError);
  return outcome.exitCode || (outcome.waitError ? EXIT_ERROR : 0);
}
