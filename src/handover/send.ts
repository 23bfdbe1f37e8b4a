import { reasonOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import type { Heartbeat } from '../channel/heartbeat.ts';
import { BEAT_EVERY_MS } from '../channel/heartbeat.ts';
import { hasEnded, Peer } from '../channel/life.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Files, LifeSigns, Pipes } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import type { ArtifactEntry, Parameter, Template } from '../pod/template.ts';
import { hasUploads, MAIN, mainNames, WAIT } from '../pod/template.ts';
import { ArtifactSender } from './artifact-sender.ts';
import type { FileMaker } from './checkpoint/writer.ts';
import { Snapshots } from './copies.ts';
import { isOnVolume } from './on-volume.ts';
import { handOverParameters, reserveParameterSpace } from './parameters.ts';
import { Patience } from './patience.ts';
import {
  artifactFiles,
  BLANK,
  DONE,
  OtherState,
  OwnState,
  SAVING,
  statesFolder,
  STAYING,
} from './protocol.ts';
import { Resumed } from './resumed.ts';

const SNAPSHOT_EVERY_MS = 400;
/** Where no watch tells of the request, the upload would otherwise start half a second late. */
const LOOK_FOR_REQUEST_MS = 20;

/** What the sender needs of the emissary. */
export interface SenderContext {
  paths: Paths;
  container: string;
  log: Log;
  files: Files;
  maker: FileMaker;
  signs: LifeSigns;
  heartbeat: Heartbeat;
  /** In milliseconds. It never goes back. */
  now: () => number;
  /** Without these, artifacts go as copies. */
  pipes: Pipes | undefined;
  hasWholeCore: () => boolean;
  watch: (folder: string) => void;
  /** Returns when there is news, one of `writes` has room, or the time is up. */
  sleep: (writes: number[], timeoutMs: number) => void;
  /** The time at which the kubelet may kill this container, or Infinity. */
  killAt: () => number;
}

/**
 * The emissary's side: it brings to `wait` the outputs that only this container can reach. It also
 * keeps the container alive until they are stored, since a mesh proxy may be stopped when it exits.
 * Only `restore` throws, so nothing changes the command's exit code.
 */
export class Sender {
  private readonly around: SenderContext;
  private readonly template: Template;
  private readonly parameters: Parameter[];
  private readonly own: OwnState;
  private readonly wait: OtherState;
  private readonly snapshots = new Snapshots();
  private readonly resumed = new Resumed();
  private hasSucceeded = false;
  private nextSnapshotAt = 0;
  private readonly artifacts: ArtifactSender[] = [];
  private readonly patience: Patience;
  private isStaying = false;

  constructor(around: SenderContext, template: Template) {
    const { paths, container } = around;
    this.around = around;
    this.template = template;
    this.parameters = template.parameters.filter(({ path }) => container === MAIN && path !== '');
    this.own = new OwnState(paths, container, template.outputArtifacts.length);
    this.wait = new OtherState(paths, WAIT);
    this.patience = new Patience(around.heartbeat, around.now, around.killAt);
    if (this.parameters.length > 0) reserveParameterSpace(paths);
  }

  /** Puts the checkpoints and caches in place. `sleep` gives false if the step is told to end, and so does this. */
  restore(sleep: (ms: number) => boolean): boolean {
    const { paths, container, log, files, maker } = this.around;
    const sleepForWait = (ms: number): boolean => {
      if (this.around.heartbeat.isGone()) throw new Error('the wait container is gone');
      return sleep(ms);
    };
    if (container !== MAIN) return true;
    return this.resumed.restore({ paths, log, files, maker }, this.template, sleepForWait);
  }

  /**
   * Called at least twice a second while the command runs, and again within the time that it gives.
   * The kubelet's SIGKILL comes without warning, so the outputs of a step that `isStopping` are
   * copied often.
   */
  whileRunning(isStopping: boolean, hasExited: boolean): number {
    const { paths, files, now } = this.around;
    if (isStopping && now() >= this.nextSnapshotAt) {
      this.sendParameters('snapshot');
      this.template.outputArtifacts.forEach((artifact, index) => {
        if (!this.isToBeSent(artifact)) return;
        const { snapshot } = artifactFiles(paths, index);
        this.snapshots.take(files, artifact.path, artifact.options, sharedVolume(paths), snapshot);
      });
      this.nextSnapshotAt = now() + SNAPSHOT_EVERY_MS;
    }
    // A crash closes every file, and a look would then take a torn one for finished.
    return hasExited ? Infinity : this.resumed.advance();
  }

  /** Comes before the command gets the first order to end. */
  noteStop(): void {
    if (this.isStaying || !mainNames(this.template).includes(this.around.container)) return;
    this.resumed.noteStop();
  }

  noteEnd(exitCode: number, wasSignalled: boolean): void {
    this.resumed.noteEnd(exitCode, wasSignalled);
  }

  /** Empty unless the step has failed, and has checkpoints. */
  describeCheckpoints(): string {
    return this.hasSucceeded ? '' : this.resumed.describeCheckpoints();
  }

  /** Comes before the step's exit code, so that `wait` knows what to expect once it sees that. */
  offer(exitCode: number): void {
    const { paths, container } = this.around;
    this.hasSucceeded = exitCode === 0;
    this.sendParameters('final');
    const member = this.template.mains.find(({ name }) => name === container);
    if (member === undefined || !hasUploads(this.template)) return;
    this.isStaying = true;
    this.patience.isAllowed = member.mayLinger;
    this.around.watch(statesFolder(paths));
    this.own.setStage(this.resumed.isEmpty() ? STAYING : SAVING);
    this.template.outputArtifacts.forEach((artifact, index) => {
      if (!this.isToBeSent(artifact)) return;
      const { log, files, pipes, hasWholeCore, sleep } = this.around;
      const { own, wait, patience } = this;
      const context = { paths, log, files, pipes, hasWholeCore, sleep, own, wait, patience };
      const sender = new ArtifactSender(context, artifact, index);
      sender.offer();
      this.artifacts.push(sender);
    });
  }

  /** Comes after the exit code. */
  send(): void {
    if (!this.resumed.isEmpty()) this.finishResumed();
    // Nothing is uploaded before a containerSet's last member has ended, so only that one lingers.
    if (this.patience.isAllowed) this.patience.isAllowed = this.haveOthersEnded();
    for (const each of this.artifacts) {
      while (each.awaitsRequest() && this.serveRereads())
        this.around.sleep([], LOOK_FOR_REQUEST_MS);
      each.send();
    }
  }

  linger(): void {
    if (!this.isStaying) return;
    while (this.wait.stage() !== DONE && this.serveRereads()) this.around.sleep([], BEAT_EVERY_MS);
    this.own.setStage(BLANK);
  }

  /** Says whether we may go on waiting. */
  private serveRereads(): boolean {
    this.own.beat();
    if (this.patience.mayWait()) for (const each of this.artifacts) each.sendAgainIfAsked();
    return this.patience.mayWait();
  }

  /** The next attempt needs its checkpoints more than the outputs, so they go first. */
  private finishResumed(): void {
    while (this.patience.hasTime() && !this.around.heartbeat.isGone()) {
      const pauseMs = this.resumed.finish(this.hasSucceeded);
      if (pauseMs === Infinity) break;
      this.own.beat();
      this.around.sleep([], Math.min(pauseMs, BEAT_EVERY_MS));
    }
    this.own.setStage(STAYING);
  }

  /** Those that `wait` can't read in place, unless it will surely decline them. */
  private isToBeSent({ path, options }: ArtifactEntry): boolean {
    if (this.around.container !== MAIN || path === '') return false;
    if (options.when === 'never' || (options.when === 'success' && !this.hasSucceeded))
      return false;
    return !isOnVolume(path, this.template.mounts);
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

  private haveOthersEnded(): boolean {
    const { paths, container, signs } = this.around;
    return mainNames(this.template).every(
      (name) => name === container || hasEnded(new Peer(paths, name, signs, container).state()),
    );
  }
}
