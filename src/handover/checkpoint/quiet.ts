import type { Survey } from '../../tree/format.ts';
import { isUnchanged } from '../../tree/format.ts';

const LONGEST_QUIET_MS = 2000;
const SHORTEST_LOOK_MS = 20;

/**
 * Tells the pause between two checkpoints from the shorter ones between the files of one. A command
 * that never pauses for the full time is taken at the longest pause that it does make.
 */
export class QuietWatch {
  readonly lookEveryMs: number;
  private readonly fullMs: number;
  private readonly patienceMs: number;
  private state: Survey | undefined = undefined;
  private stateSince = 0;
  private watchedSince = 0;
  private longestPauseMs = 0;
  private watchedMs = 0;

  constructor(intervalMs: number) {
    this.fullMs = Math.min(intervalMs / 2, LONGEST_QUIET_MS);
    this.lookEveryMs = Math.max(this.fullMs / 20, SHORTEST_LOOK_MS);
    this.patienceMs = Math.max(intervalMs / 4, 2 * this.fullMs);
  }

  /** Says whether the files have been left in this state for long enough. */
  see(state: Survey): boolean {
    const now = performance.now();
    const earlier = this.state;
    if (earlier === undefined) this.watchedSince = now;
    this.state = state;
    if (earlier === undefined || !isUnchanged(earlier, state)) {
      // One stall must not set the measure for good.
      this.longestPauseMs *= Math.max(1 - (now - this.stateSince) / (4 * this.patienceMs), 0);
      this.stateSince = now;
      return false;
    }
    this.watchedMs = now - this.watchedSince;
    const pauseMs = now - this.stateSince;
    this.longestPauseMs = Math.max(this.longestPauseMs, pauseMs);
    const isBest = this.watchedMs > this.patienceMs && pauseMs >= this.longestPauseMs / 2;
    return pauseMs >= this.fullMs || isBest;
  }

  /** Starts afresh. Gives the time that the next watch is likely to take. */
  restart(): number {
    this.state = undefined;
    this.longestPauseMs = 0;
    return Math.min(Math.max(this.watchedMs, this.fullMs), this.patienceMs);
  }
}
