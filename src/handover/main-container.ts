import { leaveMark, makeFolder } from '../base/files.ts';
import { every } from '../base/timers.ts';
import { Changes } from '../channel/changes.ts';
import { Peer } from '../channel/life.ts';
import { BEAT_EVERY_MS, Pulse } from '../channel/pulse.ts';
import { system } from '../osspecific/system.ts';
import type { Paths } from '../pod/paths.ts';
import { outputsFolder } from '../pod/paths.ts';
import { MAIN, WAIT } from '../pod/template.ts';
import { releaseMark } from './protocol.ts';

/** Once the step is told to end, an emissary that is silent for this long is given up. */
const PATIENCE_MS = 15_000;

/** Our end of the hand-over. While this exists, the emissary of `main` knows that we are at work. */
export class MainContainer implements Disposable {
  private readonly paths: Paths;
  private readonly stop: AbortSignal;
  private readonly peer: Peer;
  private readonly pulse: Pulse;
  private readonly beating: Disposable;
  private changes: Changes | undefined;

  constructor(paths: Paths, stop: AbortSignal) {
    this.paths = paths;
    this.stop = stop;
    this.peer = new Peer(paths, MAIN, system.signs, WAIT);
    this.pulse = new Pulse(paths, MAIN);
    makeFolder(outputsFolder(paths));
    const own = new Pulse(paths, WAIT);
    own.beat();
    this.beating = every(BEAT_EVERY_MS, () => own.beat());
  }

  readonly untilLeft = (isDone: () => boolean): Promise<boolean> => {
    // Not sooner: while the command runs, each line of its log would wake us.
    this.changes ??= new Changes([outputsFolder(this.paths), this.peer.folder]);
    return this.changes.until(() => isDone() || !this.peer.stays() || this.isSilent());
  };

  release(): void {
    leaveMark(releaseMark(this.paths));
  }

  [Symbol.dispose](): void {
    this.beating[Symbol.dispose]();
    this.changes?.[Symbol.dispose]();
  }

  private isSilent(): boolean {
    return this.stop.aborted && this.pulse.silenceMs() > PATIENCE_MS;
  }
}
