// The emissary's side of one checkpoint:
//
// 1. It looks at the files about once a second, and more often when a save is nearly due.
// 2. A look that finds them closed and quiet makes them the candidate.
// 3. When a save is due, it holds the candidate's changed files, sends them, and awaits the answer of `wait`.
// 4. After a failure or a stop, it saves the files as the command left them if those are whole, and
//    else the candidate, if its files are still there.
import { messageOf, quote } from '../../base/errors.ts';
import { formatElapsed } from '../../base/units.ts';
import { SIGKILL } from '../../osspecific/signals.ts';
import { exitCodeOfSignal } from '../../pod/exit-codes.ts';
import type { ArtifactEntry } from '../../pod/template.ts';
import type { Area } from './area.ts';
import { Choice, nameOf } from './choose.ts';
import { SnapshotEncoder } from './encoder.ts';
import { doubtAtEnd, Stop } from './ending.ts';
import { SNAPSHOT_RESTORED } from './frames.ts';
import type { Queue } from './queue.ts';
import { LAST, NONE, NOTE, PART, STORED, UNCHANGED } from './queue.ts';
import { QuietWatch } from './quiet.ts';
import type { Restored } from './restore.ts';
import type { FolderWatch } from './watch.ts';

/** The command's output and signals wait no longer than this for us. */
const TURN_MS = 20;
const LOOK_EVERY_MS = 1000;
/** A large tree must leave the processor to the command: the pause is this many times a look's time. */
const IDLE_SHARE = 30;
const EAGER_SHARE = 4;
/** The order to end waits for a look only if that is quicker. */
const LONGEST_LOOK_AT_STOP_MS = 250;
const RETRY_WHEN_STOPPING_MS = 250;
const INTERVALS_BEFORE_NOTE = 3;
const FAILURES_BEFORE_REREAD = 3;

/** No call throws. */
export class CheckpointSender {
  private readonly name: string;
  private readonly marker: string[];
  private readonly intervalMs: number;
  private readonly queue: Queue;
  private readonly area: Area;
  private readonly watch: FolderWatch;
  private readonly quiet: QuietWatch;
  private current: Choice | undefined = undefined;
  private candidate: Choice | undefined = undefined;
  /** The save under way. It stays until `wait` has answered. */
  private encoder: SnapshotEncoder | undefined = undefined;
  private isSending = false;
  private lookAt = 0;
  private dueAt = 0;
  private failures = 0;
  private noteAt = 0;
  private noteEveryMs = 0;
  /** Why the files as they are now are not stored. */
  private obstacle = '';
  /** The time of day of the newest checkpoint in the store: 0 for none, and -1 if it is not known. */
  private savedMs = 0;
  private filesAtStart = 0;
  private stop: Stop | undefined = undefined;
  private hasEnded = false;
  /** Those to try for the last save, the best first. */
  private lastChoices: Choice[] = [];
  private failedAsRestored = false;
  private isFinished = false;

  constructor(queue: Queue, area: Area, watch: FolderWatch, { name, options }: ArtifactEntry) {
    this.name = name;
    this.marker = options.checkpointMarker;
    this.intervalMs = options.checkpointMs;
    this.queue = queue;
    this.area = area;
    this.watch = watch;
    this.quiet = new QuietWatch(this.intervalMs);
  }

  /** Comes just before the command starts. What is at the path now needs no save. */
  begin(restored: Restored): void {
    this.savedMs = restored.savedMs;
    try {
      this.watch.begin(
        restored.outcome === SNAPSHOT_RESTORED ? restored.names : new Map<string, boolean>(),
      );
    } catch (error) {
      this.obstacle = messageOf(error);
    }
    this.filesAtStart = this.watch.entries.filter(({ kind }) => kind === 'file').length;
    this.dueAt = performance.now() + this.intervalMs;
    this.noteCurrent();
  }

  /** Does a turn's work while the command runs, and gives the time until the next. */
  advance(): number {
    // A containerSet may run its command again.
    this.hasEnded = false;
    if (performance.now() >= this.lookAt) this.look(TURN_MS);
    return Math.min(this.transfer(), Math.max(this.lookAt - performance.now(), 0));
  }

