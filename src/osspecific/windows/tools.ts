import { statSync, symlinkSync, utimesSync } from 'node:fs';
import { win32 } from 'node:path';
import treeKill from 'tree-kill';
import type { Environment } from '../../base/environment.ts';
import { nodeFiles } from '../node-files.ts';
import type { NativeTools } from '../platform.ts';
import { createWindowsHost } from './host.ts';
import { loadSyscalls, nodeSigns } from './in-node.ts';
import { windowsInstaller } from './installer.ts';

export function windowsTools(env: Environment): NativeTools {
  const means = { signs: nodeSigns, files: nodeFiles, link, setTime, killTree };
  return {
    installer: windowsInstaller(env),
    createHost: (place) => createWindowsHost({ ...means, sys: loadSyscalls() }, place),
  };
}

/** A junction needs no privilege, but can only name a folder. */
function link(target: string, path: string): void {
  symlinkSync(win32.resolve(target), path, statSync(target).isDirectory() ? 'junction' : 'file');
}

function setTime(path: string, seconds: number): void {
  utimesSync(path, seconds, seconds);
}

/** This starts taskkill before it returns. Nano Server may have none. */
export function killTree(pid: number): boolean {
  treeKill(pid, () => {});
  return true;
}
