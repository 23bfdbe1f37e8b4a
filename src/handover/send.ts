import { reasonOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { hasEnded, isWaitDead, Peer } from '../channel/life.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Files, LifeSigns, Pipes } from '../osspecific/host.ts';
import { BROKEN } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import type { Parameter, Template } from '../pod/template.ts';
import { hasUploads, MAIN, mainNames, WAIT } from '../pod/template.ts';
import { deflateFrames } from '../tree/deflate-frames.ts';
import { TreeEncoder } from '../tree/encoder.ts';
import { DEFLATED_PIECE_BYTES } from '../tree/format.ts';
import { selecting } from '../tree/selection.ts';
import type { FileMaker } from '../tree/writer.ts';
import { Queue } from './checkpoint/queue.ts';
import { restoreCheckpoint } from './checkpoint/restore.ts';
import { CheckpointSender } from './checkpoint/send.ts';
import { copyRest, PIECE_BYTES, Snapshots } from './copies.ts';
import { isOnVolume } from './on-volume.ts';
import { handOverParameters, reserveParameterSpace } from './parameters.ts';
import {
  artifactFiles,
  BEAT_EVERY_MS,
  BLANK,
  COPIED,
  DEFLATE,
  DONE,
  ENDING_SILENCE_MS,
  OFFERED,
  OtherState,
  OwnState,
  SAVING,
  statesFolder,
  STAYING,
  stoppedMark,
  UNSEEN_SILENCE_MS,
  WAIT_SILENCE_MS,
} from './protocol.ts';

const SNAPSHOT_EVERY_MS = 400;
/** Where no watch tells of the request, the upload would otherwise start half a second late. */
const LOOK_FOR_REQUEST_MS = 20;

/** What the sender needs of the emissary. */
export interface Surroundings {
  paths: Paths;
  container: string;
  log: Log;
  files: Files;
  maker: FileMaker;
  signs: LifeSigns;
  /** Without these, artifacts go as copies. */
  pipes: Pipes | undefined;
  hasWholeCore: () => boolean;
  watch: (folder: string) => void;
  /** Returns when there is news, one of `writes` has room, or the time is up. */
  sleep: (writes: number[], timeoutMs: number) => void;
  /** The `performance.now()` at which the kubelet may kill this container, or Infinity. */
  killAt: () => number;
}

interface Offer {
  index: number;
  path: string;
  /** They list only what is to be saved. */
  files: Files;
}

/**
 * The emissary's side: it brings to `wait` the outputs that only this container can reach. It also
 * keeps the container alive until they are stored, since a mesh proxy may be stopped when it exits.
 * Only `restore` throws, so nothing changes the command's exit code.
 */
export class Sender {
  private readonly around: Surroundings;
  private readonly template: Template;
  private readonly parameters: Parameter[];
  private readonly own: OwnState;
  private readonly wait: OtherState;
  private readonly snapshots = new Snapshots();
  private readonly checkpoints: CheckpointSender[] = [];
  private exitCode = -1;
  private wasSignalled = false;
  private isStopped = false;
  private nextSnapshotAt = 0;
  private offered: Offer[] = [];
  private isStaying = false;
  private mayLinger = false;
  private leaveAt = Infinity;

  constructor(around: Surroundings, template: Template) {
    const { paths, container } = around;
    this.around = around;
    this.template = template;
    this.parameters = template.parameters.filter(({ path }) => container === MAIN && path !== '');
    this.own = new OwnState(paths, container, template.outputArtifacts.length);
    this.wait = new OtherState(paths, WAIT);
    if (this.parameters.length > 0) reserveParameterSpace(paths);
  }

  /** Puts the checkpoints in place. `sleep` gives false if the step is told to end, and so does this. */
  restore(sleep: (ms: number) => boolean): boolean {
    const { paths, container, files, maker } = this.around;
    const sleepForWait = (ms: number): boolean => {
      if (!this.isWaitThere(UNSEEN_SILENCE_MS)) throw new Error('the wait container is gone');
      return sleep(ms);
    };
    let index = -1;
    for (const artifact of this.template.outputArtifacts) {
      index++;
      if (container !== MAIN || artifact.options.checkpointMs === 0) continue;
      const queue = new Queue(paths, index, 'emissary');
      if (!restoreCheckpoint(queue, artifact, files, maker, sleepForWait)) return false;
      const checkpoint = new CheckpointSender(queue, files, artifact);
      checkpoint.begin();
      this.checkpoints.push(checkpoint);
    }
    return true;
  }

  /**
   * Called at least twice a second while the command runs, and again within the time that it gives.
   * The kubelet's SIGKILL comes without warning, so the outputs of a step that `isStopping` are
   * copied often.
   */
  whileRunning(isStopping: boolean): number {
    const paths = this.around.paths;
    if (isStopping && performance.now() >= this.nextSnapshotAt) {
      this.sendParameters('snapshot');
      for (const { index, path, files } of this.outOfReach()) {
        this.snapshots.take(files, path, sharedVolume(paths), artifactFiles(paths, index).snapshot);
      }
      this.nextSnapshotAt = performance.now() + SNAPSHOT_EVERY_MS;
    }
    return this.advanceCheckpoints();
  }

  /** Comes before the command gets the first order to end. */
  noteStop(): void {
    if (this.isStaying || !mainNames(this.template).includes(this.around.container)) return;
    this.isStopped = true;
    sharedVolume(this.around.paths).mark(stoppedMark(this.around.paths));
    for (const each of this.checkpoints) each.noteStop();
  }

  noteEnd(exitCode: number, wasSignalled: boolean): void {
    this.exitCode = exitCode;
    this.wasSignalled = wasSignalled;
  }

  /** Comes before the exit code, so that `wait` knows what to expect once it sees that. */
  offer(): void {
    const { paths, container, pipes } = this.around;
    this.sendParameters('final');
    const member = this.template.mains.find(({ name }) => name === container);
    if (member === undefined || !hasUploads(this.template)) return;
    this.isStaying = true;
    this.mayLinger = member.mayLinger;
    this.offered = this.outOfReach();
    this.around.watch(statesFolder(paths));
    this.own.setStage(this.checkpoints.length > 0 ? SAVING : STAYING);
    for (const { index } of this.offered) {
      if (this.mayLinger && pipes !== undefined) pipes.make(artifactFiles(paths, index).pipe);
      this.own.setArtifact(index, OFFERED);
    }
  }

  /** Comes after the exit code. */
  send(): void {
    if (this.checkpoints.length > 0) this.finishCheckpoints();
    // Nothing is uploaded before a containerSet's last member has ended, so only that one lingers.
    if (this.mayLinger) this.mayLinger = this.haveOthersEnded();
    for (const { index, path, files } of this.offered) {
      const encoder = new TreeEncoder(files, path);
      try {
        this.sendArtifact(index, encoder);
      } catch (error) {
        const fields = { path, error: reasonOf(error) };
        this.around.log.warn('failed to hand an artifact over', fields);
      }
      encoder.close();
      this.own.setArtifact(index, COPIED);
    }
  }

  linger(): void {
    if (!this.isStaying) return;
    while (this.wait.stage() !== DONE && this.mayWait()) this.around.sleep([], BEAT_EVERY_MS);
    this.own.setStage(BLANK);
  }

  /** The next attempt needs these more than the outputs, so they go first. */
  private finishCheckpoints(): void {
    for (const each of this.checkpoints) each.noteEnd(this.exitCode, this.wasSignalled);
    while (
      (this.exitCode !== 0 || this.isStopped) &&
      this.hasTime() &&
      this.isWaitThere(ENDING_SILENCE_MS)
    ) {
      const pauseMs = this.advanceCheckpoints();
      if (pauseMs === Infinity) break;
      this.own.beat();
      this.around.sleep([], Math.min(pauseMs, BEAT_EVERY_MS));
    }
    this.own.setStage(STAYING);
  }

  private advanceCheckpoints(): number {
    let pauseMs = Infinity;
    for (const each of this.checkpoints) pauseMs = Math.min(pauseMs, each.advance());
    return pauseMs;
  }

  /** Spares the copy of one that `wait` will surely decline. */
  private isWanted(index: number): boolean {
    const when = this.template.outputArtifacts[index]?.options.when;
    return when !== 'success' || (this.exitCode === 0 && !this.isStopped);
  }

  private isWaitThere(silenceLimitMs: number): boolean {
    const { paths, container, signs } = this.around;
    return !isWaitDead(paths, container, signs) && this.wait.silenceMs() < silenceLimitMs;
  }

  private sendParameters(occasion: 'snapshot' | 'final'): void {
    if (this.parameters.length === 0) return;
    try {
      handOverParameters(this.around.paths, this.parameters, occasion);
    } catch (error) {
      const fields = { error: reasonOf(error) };
      if (occasion === 'final') this.around.log.warn('failed to hand the parameters over', fields);
    }
  }

  /** Through the pipe for as long as we may wait for its reader, and the rest as a copy. */
  private sendArtifact(index: number, encoder: TreeEncoder): void {
    const { paths, pipes } = this.around;
    const files = artifactFiles(paths, index);
    let unsent: Buffer = Buffer.alloc(0);
    if (pipes !== undefined && this.awaitRequest(index)) {
      // This fails where pipes don't cross between containers, as under gVisor.
      const pipe = pipes.openForWriting(files.pipe);
      const deflates = this.wait.artifact(index) === DEFLATE && this.around.hasWholeCore();
      if (pipe >= 0) unsent = this.pump(encoder, pipes, pipe, deflates);
    }
    if ((encoder.isDone && unsent.length === 0) || this.wait.artifact(index) === DONE) return;
    copyRest(sharedVolume(paths), files.copy, unsent, encoder, () => this.own.beat());
  }

  private awaitRequest(index: number): boolean {
    while (this.mayWait()) {
      if (this.wait.artifact(index) !== BLANK) return true;
      this.around.sleep([], LOOK_FOR_REQUEST_MS);
    }
    return false;
  }

  /** Closes the pipe, and gives what was encoded but not written. */
  private pump(encoder: TreeEncoder, pipes: Pipes, pipe: number, deflates: boolean): Buffer {
    if (deflates) this.around.log.debug('deflating an artifact for wait', {});
    const buffer = Buffer.alloc(deflates ? DEFLATED_PIECE_BYTES : PIECE_BYTES);
    const packed = Buffer.alloc(deflates ? buffer.length : 0);
    const nextPiece = (): Buffer => {
      const frames = buffer.subarray(0, encoder.fill(buffer));
      return deflates ? packed.subarray(0, deflateFrames(frames, packed, pipes.deflate)) : frames;
    };
    let unsent: Buffer = Buffer.alloc(0);
    while ((unsent.length > 0 || !encoder.isDone) && this.hasTime()) {
      this.own.beat();
      if (unsent.length === 0) unsent = nextPiece();
      if (unsent.length === 0) continue;
      const count = pipes.write(pipe, unsent);
      if (count === BROKEN || (count === 0 && !this.mayWait())) break;
      unsent = unsent.subarray(count);
      if (unsent.length > 0) this.around.sleep([pipe], BEAT_EVERY_MS);
    }
    pipes.close(pipe);
    return unsent;
  }

  /** Once false, always false. */
  private mayWait(): boolean {
    this.own.beat();
    this.mayLinger = this.mayLinger && this.hasTime() && this.isWaitThere(WAIT_SILENCE_MS);
    return this.mayLinger;
  }

  /** A SIGKILL would replace the command's exit code by 137. Half of the time is left for the copies. */
  private hasTime(): boolean {
    const now = performance.now();
    if (this.leaveAt === Infinity) this.leaveAt = (now + this.around.killAt()) / 2;
    return now < this.leaveAt;
  }

  private haveOthersEnded(): boolean {
    const { paths, container, signs } = this.around;
    return mainNames(this.template).every(
      (name) => name === container || hasEnded(new Peer(paths, name, signs, container).state()),
    );
  }

  /** The artifacts that `wait` can't read in place. */
  private outOfReach(): Offer[] {
    const { outputArtifacts, mounts } = this.template;
    if (this.around.container !== MAIN) return [];
    return outputArtifacts
      .map(({ path, options }, index): Offer => {
        return { index, path, files: selecting(this.around.files, path, options) };
      })
      .filter(({ index }) => this.isWanted(index))
      .filter(({ path }) => path !== '' && !isOnVolume(path, mounts));
  }
}
