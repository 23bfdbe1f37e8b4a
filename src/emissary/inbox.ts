import { Heartbeat } from '../channel/heartbeat.ts';
import { hasEnded, LOOK_EVERY_MS, Peer, proveSignsCross } from '../channel/life.ts';
import { POD_STOPPING, readNote } from '../channel/notes.ts';
import { OtherState, statesFolder } from '../handover/protocol.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Host } from '../osspecific/host.ts';
import { takeRequestedSignals } from '../osspecific/signal-requests.ts';
import { isEnding, SIGINT, SIGKILL, SIGQUIT, SIGTERM } from '../osspecific/signals.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder } from '../pod/paths.ts';
import type { EmissarySettings } from './settings.ts';

interface MainContainer {
  peer: Peer;
  handover: OtherState;
}

/** Everything that can tell the emissary to act: signals, requests, other containers, the clock. */
export class Inbox {
  /** The first signal that asked the step to end, or 0. */
  endingSignal = 0;
  isKilled = false;
  /** Whether it was the end of the main containers that stopped this sidecar. */
  hasOutlivedMains = false;
  /** The time at which the grace period ends. Infinity unless one is running. */
  killAt = Infinity;
  /** Called before the command gets the first SIGTERM or SIGKILL. */
  onStop: () => void = () => {};
  /** In milliseconds. It never goes back. */
  readonly now: () => number;
  readonly heartbeat: Heartbeat;

  private readonly host: Host;
  private readonly paths: Paths;
  private readonly settings: EmissarySettings;
  private nextLookAt = 0;
  private signsCross = false;
  private sparesCommand = false;
  private wasTerminated = false;
  private interruptedAt = -Infinity;
  private isEndingDue: () => boolean = () => true;
  private postponed: number[] = [];
  private outlived: MainContainer[] = [];

  constructor(host: Host, paths: Paths, settings: EmissarySettings, now: () => number) {
    this.now = now;
    this.heartbeat = new Heartbeat(paths, settings.container, host.signs, now);
    this.host = host;
    this.paths = paths;
    this.settings = settings;
    host.watch(containerFolder(paths, settings.container));
  }

  /** Starts to follow another container, whose news will end a `next`. */
  follow(name: string): Peer {
    const peer = new Peer(this.paths, name, this.host.signs, this.settings.container);
    sharedVolume(this.paths).makeFolder(peer.folder);
    this.host.watch(peer.folder);
    return peer;
  }

  /** Acts as on SIGTERM once all of these containers have ended. */
  stopAfter(names: string[]): void {
    this.outlived = names.map((name) => ({
      peer: this.follow(name),
      handover: new OtherState(this.paths, name),
    }));
    this.host.watch(statesFolder(this.paths));
    this.nextLookAt = 0;
  }

  /** From now on an order to kill acts as SIGTERM, and the command takes as long as it needs. */
  spareCommand(): void {
    this.sparesCommand = true;
  }

  /** From now on a SIGTERM or SIGKILL that isn't another container's request waits until `isDue`. */
  postponeEnding(isDue: () => boolean): void {
    this.isEndingDue = isDue;
  }

  /** Waits for news or a ready stream, and gives the signals that the command should get. */
  next(reads: number[], writes: number[], timeoutMs: number): number[] {
    const untilDue = Math.min(this.nextLookAt, this.killAt) - this.now();
    const wake = this.host.sleep(reads, writes, Math.max(0, Math.min(timeoutMs, untilDue)));
    const now = this.now();
    let signals = this.withoutPostponed(wake.signals);
    if (wake.filesChanged || now >= this.nextLookAt) {
      this.nextLookAt = now + LOOK_EVERY_MS;
      signals = signals.concat(this.look());
    }
    if (now >= this.killAt) signals = signals.concat([SIGKILL]);
    return signals
      .map((signal) => (signal === SIGKILL && this.sparesCommand ? SIGTERM : signal))
      .filter((signal) => this.admit(signal));
  }

  /** Waits while no command runs. Says whether `isDone` came true before an order to end. */
  waitUntil(isDone: () => boolean, limitMs: number): boolean {
    const endAt = this.now() + limitMs;
    this.next([], [], 0);
    while (this.endingSignal === 0 && !isDone() && this.now() < endAt) {
      this.next([], [], endAt - this.now());
    }
    return this.endingSignal === 0;
  }

  isStopping(): boolean {
    return this.isKilled || this.wasTerminated;
  }

  /**
   * The same, or the pod is being stopped in another way: by a signal that its image names as its
   * STOPSIGNAL, or by a preStop hook, of which only the SIGTERM to `wait` tells.
   */
  mayBeStopping(): boolean {
    if (this.isStopping() || readNote(this.paths, POD_STOPPING) !== '') return true;
    const sinceMs = this.now() - this.interruptedAt;
    return sinceMs !== Infinity && sinceMs < this.settings.graceMs();
  }

  /** A command may handle SIGHUP or SIGINT and go on. Only SIGTERM and SIGKILL are for good. */
  forgetHandledSignals(): void {
    if (!this.isStopping()) this.endingSignal = 0;
  }

  private withoutPostponed(arrived: number[]): number[] {
    const signals = this.postponed.concat(arrived);
    const endings = signals.filter((signal) => signal === SIGTERM || signal === SIGKILL);
    this.postponed = endings.length > 0 && !this.isEndingDue() ? endings : [];
    return signals.filter((signal) => !this.postponed.includes(signal));
  }

  private look(): number[] {
    const container = this.settings.container;
    if (!this.signsCross) this.signsCross = proveSignsCross(this.paths, container, this.host.signs);
    const signals = takeRequestedSignals(this.paths, container);
    // Not `every`: each peer must be looked at, so that it is seen alive.
    const ended = this.outlived.filter(
      (main) => hasEnded(main.peer.state()) && !main.handover.stays(main.peer, false),
    );
    if (ended.length > 0 && ended.length === this.outlived.length) {
      if (!this.isStopping()) this.hasOutlivedMains = true;
      signals.push(SIGTERM);
    }
    return signals;
  }

  private admit(signal: number): boolean {
    // The controller repeats SIGTERM, and a second one would break into the command's handler.
    if (signal === SIGTERM && this.isStopping()) return false;
    if ((signal === SIGTERM || signal === SIGKILL) && !this.isStopping()) this.onStop();
    if (signal === SIGTERM) {
      this.wasTerminated = true;
      if (!this.sparesCommand) this.killAt = this.now() + this.settings.graceMs();
    }
    if (signal === SIGINT || signal === SIGQUIT) this.interruptedAt = this.now();
    if (signal === SIGKILL) {
      this.isKilled = true;
      this.killAt = Infinity;
    }
    if (this.endingSignal === 0 && isEnding(signal)) this.endingSignal = signal;
    return true;
  }
}
