import { copyFileSync, linkSync, renameSync, rmSync } from 'node:fs';
import { reasonOf } from '../../base/errors.ts';
import type { Installer } from '../host.ts';

/** A sign's holder makes its file. */
export const windowsInstaller: Installer = { prepareSign: () => 0, installSelf };

function installSelf(path: string): void {
  try {
    copyFileSync(process.execPath, `${path}.draft`);
    renameSync(`${path}.draft`, path);
  } catch (error) {
    throw new Error(`failed to write ${path}: ${reasonOf(error)}`, { cause: error });
  }
  try {
    // Node, like cmd, starts no program that lacks an extension.
    rmSync(`${path}.exe`, { force: true });
    linkSync(path, `${path}.exe`);
  } catch {
    // The container runtime needs no such name.
  }
}
