import type { System } from './platform.ts';
import { checkPod } from './windows/check-pod.ts';
import { dropSigns, fileSigns } from './windows/life-signs.ts';
import { listen } from './windows/listen.ts';
import { decodeText, plainPath, trimLineEnding } from './windows/text.ts';

export const windows: System = {
  signs: fileSigns,
  dropSigns,
  installedName: 'argoexec.exe',
  decodeText,
  trimLineEnding,
  plainPath,
  checkPod,
  listen,
  takeOver: async () => (await import('./windows/tools.ts')).windowsTools,
};
