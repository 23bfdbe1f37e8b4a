import { dirname } from 'node:path';
import { messageOf, quote } from '../base/errors.ts';
import { makeFolder, publishFile } from '../base/files.ts';
import { timerDelay } from '../base/timers.ts';
import { showSign } from '../channel/life.ts';
import { Queue } from '../handover/checkpoint/queue.ts';
import { requestSignal } from '../osspecific/signal-requests.ts';
import { SIGKILL, SIGTERM } from '../osspecific/signals.ts';
import type { StopSignals } from '../osspecific/platform.ts';
import { system } from '../osspecific/system.ts';
import { exitCodeOfSignal } from '../pod/exit-codes.ts';
import { GRACE_VARIABLE } from '../pod/settings.ts';
import { WAIT } from '../pod/template.ts';
import type { TaskResult } from '../taskresult/task-result.ts';
import type { Step } from '../wait/step.ts';
import { runWait } from '../wait/wait.ts';
import { withFields } from './json.ts';
import type { LocalContainer } from './pod-spec.ts';
import type { Runtime, Scratch } from './runtime.ts';
import { runToEnd } from './runtime.ts';

export interface LocalPod {
  step: Step;
  scratch: Scratch;
  runtime: Runtime;
}

export interface PodOutcome {
  /** That of the first container that failed, in the controller's order, or 0. */
  exitCode: number;
  /** What `wait` would have left as its termination message. */
  waitError: string | undefined;
}

/** Plays the kubelet for one step. Gives only the exit code if the pod ends before its main containers start. */
export async function runPod(
  pod: LocalPod,
  result: TaskResult,
  signals: StopSignals,
): Promise<PodOutcome | number> {
  const { step, runtime } = pod;
  const initCode = await runInit(pod);
  if (initCode !== 0) return initCode;
  showSign(step.paths, WAIT, system.signs);
  makeCheckpointQueues(step);

  const signalAll = (signal: number): void =>
    runtime.containers.forEach(({ name }) => requestSignal(step.paths, name, signal));
  const failed = new AbortController();
  const stop = AbortSignal.any([signals.stop, failed.signal]);
  whenAborted(stop, () => signalAll(SIGTERM));
  whenAborted(signals.kill, () => signalAll(SIGKILL));

  const run = (container: LocalContainer): Promise<number> =>
    runtime.run(container, {
      ARGO_CONTAINER_NAME: container.name,
      ARGO_INCLUDE_SCRIPT_OUTPUT: 'true',
      ARGO_PROGRESS_FILE: `${runtime.inside.shared}/progress`,
      [GRACE_VARIABLE]: String(step.graceMs / 1000),
    });
  for (const container of runtime.containers.filter(({ role }) => role === 'init')) {
    // `wait` isn't running yet, to keep the deadline.
    const leftMs = timerDelay((step.deadline ?? Infinity) - Date.now());
    using _deadline = setTimeout(() => signalAll(SIGKILL), leftMs);
    const code = await run(container);
    if (code === 0) continue;
    console.error(`The init container ${quote(container.name)} exited with ${code}.`);
    return code;
  }

  const waiting = runWait(step, result, { stop, kill: signals.kill }).then(
    () => undefined,
    messageOf,
  );
  let firstFailure = 0;
  const running = runtime.containers
    .filter(({ role }) => role !== 'init')
    .map(async (container) => {
      const code = await run(container);
      if (code !== 0 && container.role === 'main') {
        firstFailure ||= code;
        failed.abort();
      }
      return code;
    });
  const codes = await Promise.all(running).catch(async (error: unknown) => {
    // One that couldn't be started must not leave the others running.
    failed.abort();
    await Promise.allSettled([...running, waiting]);
    throw error;
  });
  const stopped = [0, exitCodeOfSignal(SIGTERM), exitCodeOfSignal(SIGKILL)];
  return {
    exitCode: firstFailure || (codes.find((code) => !stopped.includes(code)) ?? 0),
    waitError: await waiting,
  };
}

function runInit({ step, scratch }: LocalPod): Promise<number> {
  // The inputs are loaded already.
  const template = withFields(step.template.json, { inputs: {} }).value;
  // As a file, since a variable can't hold a long script.
  makeFolder(dirname(step.paths.offloadedTemplate));
  publishFile(step.paths.offloadedTemplate, Buffer.from(JSON.stringify(template)), 0o444);
  return runToEnd(process.execPath, ['--root', scratch.root, ...scratch.logFlags, 'init'], {
    env: { ...process.env, ARGO_TEMPLATE: 'offloaded', ARGO_CONTAINER_NAME: 'init' },
  });
}

/** Any container's user must be able to write there, and our `wait` keeps the umask of the person who runs it. */
function makeCheckpointQueues({ paths, template }: Step): void {
  const umask = process.umask(0);
  try {
    template.outputArtifacts.forEach(
      ({ options }, index) =>
        options.checkpointMs + options.cache.length > 0 && new Queue(paths, index, 'wait'),
    );
  } finally {
    process.umask(umask);
  }
}

function whenAborted(signal: AbortSignal, action: () => void): void {
  if (signal.aborted) action();
  else signal.addEventListener('abort', action);
}
