import type { ChildProcess } from 'node:child_process';
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { constants } from 'node:os';
import { dirname } from 'node:path';
import { messageOf, quote } from '../base/errors.ts';
import { makeFolder, publishFile } from '../base/files.ts';
import { isObject } from '../base/json.ts';
import { showSign } from '../channel/life.ts';
import { requestSignal } from '../osspecific/signal-requests.ts';
import { SIGKILL, SIGTERM } from '../osspecific/signals.ts';
import type { StopSignals } from '../osspecific/system.ts';
import { system } from '../osspecific/system.ts';
import { exitCodeOfSignal } from '../pod/exit-codes.ts';
import { mainNames, WAIT } from '../pod/template.ts';
import type { TaskResult } from '../taskresult/task-result.ts';
import type { Step } from '../wait/step.ts';
import { runWait } from '../wait/wait.ts';
import type { LocalContainer } from './containers.ts';

/** A pod made of processes, with its fixed paths under `root`. */
export interface LocalPod {
  root: string;
  step: Step;
  containers: LocalContainer[];
  /** What every container's environment starts from. */
  env: NodeJS.ProcessEnv;
  logFlags: string[];
}

export interface PodOutcome {
  /** That of the first container that failed, in the controller's order, or 0. */
  exitCode: number;
  /** What `wait` would have left as its termination message. */
  waitError: string | undefined;
}

/** Plays the kubelet and the controller for one step. Gives only the exit code if `init` fails. */
export async function runPod(
  pod: LocalPod,
  result: TaskResult,
  signals: StopSignals,
): Promise<PodOutcome | number> {
  const { step, containers } = pod;
  for (const { name, workingDirectory } of containers) {
    if (workingDirectory && !existsSync(workingDirectory)) {
      throw new Error(
        `the workingDir of container ${quote(name)}, ${workingDirectory}, is not on this machine`,
      );
    }
  }
  // The inputs are at their paths already, so `init` must not load them.
  const template = {
    ...(isObject(step.template.json.value) && step.template.json.value),
    inputs: {},
  };
  // As a file, since a variable can't hold a long script.
  makeFolder(dirname(step.paths.offloadedTemplate));
  publishFile(step.paths.offloadedTemplate, Buffer.from(JSON.stringify(template)), 0o444);
  const initCode = await exitOf(
    start(pod, process.execPath, ['init'], 'init', new Map([['ARGO_TEMPLATE', 'offloaded']])),
  );
  if (initCode !== 0) return initCode;
  showSign(step.paths, WAIT, system.signs);

  const signalAll = (signal: number): void =>
    containers.forEach(({ name }) => requestSignal(step.paths, name, signal));
  const failed = new AbortController();
  const stop = AbortSignal.any([signals.stop, failed.signal]);
  whenAborted(stop, () => signalAll(SIGTERM));
  whenAborted(signals.kill, () => signalAll(SIGKILL));

  const waiting = runWait(step, result, { stop, kill: signals.kill }).then(
    () => undefined,
    messageOf,
  );
  const mains = mainNames(step.template);
  let firstFailure = 0;
  const codes = await Promise.all(
    containers.map(async (container) => {
      const code = await exitOf(startEmissary(pod, container));
      if (code !== 0 && mains.includes(container.name)) {
        firstFailure ||= code;
        failed.abort();
      }
      return code;
    }),
  );
  const stopped = [0, exitCodeOfSignal(SIGTERM), exitCodeOfSignal(SIGKILL)];
  return {
    exitCode: firstFailure || (codes.find((code) => !stopped.includes(code)) ?? 0),
    waitError: await waiting,
  };
}

function startEmissary(pod: LocalPod, container: LocalContainer): ChildProcess {
  const program = `${pod.step.paths.shared}/${system.installedName}`;
  const args = ['emissary', '--', ...container.argv];
  return start(pod, program, args, container.name, container.env, container.workingDirectory);
}

/** In a session of its own, so that Ctrl-C reaches us alone. Our stdout is kept for the task result. */
function start(
  pod: LocalPod,
  program: string,
  args: string[],
  name: string,
  env: Map<string, string>,
  cwd?: string,
): ChildProcess {
  return spawn(program, ['--root', pod.root, ...pod.logFlags, ...args], {
    cwd,
    env: { ...pod.env, ...Object.fromEntries(env), ARGO_CONTAINER_NAME: name },
    stdio: ['ignore', 2, 2],
    detached: true,
  });
}

function exitOf(child: ChildProcess): Promise<number> {
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('exit', (code, signal) =>
      resolve(code ?? exitCodeOfSignal(constants.signals[signal ?? 'SIGKILL'])),
    );
  });
}

function whenAborted(signal: AbortSignal, action: () => void): void {
  if (signal.aborted) action();
  else signal.addEventListener('abort', action);
}
