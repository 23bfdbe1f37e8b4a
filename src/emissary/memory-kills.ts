import type { Log } from '../base/log.ts';
import { formatElapsed, formatMemory } from '../base/units.ts';
import type { Accounts } from '../osspecific/usage.ts';
import { UNKNOWN } from '../osspecific/usage.ts';

const LOOK_EVERY_MS = 900;

/** Notices when the kernel kills a process of the container for lack of memory. The command may live on. */
export class MemoryKills {
  /** Since the command's first start. */
  count = 0;
  firstSeconds = UNKNOWN;
  /** Whether the container's own limit was the cause, and not its pod's or its node's memory. */
  isAtLimit = false;
  private readonly accounts: Accounts;
  private readonly log: Log;
  private atFirstStart = UNKNOWN;
  private beforeThisRun = 0;
  private startedAt = Infinity;
  private lookedAt = 0;
  private warnAt = 1;

  constructor(accounts: Accounts, log: Log) {
    this.accounts = accounts;
    this.log = log;
  }

  /** Before each run of the command. */
  begin(): void {
    this.beforeThisRun = this.count;
    if (this.startedAt !== Infinity) return;
    this.startedAt = performance.now();
    this.lookedAt = this.startedAt;
    this.atFirstStart = this.accounts.memoryKills();
  }

  hasHitThisRun(): boolean {
    return this.count > this.beforeThisRun;
  }

  lookIfDue(): void {
    if (performance.now() - this.lookedAt >= LOOK_EVERY_MS) this.look();
  }

  look(): void {
    this.lookedAt = performance.now();
    const count = this.atFirstStart < 0 ? 0 : this.accounts.memoryKills() - this.atFirstStart;
    if (count <= this.count) return;
    const ranMs = this.lookedAt - this.startedAt;
    const limit = this.accounts.limits().memoryBytes;
    if (this.count === 0) this.firstSeconds = ranMs / 1000;
    this.count = count;
    this.isAtLimit = limit > 0 && this.accounts.hasHitMemoryLimit();
    if (count < this.warnAt) return;
    // A pool may start its workers again and again.
    this.warnAt = 2 * count;
    const why = this.isAtLimit ? "at the container's limit" : 'in its pod or on its node';
    this.log.warn(`a process was killed for lack of memory ${why}`, {
      limit: limit > 0 ? formatMemory(limit) : 'none',
      after: formatElapsed(ranMs),
      kills: String(count),
    });
  }
}
