// Whether the files that a command left at its end are a whole checkpoint. An end closes every file,
// so this goes by what was seen before it.
import { quote } from '../../base/errors.ts';
import { SIGKILL } from '../../osspecific/signals.ts';
import { exitCodeOfSignal } from '../../pod/exit-codes.ts';
import type { Choice } from './choose.ts';
import { lastActive, nameOf } from './choose.ts';

/** A change so close to the order to end may be part of a write that the order cut off. */
const NEAR_STOP_MS = 250;
/** File times lag behind the clock by a few milliseconds. */
const CLOCK_STEP_MS = 50;

/** What held when the step was told to end. */
export class Stop {
  readonly atMs: number = Date.now();
  readonly look: number;
  /** The files that were open for writing, and were no logs. */
  readonly writing: string[];

  constructor(look: number, writing: string[]) {
    this.look = look;
    this.writing = writing;
  }

  /** The order may have killed a writer, and left its launcher alive. `hasFinished` is for an exit code of 0. */
  doubtOf(choice: Choice, hasFinished: boolean): string {
    if (this.writing.length === 0) return '';
    for (const entry of choice.entries) {
      if (entry.isLog || entry.revision === 0 || !this.writing.includes(entry.name)) continue;
      if (hasFinished && entry.changedMs > this.atMs + NEAR_STOP_MS) continue;
      return `the command was told to end while it was writing ${quote(entry.name || 'the file')}`;
    }
    return '';
  }
}

export interface Ending {
  exitCode: number;
  wasSignalled: boolean;
  /** The pause that makes a checkpoint while the command runs. */
  quietMs: number;
  hasMarker: boolean;
  /** A file that had changed, and that no look has seen closed while the command ran. Or empty. */
  unclosed: string;
}

/** Why the files may be torn. Empty if they count as whole. */
export function doubtAtEnd(choice: Choice, ending: Ending, stop: Stop | undefined): string {
  const latest = choice.latest;
  if (choice.obstacle !== '' || latest === undefined) return choice.obstacle;
  const doubt = `the command ended while it may have been writing ${nameOf(latest)}`;
  const idleMs = Date.now() - lastActive(latest);
  if (stop === undefined) {
    if (ending.unclosed !== '')
      return `the command ended while it may have been writing ${ending.unclosed}`;
    return ending.hasMarker || idleMs >= ending.quietMs ? '' : doubt;
  }
  const cutShort = stop.doubtOf(choice, ending.exitCode === 0);
  if (cutShort !== '') return cutShort;
  if (latest.revision > stop.look && latest.changedMs > stop.atMs - CLOCK_STEP_MS) {
    // A handler wrote these, and is trusted if it ended by its own choice.
    const wasKilled = ending.wasSignalled || ending.exitCode === exitCodeOfSignal(SIGKILL);
    return !wasKilled || (ending.unclosed === '' && idleMs >= ending.quietMs) ? '' : doubt;
  }
  if (ending.hasMarker || choice.fileCount <= 1) return '';
  // Half of a new folder fails the next attempt, which falls back. A mix of old and new files would go unnoticed.
  const neededMs = choice.overwrites ? Math.max(ending.quietMs, NEAR_STOP_MS) : NEAR_STOP_MS;
  return stop.atMs - lastActive(latest) >= neededMs ? '' : doubt;
}
