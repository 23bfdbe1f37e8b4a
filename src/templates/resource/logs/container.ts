import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../../base/retry.ts';
import type { Api } from '../../../kube/api.ts';
import { hasStatus } from '../../../kube/api.ts';
import type { Reply } from '../../../net/message.ts';
import type { Reading } from './cursor.ts';
import { Cursor } from './cursor.ts';
import type { Run } from './pod-state.ts';
import type { Printer } from './printer.ts';

/** Only its end tells a quiet stream from a connection that was dropped. */
const STREAM_MS = 300_000;
const PAUSE_MS = 1000;
/** Before a warning, and at the step's end before giving up. */
const TRIES = 5;

export interface Surroundings {
  api: Api;
  /** Ends the following, but not `drain`. */
  following: AbortSignal;
  printer: Printer;
  complain: (error: unknown, container: string) => void;
}

/**
 * Shows the log of one container, through its restarts and any new pod of the same name. While the container runs its log is
 * followed. A stream also ends for other reasons, so the log counts as whole only after a reading
 * that began when the container was known to have ended.
 */
export class ContainerLog {
  private readonly around: Surroundings;
  private readonly path: string;
  private readonly name: string;
  private readonly label: string;
  private readonly cursor: Cursor;
  private readonly mayRestart: boolean;
  private run: Run = { id: '', isOver: false };
  /** The state in which there is nothing more to show. */
  private exhausted: Run | undefined;
  private reading: Reading | undefined;
  private following: Promise<void> | undefined;

  constructor(around: Surroundings, pods: string, pod: string, name: string, mayRestart: boolean) {
    this.around = around;
    this.path = `${pods}/${encodeURIComponent(pod)}/log`;
    this.name = name;
    this.label = `${pod}/${name}`;
    this.cursor = new Cursor(`[${this.label}] `, around.printer);
    this.mayRestart = mayRestart;
  }

  update(run: Run): void {
    if (run.id !== this.run.id || run.isOver !== this.run.isOver) this.run = run;
    if (this.isDue() && !this.around.following.aborted) this.following ??= this.follow();
  }

  /** Shows what has been written since, once the following has been ended. */
  async drain(signal: AbortSignal): Promise<void> {
    await this.following;
    for (let tries = 1; tries <= TRIES && this.isDue() && !signal.aborted; tries++) {
      if (await this.attempt(false, signal, tries)) return;
      await sleep(backoffMs(tries));
    }
  }

  private isDue(): boolean {
    return this.exhausted !== this.run;
  }

  private async follow(): Promise<void> {
    const signal = this.around.following;
    for (let failures = 0; this.isDue() && !signal.aborted;) {
      failures = (await this.attempt(!this.run.isOver, signal, failures + 1)) ? 0 : failures + 1;
      if (this.run.isOver && failures === 0) continue;
      await sleep(Math.max(PAUSE_MS, backoffMs(failures)), undefined, { signal }).catch(() => {});
    }
    this.following = undefined;
  }

  /** Says whether the reading came to its end. */
  private async attempt(follows: boolean, signal: AbortSignal, tries: number): Promise<boolean> {
    const { run } = this;
    try {
      await this.read(follows, signal);
      if (run.isOver) this.exhausted = run;
      return true;
    } catch (error) {
      if (signal.aborted) return false;
      if (hasStatus(error, 403) || tries === TRIES) this.around.complain(error, this.label);
      // Such as a container that the kubelet has removed.
      const hasNoLog = hasStatus(error, 400) && run.isOver && tries >= TRIES;
      if (!hasStatus(error, 403) && !hasStatus(error, 404) && !hasNoLog) return false;
      this.reading?.finish();
      this.exhausted = run;
      return true;
    }
  }

  private async read(follows: boolean, signal: AbortSignal): Promise<void> {
    // First, so that no restart can come between the two and hide the end of a run.
    const latest = await this.open({ follow: String(follows) }, signal);
    try {
      const previous =
        this.mayRestart &&
        (await this.open({ previous: 'true' }, signal).catch((error: unknown) => {
          if (!hasStatus(error, 400)) throw error;
        }));
      if (previous) await this.copy(previous, true);
      await this.copy(latest, !follows);
    } finally {
      latest.discard();
    }
  }

  private open(options: Record<string, string>, signal: AbortSignal): Promise<Reply> {
    const sinceTime = this.cursor.since();
    const query = new URLSearchParams({
      container: this.name,
      timestamps: 'true',
      ...options,
      ...(sinceTime && { sinceTime }),
    });
    return this.around.api.open('GET', `${this.path}?${query}`, { signal, limitMs: STREAM_MS });
  }

  private async copy(reply: Reply, isAll: boolean): Promise<void> {
    const reading = (this.reading = this.cursor.read());
    for await (const chunk of reply) reading.take(chunk);
    if (isAll) reading.finish();
  }
}
