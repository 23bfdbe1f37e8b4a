import { Changes } from '../channel/changes.ts';
import type { Phase } from '../channel/life.ts';
import { Peer } from '../channel/life.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import { requestSignal } from '../osspecific/signal-requests.ts';
import { system } from '../osspecific/system.ts';
import { MAIN, mainNames, WAIT } from '../pod/template.ts';
import type { Step } from './step.ts';

/** The containers that `wait` waits for. */
export class Mains implements Disposable {
  private readonly step: Step;
  private readonly peers: Peer[];
  private readonly changes: Changes;

  constructor(step: Step) {
    this.step = step;
    this.peers = mainNames(step.template).map(
      (name) => new Peer(step.paths, name, system.signs, WAIT),
    );
    for (const peer of this.peers) sharedVolume(step.paths).makeFolder(peer.folder);
    this.changes = new Changes(this.peers.map((peer) => peer.folder));
  }

  /** Says whether all had ended before any of `signals` was aborted. */
  untilEnded(...signals: AbortSignal[]): Promise<boolean> {
    return this.changes.until(() => this.named('pending', 'running').length === 0, ...signals);
  }

  /** The same, but one that never started counts as ended. */
  untilNoneRuns(...signals: AbortSignal[]): Promise<boolean> {
    return this.changes.until(() => this.named('running').length === 0, ...signals);
  }

  signal(signal: number, ...phases: Phase[]): void {
    for (const name of this.named(...phases)) requestSignal(this.step.paths, name, signal);
  }

  named(...phases: Phase[]): string[] {
    return this.peers
      .filter((peer) => phases.includes(peer.state().phase))
      .map((peer) => peer.name);
  }

  /** Undefined unless it has exited. */
  exitCodeOf(container: string): number | undefined {
    const state = this.peers.find((peer) => peer.name === container)?.state();
    return state?.phase === 'exited' ? state.exitCode : undefined;
  }

  phaseOfMain(): Phase {
    return this.peers.find((peer) => peer.name === MAIN)?.state().phase ?? 'exited';
  }

  [Symbol.dispose](): void {
    this.changes[Symbol.dispose]();
  }
}
