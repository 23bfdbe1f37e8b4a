// How the other containers know that `wait`, or the supervisor, is at work: it rewrites one file.
import { sharedVolume } from '../osspecific/beneath.ts';
import type { LifeSigns } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder } from '../pod/paths.ts';
import { WAIT } from '../pod/template.ts';
import { isWaitDead } from './life.ts';

export const BEAT_EVERY_MS = 500;
/** Longer than Node takes to start with a hundredth of a core. */
export const GONE_AFTER_MS = 60_000;

/** In place, so that it works on a full disk. A failed write is silent. */
export function beat(paths: Paths, count: number): void {
  sharedVolume(paths).overwrite(beatFile(paths), Buffer.from(String(count)));
}

/** Listens to the beat, from a user's container. */
export class Heartbeat {
  private readonly paths: Paths;
  private readonly container: string;
  private readonly signs: LifeSigns;
  private readonly now: () => number;
  private heard = '';
  private heardAt = -1;

  constructor(paths: Paths, container: string, signs: LifeSigns, now: () => number) {
    this.paths = paths;
    this.container = container;
    this.signs = signs;
    this.now = now;
  }

  /** Counts from the first call at the earliest. Infinity once the kernel shows that it is dead. */
  silenceMs(): number {
    if (isWaitDead(this.paths, this.container, this.signs)) return Infinity;
    const text = sharedVolume(this.paths).text(beatFile(this.paths));
    if (this.heardAt < 0 || text !== this.heard) this.heardAt = this.now();
    this.heard = text;
    return this.now() - this.heardAt;
  }

  isGone(): boolean {
    return this.silenceMs() >= GONE_AFTER_MS;
  }
}

function beatFile(paths: Paths): string {
  return `${containerFolder(paths, WAIT)}/beat`;
}
