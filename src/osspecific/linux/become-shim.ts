import {
  accessSync,
  constants,
  openSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { reasonOf } from '../../base/errors.ts';
import { FULL_PROGRAM_VARIABLE, LAUNCHER_VARIABLE } from '../../pod/programs.ts';
import { embeddedFile } from '../assets.ts';

/** Replaces this process by the embedded shim, and leaves no file behind. */
export function becomeShim(args: string[]): never {
  const env = { ...process.env };
  delete env[LAUNCHER_VARIABLE];
  // The emissary hands its environment to the user's command.
  if (
    (args.includes('init') || args.includes('supervisor')) &&
    !args.includes('--') &&
    !args.includes('emissary')
  )
    env[FULL_PROGRAM_VARIABLE] = process.execPath;
  // The image has it already, and may have no folder to write to.
  const installed = join(process.execPath, '../../bin/argoexec');
  if (isShim(installed)) process.execve?.(installed, ['argoexec', ...args], env);
  const faults: string[] = [];
  // Few processes come this far, and every `wait` would pay for loading it.
  const { tmpdir } = process.getBuiltinModule('node:os');
  for (const folder of [tmpdir(), '/var/run/argo', '/dev/shm', dirname(process.execPath)]) {
    try {
      process.execve?.(`/proc/self/fd/${unpack(folder)}`, ['argoexec', ...args], env);
    } catch (error) {
      faults.push(`${folder}: ${reasonOf(error)}`);
    }
  }
  throw new Error(`found no folder that argoexec can write to and run from (${faults.join('; ')})`);
}

function isShim(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    const shim = embeddedFile('shim');
    return statSync(path).size === shim.length && readFileSync(path).equals(shim);
  } catch {
    return false;
  }
}

function unpack(folder: string): number {
  const path = `${folder}/.argoexec-${process.pid}-${Math.random().toString(36).slice(2)}`;
  try {
    writeFileSync(path, embeddedFile('shim'), { mode: 0o500, flag: 'wx' });
    // Fails on a noexec mount. Node aborts if execve itself does.
    accessSync(path, constants.X_OK);
    return openSync(path, 'r');
  } finally {
    rmSync(path, { force: true });
  }
}
