import { existsSync } from 'node:fs';
import { messageOf, quote } from '../../base/errors.ts';
import type { Files } from '../../osspecific/host.ts';
import { SIGKILL, SIGTERM } from '../../osspecific/signals.ts';
import { exitCodeOfSignal } from '../../pod/exit-codes.ts';
import type { ArtifactEntry } from '../../pod/template.ts';
import { TreeEncoder } from '../../tree/encoder.ts';
import type { Survey } from '../../tree/format.ts';
import { isUnchanged } from '../../tree/format.ts';
import { selecting } from '../../tree/selection.ts';
import { Walk } from '../../tree/walk.ts';
import { fileBeingWritten } from './open-files.ts';
import type { Queue } from './queue.ts';
import { LAST, NONE, NOTE, PART, STORED } from './queue.ts';
import { QuietWatch } from './quiet.ts';

/** The command's output and signals wait no longer than this for us. */
const TURN_MS = 20;
/** A change so close to the order to end may be part of a write that the order cut off. */
const NEAR_STOP_MS = 250;
const INTERVALS_BEFORE_NOTE = 3;
const CHANGING = 'its files keep changing';
const NO_STATE: Survey = { entries: 0, bytes: 0, changedMs: NaN };

/**
 * The emissary's side of one checkpoint. A save goes through these stages: it looks until the files
 * are quiet, sends them, checks that they are still the same, and awaits the answer of `wait`.
 */
export class CheckpointSender {
  private readonly artifact: ArtifactEntry;
  private readonly allFiles: Files;
  private readonly files: Files;
  private readonly queue: Queue;
  private readonly intervalMs: number;
  private readonly quiet: QuietWatch;
  private stage: 'idle' | 'looking' | 'sending' | 'checking' | 'answer' = 'idle';
  private walk: Walk | undefined = undefined;
  private walkedAt = 0;
  private encoder: TreeEncoder | undefined = undefined;
  /** The last frames wait in the queue's draft for the check. */
  private heldBytes = 0;
  private stored: Survey = NO_STATE;
  private sent: Survey = NO_STATE;
  private dueAt = 0;
  private failures = 0;
  private currentAt = 0;
  private intervalsBeforeNote = INTERVALS_BEFORE_NOTE;
  /** The time of day at which the step was told to end, or 0. */
  private stoppedMs = 0;
  private wasWritingAtStop = false;
  private hasEnded = false;
  private wasCutOff = false;
  private owesLastSave = false;

  constructor(queue: Queue, files: Files, artifact: ArtifactEntry) {
    this.artifact = artifact;
    this.allFiles = files;
    this.files = selecting(files, artifact.path, artifact.options);
    this.queue = queue;
    this.intervalMs = artifact.options.checkpointMs;
    this.quiet = new QuietWatch(this.intervalMs);
  }

  /** Comes just before the command starts. What is at the path now needs no save. */
  begin(): void {
    this.stored = this.surveyNow();
    this.rest();
  }

  /** Does a turn's work, and gives the time until the next: Infinity after the last. Never throws. */
  advance(): number {
    try {
      this.hearAnswer();
      if (this.stage === 'answer') return this.queue.pauseMs();
      if (this.stage === 'sending') return this.sendParts();
      if (this.stage === 'idle') {
        if (this.hasEnded && !this.owesLastSave) return Infinity;
        if (performance.now() < this.dueAt) return Math.max(this.dueAt - performance.now(), 0);
        this.startWalk('looking');
      }
      const state = this.walkOn();
      if (state === undefined) return 0;
      if (this.stage === 'checking') this.conclude(state);
      else if (this.hasEnded) this.considerLast(state);
      else this.consider(state);
    } catch (error) {
      this.giveUp(messageOf(error));
    }
    return 0;
  }

  /** Comes just before the command gets the order to end. From now on each change is saved. */
  noteStop(): void {
    this.wasWritingAtStop = this.beingWritten() !== '';
    this.stoppedMs = Date.now();
    this.dueAt = 0;
  }

  /**
   * Only a step that was told to end gets a last save. One that failed by itself may have done so
   * in the middle of a write, and one that succeeded needs none.
   */
  noteEnd(exitCode: number, wasSignalled: boolean): void {
    // A shell or a launcher exits with the code of a child that a signal has killed.
    const mayBeChilds = this.wasWritingAtStop && exitCode === exitCodeOfSignal(SIGTERM);
    this.wasCutOff = wasSignalled || mayBeChilds || exitCode === exitCodeOfSignal(SIGKILL);
    this.hasEnded = true;
    this.owesLastSave = this.stoppedMs > 0;
    const isOutdated = this.stage === 'sending' && !isUnchanged(this.sent, this.surveyNow());
    if (isOutdated) this.giveUp(CHANGING);
    if (this.stage === 'idle' || this.stage === 'looking') this.lookAgainIn(0);
  }

