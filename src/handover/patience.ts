import type { Heartbeat } from '../channel/heartbeat.ts';

/** A copy takes less time than waiting for a `wait` that has stalled. */
export const COPY_AFTER_MS = 5000;

/** How long a container whose command has ended may stay for its outputs. */
export class Patience {
  /** False for a container that mustn't stay at all. */
  isAllowed = false;
  private readonly heartbeat: Heartbeat;
  private readonly now: () => number;
  private readonly killAt: () => number;
  private leaveAt = Infinity;

  constructor(heartbeat: Heartbeat, now: () => number, killAt: () => number) {
    this.heartbeat = heartbeat;
    this.now = now;
    this.killAt = killAt;
  }

  /** Once false, always false. */
  mayWait(): boolean {
    this.isAllowed = this.isAllowed && this.hasTime() && this.heartbeat.silenceMs() < COPY_AFTER_MS;
    return this.isAllowed;
  }

  /** A SIGKILL would replace the command's exit code by 137. Half of the time is left for the copies. */
  hasTime(): boolean {
    const now = this.now();
    if (this.leaveAt === Infinity) this.leaveAt = (now + this.killAt()) / 2;
    return now < this.leaveAt;
  }
}
