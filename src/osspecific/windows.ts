import type { System } from './platform.ts';
import { checkPod } from './windows/check-pod.ts';
import { nodeSigns } from './windows/in-node.ts';
import { dropSigns } from './windows/life-signs.ts';
import { listen } from './windows/listen.ts';
import { plainPath, trimValue } from './windows/text.ts';

export const windows: System = {
  signs: nodeSigns,
  dropSigns,
  installedName: 'argoexec.exe',
  trimValue,
  plainPath,
  checkPod,
  shareFullProgram: async ({ shared }) =>
    (await import('./windows/installer.ts')).installFullProgram(`${shared}/argoexec`),
  listen,
  takeOver: async (_args, env) => (await import('./windows/tools.ts')).windowsTools(env),
};