  /** Comes just before the command gets the order to end. From now on each change is saved. */
  noteStop(): void {
    if (this.hasEnded || this.stop !== undefined) return;
    if (this.watch.lookMs < LONGEST_LOOK_AT_STOP_MS) this.lookAfresh();
    const seen = this.watch.entries.filter(({ isClosed, isLog }) => !isClosed && !isLog);
    this.stop = new Stop(
      this.watch.looks,
      seen.map(({ name }) => name).concat(this.watch.beingWritten()),
    );
    this.dueAt = 0;
    this.lookAt = 0;
  }

  /** Comes when the command has ended, before what it left running is killed. */
  noteEnd(exitCode: number, wasSignalled: boolean): void {
    this.hasEnded = true;
    this.lastChoices = [];
    this.failedAsRestored = false;
    if (exitCode === 0 && this.stop === undefined) return;
    const lastLook = this.watch.looks;
    const choice = this.lookAfresh();
    if (choice !== undefined) {
      const unclosed = choice.entries.find(
        (entry) => entry.kind === 'file' && !entry.isLog && entry.revision > lastLook,
      );
      const ending = {
        exitCode,
        wasSignalled,
        quietMs: this.quiet.fullMs,
        hasMarker: this.marker.length > 0,
        unclosed: unclosed === undefined ? '' : nameOf(unclosed),
      };
      const doubt = doubtAtEnd(choice, ending, this.stop);
      if (doubt === '') this.lastChoices.push(choice);
      this.obstacle = choice.isNew ? doubt : '';
      const wasKilled = this.stop !== undefined || exitCode === exitCodeOfSignal(SIGKILL);
      this.failedAsRestored = !wasKilled && this.isAsRestored();
    }
    const candidate = this.candidate;
    if (candidate !== undefined) this.lastChoices.push(candidate);
  }

  /** Does a turn's work on the last save, and gives the time until the next: Infinity when it is over. */
  finish(): number {
    if (this.isFinished) return Infinity;
    const pauseMs = this.transfer();
    if (this.encoder !== undefined) return pauseMs;
    const choice = this.lastChoices.shift();
    if (choice === undefined) {
      if (this.obstacle !== '') this.queue.tell(NOTE, this.obstacle);
      if (this.failedAsRestored) this.queue.tell(UNCHANGED, '');
      this.isFinished = true;
      return Infinity;
    }
    const isSaved =
      choice.entries.length === this.watch.saved.size &&
      choice.entries.every((entry) => this.watch.isSaved(entry));
    if (!choice.isNew || isSaved || this.startSending(choice)) this.lastChoices = [];
    return 0;
  }

  /** For the message of a step that has failed. */
  describe(): string {
    if (!this.isSending) this.transfer();
    const isUnfinished = this.encoder !== undefined || this.lastChoices.some(({ isNew }) => isNew);
    const cause = isUnfinished ? 'its last save ran out of time' : this.obstacle;
    const name = quote(this.name);
    if (this.savedMs === 0)
      return `${name} has no checkpoint: ${cause || 'the command wrote nothing to save'}`;
    const ageMs = Math.max(Date.now() - this.savedMs, 0);
    const age = this.savedMs < 0 ? 'as it was restored' : `${formatElapsed(ageMs)} old`;
    return `the checkpoint of ${name} is ${age}${cause === '' ? '' : `: ${cause}`}`;
  }

  private lookAfresh(): Choice | undefined {
    this.watch.abandonLook();
    return this.look(Infinity);
  }

  /** Undefined unless the look has ended. */
  private look(limitMs: number): Choice | undefined {
    try {
      if (!this.watch.lookOn(limitMs)) return undefined;
    } catch (error) {
      this.lookAt = performance.now() + Math.min(LOOK_EVERY_MS, this.intervalMs);
      this.noteObstacle(messageOf(error));
      return undefined;
    }
    const choice = new Choice(this.watch, this.marker);
    if (!this.hasEnded) this.consider(choice);
    return choice;
  }

