import { copyFileSync, linkSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import type { Environment } from '../../base/environment.ts';
import { reasonOf } from '../../base/errors.ts';
import { isSwitchedOn } from '../../pod/settings.ts';
import { embeddedFile } from '../assets.ts';
import type { Installer } from '../host.ts';

export function windowsInstaller(env: Environment): Installer {
  const installSelf = isSwitchedOn(env, 'windows-full-copy') ? installFullProgram : installShim;
  // A sign's holder makes its file.
  return { prepareSign: () => 0, installSelf };
}

export function installFullProgram(path: string): void {
  install(path, (draft) => copyFileSync(process.execPath, draft));
}

function installShim(path: string): void {
  install(path, (draft) => writeFileSync(draft, embeddedFile('shim.exe')));
}

function install(path: string, write: (draft: string) => void): void {
  try {
    write(`${path}.draft`);
    renameSync(`${path}.draft`, path);
  } catch (error) {
    throw new Error(`failed to write ${path}: ${reasonOf(error)}`, { cause: error });
  }
  try {
    // Neither Node nor cmd starts a program that lacks an extension.
    rmSync(`${path}.exe`, { force: true });
    linkSync(path, `${path}.exe`);
  } catch {
    // The container runtime needs no such name, except in a HostProcess pod.
  }
}
