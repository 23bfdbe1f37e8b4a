import { useHeldFolders } from '../beneath.ts';
import { takeRequestedSignals } from '../signal-requests.ts';
import { isEnding, SIGKILL } from '../signals.ts';
import type { Place, StopSignals } from '../platform.ts';
import { STOP_EVENTS } from './console-events.ts';
import type { FolderCalls } from './held-folders.ts';
import { heldFolders } from './held-folders.ts';
import { loadSyscalls, nodeSigns } from './in-node.ts';
import { recordedPids, recordSelf } from './records.ts';
import type { Syscalls } from './syscalls.ts';

/** Windows may allow as little as 5 s after its shutdown event. */
const LOOK_EVERY_MS = 100;

export function listen(place: Place): StopSignals {
  const stop = new AbortController();
  const kill = new AbortController();
  const sys = catchStopEvents();
  if (sys) useHeldFolders(heldFolders(sys));
  for (const name of ['SIGINT', 'SIGBREAK']) process.on(name, () => stop.abort());
  // Under an emissary, requests are for that one, which passes them on as events.
  const isExecutor = recordedPids(place, nodeSigns).length === 0;
  if (isExecutor) recordSelf(place, nodeSigns);
  setInterval(() => {
    if (sys?.takeConsoleEvents()) stop.abort();
    if (!isExecutor) return;
    for (const signal of takeRequestedSignals(place.paths, place.container)) {
      if (isEnding(signal)) (signal === SIGKILL ? kill : stop).abort();
    }
  }, LOOK_EVERY_MS).unref();
  return { stop: stop.signal, kill: kill.signal };
}

/** Node itself ignores the shutdown event, and is then ended by it. */
function catchStopEvents(): (Syscalls & FolderCalls) | undefined {
  try {
    const sys = loadSyscalls();
    sys.catchConsoleEvents(STOP_EVENTS);
    return sys;
  } catch {
    // Even on a full disk the result must be completed, and `kill` is still heard.
    return undefined;
  }
}
