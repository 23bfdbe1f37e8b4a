import { once } from 'node:events';
import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { isTooLarge } from '../kube/api.ts';
import { withRetries } from '../kube/retry.ts';
import type { Outputs, Report } from './report.ts';
import { withoutLargestValue } from './shrink.ts';
import type { Writer } from './writer.ts';

/**
 * Keeps the stored task result up with what is known, one request at a time. Every try sends the
 * newest state, so an outage delays nobody who reports, and old news never overwrites newer.
 */
export class TaskResult {
  private readonly write: Writer;
  private readonly retryLimitMs: number;
  private readonly log: Log;
  private wanted: Report = { outputs: {}, isComplete: false };
  private problems: string[] = [];
  private lastFailure = 'the API server has not answered';
  private syncing: Promise<void> | undefined;
  /** While the command runs there is no reason to give up. */
  private giveUpAt = Infinity;

  constructor(write: Writer, retryLimitMs: number, log: Log) {
    this.write = write;
    this.retryLimitMs = retryLimitMs;
    this.log = log;
  }

  /** Starts to create the result, marked incomplete, so that the controller waits for it. */
  open(): void {
    this.syncing ??= this.sync();
  }

  /** Writes twice, which takes both `create` and `patch`. Gives why it couldn't before `limit`. */
  async confirm(limit: AbortSignal): Promise<string | undefined> {
    const over = once(limit, 'abort');
    for (let writes = 0; writes < 2 && !limit.aborted; writes++) {
      this.open();
      await Promise.race([this.syncing, over]);
      if (this.problems.length > 0) return this.problems[0];
    }
    return limit.aborted ? this.lastFailure : undefined;
  }

  outputs(): Outputs {
    return this.wanted.outputs;
  }

  report(news: Partial<Omit<Report, 'isComplete'>>): void {
    const next = { ...this.wanted, ...news };
    if (this.wanted.isComplete || JSON.stringify(next) === JSON.stringify(this.wanted)) return;
    this.wanted = next;
    this.open();
  }

  /** Leaves the other kinds of output as they are. */
  reportOutputs(news: Outputs): void {
    this.report({ outputs: { ...this.wanted.outputs, ...news } });
  }

  /** The last write. Gives what went wrong with it, which is nothing if all was stored. */
  async complete(outputs = this.wanted.outputs): Promise<string[]> {
    this.wanted = { ...this.wanted, outputs, isComplete: true };
    this.giveUpAt = performance.now() + this.retryLimitMs;
    this.open();
    await this.syncing;
    return this.problems;
  }

  private async sync(): Promise<void> {
    const retrying = {
      giveUpAt: () => this.giveUpAt,
      log: this.log,
      doing: 'write the task result',
    };
    let sent: Report;
    do {
      sent = this.wanted;
      try {
        await withRetries(retrying, () => this.writeWhatFits((sent = this.wanted)));
      } catch (error) {
        this.problems.unshift(messageOf(error));
        if (!sent.isComplete)
          this.log.warn('failed to write the task result', { error: messageOf(error) });
      }
    } while (sent !== this.wanted);
    this.syncing = undefined;
  }

  private async writeWhatFits(report: Report): Promise<void> {
    this.problems = [];
    for (let outputs = report.outputs; ;) {
      try {
        return await this.write({ ...report, outputs });
      } catch (error) {
        this.lastFailure = messageOf(error);
        const shrunk = isTooLarge(error) ? withoutLargestValue(outputs) : undefined;
        if (shrunk === undefined) throw error;
        outputs = shrunk.outputs;
        this.problems.push(
          `${shrunk.dropped} is too large for the API server: ${messageOf(error)}`,
        );
      }
    }
  }
}
