import { formatElapsed, formatMemory } from '../base/units.ts';
import { SIGKILL, signalName } from '../osspecific/signals.ts';
import type { Accounts } from '../osspecific/usage.ts';
import { exitCodeOfSignal } from '../pod/exit-codes.ts';
import type { MemoryKills } from './memory-kills.ts';

/** On Windows a crash is an exit code: these NTSTATUS values. */
const CRASHES = [
  { code: 0xc0000005, cause: 'an access violation' },
  { code: 0xc0000017, cause: 'a lack of memory' },
  { code: 0xc000001d, cause: 'an illegal instruction' },
  { code: 0xc0000094, cause: 'a division by zero' },
  { code: 0xc00000fd, cause: 'a stack overflow' },
  { code: 0xc0000135, cause: 'a missing DLL' },
  { code: 0xc0000374, cause: 'a corrupt heap' },
  { code: 0xc0000409, cause: 'an abort or a stack overrun' },
];

/** How one run of the command ended. */
export interface End {
  exitCode: number;
  wasSignalled: boolean;
  ranMs: number;
}

/** Why a command failed that nobody told to stop. Empty for a plain exit. */
export function causeOfDeath(end: End, kills: MemoryKills, accounts: Accounts): string {
  const after = `after ${formatElapsed(end.ranMs)}`;
  if (kills.hasHitThisRun()) {
    const limit = `its limit of ${formatMemory(accounts.limits().memoryBytes)}`;
    // A shell whose child was killed exits with this code too.
    if (end.exitCode !== exitCodeOfSignal(SIGKILL)) {
      const where = kills.isAtLimit ? `at ${limit}` : 'in its pod or on its node';
      const when = formatElapsed(kills.firstSeconds * 1000);
      const kill = `one of its processes was killed for lack of memory ${where}, after ${when}`;
      return [causeOfCrash(end, after), kill].filter((part) => part !== '').join('; ');
    }
    if (kills.isAtLimit) return `out of memory at ${limit}, ${after}`;
    const peak = accounts.usage().peakBytes;
    const used = peak > 0 ? `; its own peak was ${formatMemory(peak)}` : '';
    return `killed because its pod or node was out of memory, ${after}${used}`;
  }
  return causeOfCrash(end, after);
}

function causeOfCrash(end: End, after: string): string {
  if (end.wasSignalled)
    return `killed by ${signalName(end.exitCode - exitCodeOfSignal(0))} ${after}`;
  const crash = CRASHES.find(({ code }) => code === end.exitCode);
  return crash === undefined ? '' : `crashed with ${crash.cause} ${after}`;
}