  private consider(state: Survey): void {
    if (!this.isNew(state)) {
      this.rest();
      return;
    }
    const isQuiet = this.quiet.see(state);
    const open = isQuiet ? this.beingWritten() : '';
    // The order may have killed the writer, and left its shell alive.
    const isTorn = this.wasWritingAtStop && state.changedMs < this.stoppedMs + NEAR_STOP_MS;
    if (isQuiet && open === '' && !isTorn) {
      this.startSending(state);
      return;
    }
    // A large tree that takes long to look at must leave the processor to the command.
    this.lookAgainIn(Math.max(this.quiet.lookEveryMs, 4 * (performance.now() - this.walkedAt)));
    this.noteIfLate(open === '' ? CHANGING : `${quote(open)} is open for writing`);
  }

  private considerLast(state: Survey): void {
    this.lookAgainIn(TURN_MS);
    // A later change could not be told from one so recent.
    if (state.entries > 0 && Number.isNaN(state.changedMs)) return;
    this.owesLastSave = false;
    if (!this.isNew(state)) return;
    const isOneFile = state.entries <= 2 && this.stored.entries <= 2;
    const wholeUntilMs = this.stoppedMs - (isOneFile ? 0 : NEAR_STOP_MS);
    const mayBeTorn = this.wasCutOff && (this.wasWritingAtStop || state.changedMs > wholeUntilMs);
    if (mayBeTorn) this.queue.tell(NOTE, 'the command was ended while it may have been writing');
    else this.startSending(state);
  }

  private startSending(state: Survey): void {
    this.sent = state;
    this.encoder = new TreeEncoder(this.files, this.artifact.path);
    this.stage = 'sending';
  }

  private sendParts(): number {
    const encoder = this.encoder;
    if (encoder === undefined || !this.queue.hasRoom()) return this.queue.pauseMs();
    this.heldBytes = encoder.fill(this.queue.draft());
    if (encoder.isDone) this.startWalk('checking');
    else if (this.heldBytes > 0) this.queue.send(PART, this.heldBytes);
    return 0;
  }

  private conclude(state: Survey): void {
    if (!isUnchanged(this.sent, state)) throw new Error(CHANGING);
    this.queue.send(LAST, this.heldBytes);
    this.stage = 'answer';
  }

  private hearAnswer(): void {
    const answer = this.stage === 'idle' || this.stage === 'looking' ? NONE : this.queue.receive();
    if (answer === NONE) return;
    if (answer === STORED) {
      this.stored = this.sent;
      this.rest();
      return;
    }
    const cause = this.queue.payload.toString();
    this.giveUp(cause);
    // The best chance is right after the change that spoilt this save.
    this.lookAgainIn(++this.failures === 1 ? 0 : this.intervalMs / 2);
    this.noteIfLate(cause);
  }

  private giveUp(cause: string): void {
    this.encoder?.close();
    if (this.stage === 'sending' || this.stage === 'checking') {
      this.stage = 'answer';
      this.queue.fail(cause);
    } else {
      if (this.stage === 'looking') this.owesLastSave = false;
      this.lookAgainIn(this.intervalMs / 2);
      if (this.stage === 'idle') this.noteIfLate(cause);
    }
  }

  /** The store has all that there is to save. */
  private rest(): void {
    this.failures = 0;
    this.currentAt = performance.now();
    this.intervalsBeforeNote = INTERVALS_BEFORE_NOTE;
    this.lookAgainIn(Math.max(this.intervalMs - this.quiet.restart(), this.quiet.lookEveryMs));
  }

  private lookAgainIn(ms: number): void {
    this.stage = 'idle';
    this.dueAt = performance.now() + (this.stoppedMs > 0 ? Math.min(ms, NEAR_STOP_MS) : ms);
  }

  private noteIfLate(cause: string): void {
    if (performance.now() - this.currentAt < this.intervalsBeforeNote * this.intervalMs) return;
    this.intervalsBeforeNote *= 2;
    this.queue.tell(NOTE, cause);
  }

  private startWalk(stage: 'looking' | 'checking'): void {
    const path = this.artifact.path;
    this.stage = stage;
    this.walkedAt = performance.now();
    this.walk = existsSync(path) ? new Walk(this.files, path) : undefined;
  }

  /** Undefined until the walk has ended. */
  private walkOn(): Survey | undefined {
    const walk = this.walk;
    if (walk === undefined) return NO_STATE;
    for (const endAt = performance.now() + TURN_MS; performance.now() < endAt;) {
      if (walk.next() === undefined) return walk.survey();
    }
    return undefined;
  }

  private surveyNow(): Survey {
    try {
      const walk = new Walk(this.files, this.artifact.path);
      while (walk.next() !== undefined);
      return walk.survey();
    } catch {
      return NO_STATE;
    }
  }

  /** An empty file or folder replaces no checkpoint: the command is about to write the next. */
  private isNew(state: Survey): boolean {
    return state.bytes > 0 && !isUnchanged(this.stored, state);
  }

  private beingWritten(): string {
    try {
      return fileBeingWritten(this.allFiles, this.artifact.path, this.artifact.options);
    } catch {
      // It was removed just now.
      return this.artifact.path;
    }
  }
}
