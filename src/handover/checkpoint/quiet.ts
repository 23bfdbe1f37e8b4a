const LONGEST_QUIET_MS = 2000;
const SHORTEST_LOOK_MS = 20;

/**
 * Tells the pause between two checkpoints from the shorter ones between the files of one. A command
 * that never pauses for the full time is taken at a pause of half the longest that it does make.
 */
export class QuietWatch {
  readonly fullMs: number;
  /** How long a command may go without a full pause, before a shorter one serves. */
  readonly patienceMs: number;
  /** Often enough to measure those. */
  readonly lookEveryMs: number;
  private stateSince = 0;
  private restlessSince = Infinity;
  private longestPauseMs = 0;

  constructor(intervalMs: number) {
    this.fullMs = Math.min(intervalMs / 2, LONGEST_QUIET_MS);
    this.lookEveryMs = Math.max(this.fullMs / 20, SHORTEST_LOOK_MS);
    this.patienceMs = Math.max(intervalMs / 4, 2 * this.fullMs);
  }

  /** After each look. Says whether the files have been left alone for long enough. */
  see(hasChanged: boolean, isDue: boolean, now: number): boolean {
    const pauseMs = now - this.stateSince;
    if (hasChanged) {
      // One stall must not set the measure for good.
      this.longestPauseMs *= Math.max(1 - pauseMs / (4 * this.patienceMs), 0);
      this.stateSince = now;
      this.restlessSince = Math.min(this.restlessSince, now);
      return false;
    }
    if (pauseMs >= this.fullMs) {
      this.restlessSince = Infinity;
      this.longestPauseMs = 0;
      return true;
    }
    this.longestPauseMs = Math.max(this.longestPauseMs, pauseMs);
    const isRestless = now - this.restlessSince > this.patienceMs;
    return isDue && isRestless && pauseMs >= this.longestPauseMs / 2;
  }
}
