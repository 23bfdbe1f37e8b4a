import { posix } from 'node:path';
import { LAUNCHER_VARIABLE } from '../pod/programs.ts';
import { becomeShim } from './linux/become-shim.ts';
import { fifoSigns } from './linux/life-signs.ts';
import type { Place, StopSignals, System } from './platform.ts';

export const linux: System = {
  signs: fifoSigns,
  installedName: 'argoexec',
  trimValue: (text) => (text.endsWith('\n') ? text.slice(0, -1) : text),
  plainPath: (path) => posix.normalize(path),
  shareFullProgram: async (paths) =>
    (await import('./linux/make-portable-copy.ts')).makePortableCopy(paths),
  listen,
  takeOver: becomeShim,
};

function listen({ env }: Place): StopSignals {
  const stop = new AbortController();
  const kill = new AbortController();
  for (const name of ['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT'])
    process.on(name, () => stop.abort());
  process.on('SIGURG', () => kill.abort());
  // Their default is to end the process.
  for (const name of ['SIGUSR1', 'SIGUSR2']) process.on(name, () => {});
  // The shim has held back whatever came until now.
  if (env(LAUNCHER_VARIABLE) === String(process.ppid)) process.kill(process.ppid, 'SIGURG');
  return { stop: stop.signal, kill: kill.signal };
}
