import type { SpawnOptions } from 'node:child_process';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { Json } from '../base/json.ts';
import { exitCodeOfSignal } from '../pod/exit-codes.ts';
import type { Paths } from '../pod/paths.ts';
import type { LocalContainer } from './pod-spec.ts';

/** The folder that stands in for a pod's file systems. */
export interface Scratch {
  root: string;
  paths: Paths;
  logFlags: string[];
}

/** What runs a pod's containers: this machine itself, or a container engine. */
export interface Runtime extends AsyncDisposable {
  /** Those that it can run. */
  containers: LocalContainer[];
  /** The main container's mounts that lie under `paths.mainVolumes`. */
  mounts: Json[];
  /** For the user: where the step runs, and what of its template is left out. */
  notes: string[];
  /** The paths as the containers see them. */
  inside: Paths;
  /** Runs a container under the emissary, with `env` beneath its own, and gives its exit code. */
  run: (container: LocalContainer, env: Record<string, string>) => Promise<number>;
}

/** In a session of its own, so that Ctrl-C reaches us alone. Our stdout is kept for the task result. */
export async function runToEnd(
  program: string,
  args: string[],
  options: SpawnOptions,
): Promise<number> {
  const child = spawn(program, args, { ...options, stdio: ['ignore', 2, 2], detached: true });
  await once(child, 'exit');
  return child.exitCode ?? exitCodeOfSignal(constants.signals[child.signalCode ?? 'SIGKILL']);
}