  private consider(choice: Choice): void {
    const now = performance.now();
    const before = this.current;
    this.current = choice;
    const isDue = now >= this.dueAt && this.encoder === undefined;
    const isQuiet = this.quiet.see(
      before === undefined || !choice.isSameStateAs(before),
      isDue,
      now,
    );
    const obstacle = choice.obstacle || (this.stop?.doubtOf(choice, false) ?? '');
    const isWhole = isQuiet && obstacle === '';
    if (isWhole) this.candidate = choice;

    const isEager = choice.isNew && now >= this.dueAt - this.quiet.patienceMs && !isWhole;
    const usualMs = Math.max(
      Math.min(LOOK_EVERY_MS, this.intervalMs / 4),
      IDLE_SHARE * this.watch.lookMs,
    );
    const eagerMs = Math.max(this.quiet.lookEveryMs, EAGER_SHARE * this.watch.lookMs);
    const untilDueMs = Math.max(this.dueAt > now ? this.dueAt - now : this.intervalMs, eagerMs);
    this.lookAt =
      now + (isEager || this.stop !== undefined ? eagerMs : Math.min(usualMs, untilDueMs));

    if (!choice.isNew) this.noteCurrent();
    else if (!isWhole && this.encoder === undefined) {
      const latest = choice.latest;
      this.noteObstacle(
        obstacle || `${latest === undefined ? 'a file' : nameOf(latest)} keeps changing`,
      );
    }
    // An earlier state serves only once the present one has kept us waiting.
    const candidate = this.candidate;
    const mayServe =
      isWhole || (this.stop === undefined && now >= this.dueAt + this.quiet.patienceMs);
    if (isDue && mayServe && candidate !== undefined && candidate.isNew)
      this.startSending(candidate);
  }

  private startSending(choice: Choice): boolean {
    this.candidate = undefined;
    const encoder = new SnapshotEncoder(this.area, choice);
    try {
      encoder.hold(this.watch);
    } catch (error) {
      encoder.close();
      if (!this.hasEnded || this.obstacle === '') this.noteFailure(messageOf(error));
      return false;
    }
    this.encoder = encoder;
    this.isSending = true;
    this.dueAt = this.stop === undefined ? performance.now() + this.intervalMs : 0;
    return true;
  }

  /** Gives the time until there may be more to do. */
  private transfer(): number {
    const encoder = this.encoder;
    if (encoder === undefined) return Infinity;
    try {
      const answer = this.queue.receive();
      if (answer !== NONE) this.conclude(encoder, answer === STORED, this.queue.payload.toString());
      else if (!this.isSending || !this.queue.hasRoom()) return this.queue.pauseMs();
      else {
        const size = encoder.fill(this.queue.draft());
        this.queue.send(encoder.isDone ? LAST : PART, size);
        this.isSending = !encoder.isDone;
      }
    } catch (error) {
      if (!this.isSending) return this.queue.pauseMs();
      this.stopSending(encoder, messageOf(error));
    }
    return 0;
  }

  private stopSending(encoder: SnapshotEncoder, cause: string): void {
    encoder.close();
    if (this.isSending) this.queue.fail(cause);
    this.isSending = false;
  }

  private conclude(encoder: SnapshotEncoder, isStored: boolean, cause: string): void {
    this.stopSending(encoder, cause);
    this.encoder = undefined;
    if (!isStored) {
      if (!this.hasEnded || this.lastChoices.length === 0) this.noteFailure(cause);
      // The store may have lost a piece of a KEPT file.
      if (encoder.isDone && this.failures === FAILURES_BEFORE_REREAD) this.watch.forgetStore();
      return;
    }
    this.watch.noteStored(encoder.choice.entries);
    this.savedMs = encoder.choice.takenMs;
    this.failures = 0;
    // It was compared with the save before.
    if (!this.hasEnded) this.candidate = undefined;
    if (!this.hasEnded) this.noteCurrent();
  }

  /** The first try again comes at once, since the change that spoilt a save is often followed by a pause. */
  private noteFailure(cause: string): void {
    const pauseMs = this.stop === undefined ? this.intervalMs / 2 : RETRY_WHEN_STOPPING_MS;
    this.dueAt = performance.now() + (++this.failures === 1 ? 0 : pauseMs);
    this.noteObstacle(cause);
  }

  private noteCurrent(): void {
    this.obstacle = '';
    this.noteEveryMs = INTERVALS_BEFORE_NOTE * this.intervalMs;
    this.noteAt = performance.now() + this.noteEveryMs;
  }

  private noteObstacle(cause: string): void {
    this.obstacle = cause;
    if (this.hasEnded || this.encoder !== undefined || performance.now() < this.noteAt) return;
    this.noteEveryMs *= 2;
    this.noteAt = performance.now() + this.noteEveryMs;
    this.queue.tell(NOTE, cause);
  }

  private isAsRestored(): boolean {
    const files = this.watch.entries.filter(({ kind }) => kind === 'file');
    const areAllThere = files.filter(({ bornMs }) => bornMs === 0).length === this.filesAtStart;
    return areAllThere && files.every(({ isLog, revision }) => isLog || revision === 0);
  }
}
