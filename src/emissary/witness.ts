import type { Log } from '../base/log.ts';
import { formatElapsed } from '../base/units.ts';
import { markOutOfMemory } from '../channel/life.ts';
import { OUTPUTS_FATE, readNote, STOP_REASON } from '../channel/notes.ts';
import type { Sample } from '../channel/samples.ts';
import { describeSuddenEnd } from '../channel/samples.ts';
import type { Accounts } from '../osspecific/usage.ts';
import type { Paths } from '../pod/paths.ts';
import { causeOfDeath } from './cause.ts';
import type { Inbox } from './inbox.ts';
import { MemoryKills } from './memory-kills.ts';
import { Message } from './message.ts';
import { Sampler } from './sampler.ts';

/** Most commands have ended by then, and a handler's first act may be to write its own message. */
const FORETELL_KILL_AFTER_MS = 1000;

export interface Watching {
  container: string;
  isMain: boolean;
  log: Log;
  explains: boolean;
  /** Whether an explanation goes to the log, so that the message stays as the command left it. */
  sparesMessage: boolean;
  hasDependents: boolean;
  measures: boolean;
}

/**
 * Follows the command, to say what it used and why it died. Only this container's termination
 * message reaches the node, and a SIGKILL of the whole container leaves no time to write one.
 * So where that may come, the message is written ahead, and withdrawn when the command ends.
 */
export class Witness {
  private readonly accounts: Accounts;
  private readonly paths: Paths;
  private readonly inbox: Inbox;
  private readonly watching: Watching;
  private readonly message: Message;
  private readonly kills: MemoryKills;
  private sampler: Sampler | undefined = undefined;
  private mayDieWhole = false;
  private foretold: Sample | undefined = undefined;
  private startedAt = 0;
  private stop = '';
  private stoppedAt = Infinity;
  private cause = '';
  private lastWords = '';

  constructor(accounts: Accounts, paths: Paths, inbox: Inbox, watching: Watching) {
    this.accounts = accounts;
    this.paths = paths;
    this.inbox = inbox;
    this.watching = watching;
    this.message = new Message(paths);
    this.kills = new MemoryKills(accounts, watching.log);
  }

  /** Before each run of the command. */
  begin(): void {
    const { container, explains, measures } = this.watching;
    this.startedAt = performance.now();
    this.cause = '';
    this.foretold = undefined;
    if (explains) {
      const limits = this.accounts.limits();
      this.mayDieWhole = limits.diesWhole && limits.memoryBytes > 0;
    }
    this.kills.begin();
    if (this.sampler === undefined && (measures || this.mayDieWhole)) {
      this.sampler = new Sampler(this.accounts, this.kills, this.paths, container);
    }
    if (this.sampler !== undefined) this.foretellSuddenEnd(this.sampler.take());
  }

  /** At least twice a second, and after each signal. */
  whileRunning(): void {
    this.kills.lookIfDue();
    if (this.sampler !== undefined && this.sampler.isDue())
      this.foretellSuddenEnd(this.sampler.take());
    if (!this.watching.explains || !this.inbox.isStopping()) return;
    this.noteStop();
    if (performance.now() - this.stoppedAt >= FORETELL_KILL_AFTER_MS) {
      this.foretell(`${this.stop}, and killed before it had ended`);
    }
  }

  end(exitCode: number, wasSignalled: boolean): void {
    this.kills.look();
    if (this.sampler !== undefined) this.sampler.take();
    this.message.withdraw();
    if (exitCode === 0) return;
    if (this.watching.hasDependents && this.kills.hasHitThisRun()) {
      markOutOfMemory(this.paths, this.watching.container);
    }
    if (!this.watching.explains) return;
    const now = performance.now();
    if (this.stop === '') {
      const end = { exitCode, wasSignalled, ranMs: now - this.startedAt };
      this.cause = causeOfDeath(end, this.kills, this.accounts);
    } else if (this.inbox.isKilled && now - this.stoppedAt >= FORETELL_KILL_AFTER_MS) {
      this.cause = `${this.stop}, and killed ${formatElapsed(now - this.stoppedAt)} later`;
    } else this.cause = this.stop;
  }

  /** After `end`, for a command that exited 0 and fails all the same. That is always explained. */
  endUnfinished(): void {
    this.noteStop();
    const fix = 'set argoexec-ts/finishes-on-stop if it does finish its work';
    this.cause = `${this.stop}; the command exited 0, but its outputs may be unfinished (${fix})`;
  }

  /** `lastWords` go below the cause. Either may be empty. */
  tell(lastWords: string): void {
    if (this.watching.sparesMessage && this.cause !== '') {
      this.watching.log.warn('the command failed', { cause: this.cause });
      this.cause = '';
    }
    this.lastWords = lastWords;
    this.message.set([this.cause, lastWords].filter((part) => part !== '').join('\n'));
  }

  tellOfStopBeforeStart(): void {
    if (this.watching.explains) this.foretell(`${this.stopReason()} before its command started`);
  }

  /** Once `wait` has dealt with the outputs. `checkpoints` says what a retry will find, and may be empty. */
  tellOfOutputs(checkpoints: string): void {
    const { isMain, explains } = this.watching;
    const fate = this.cause !== '' && isMain ? readNote(this.paths, OUTPUTS_FATE) : '';
    const news = [fate, explains ? checkpoints : ''].filter((part) => part !== '');
    if (news.length === 0) return;
    this.cause = (this.cause === '' ? news : [this.cause].concat(news)).join('; ');
    this.tell(this.lastWords);
  }

  private noteStop(): void {
    if (this.stop !== '') return;
    this.stoppedAt = performance.now();
    this.stop = `${this.stopReason()} after ${formatElapsed(this.stoppedAt - this.startedAt)}`;
  }

  private stopReason(): string {
    if (this.inbox.hasOutlivedMains) return 'told to stop at the end of the main containers';
    const reason = readNote(this.paths, STOP_REASON);
    return reason === '' ? 'told to stop from outside' : reason;
  }

  /** Seldom, since a write of ours could cross one of the command's. */
  private foretellSuddenEnd(sample: Sample): void {
    if (!this.mayDieWhole || this.stop !== '') return;
    const last = this.foretold;
    const isNews =
      last === undefined ||
      sample.seconds > last.seconds * 1.1 ||
      Math.abs(sample.memoryBytes - last.memoryBytes) > sample.memoryLimitBytes / 50;
    if (!isNews) return;
    this.foretold = sample;
    this.foretell(describeSuddenEnd(sample));
  }

  private foretell(text: string): void {
    if (!this.watching.sparesMessage) this.message.set(text);
  }
}
