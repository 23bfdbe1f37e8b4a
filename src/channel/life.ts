import { closeSync } from 'node:fs';
import { writeAt } from '../base/files.ts';
import { parseInteger } from '../base/numbers.ts';
import type { Beneath } from '../osspecific/beneath.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { LifeSigns, PrepareSign } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder } from '../pod/paths.ts';
import { WAIT } from '../pod/template.ts';

/** Files are the truth, and are looked at this often. A watch only makes that sooner. */
export const LOOK_EVERY_MS = 500;

/** `lost` is an emissary that died without publishing an exit code. */
export type Phase = 'pending' | 'running' | 'exited' | 'lost';

export interface ContainerState {
  phase: Phase;
  /** Has a meaning only once the container has exited. */
  exitCode: number;
}

/** Makes a container's folder, with the file that its sign of life needs. */
export function prepareContainer(paths: Paths, container: string, prepare: PrepareSign): void {
  sharedVolume(paths).makeFolder(containerFolder(paths, container));
  sharedVolume(paths).at(signPath(paths, container), prepare);
}

export function showSign(paths: Paths, container: string, signs: LifeSigns): void {
  signs.hold(sharedVolume(paths), signPath(paths, container));
}

/** The emissary's first act. */
export function announceStart(
  paths: Paths,
  container: string,
  signs: LifeSigns,
  prepare: PrepareSign,
): void {
  const folder = containerFolder(paths, container);
  prepareContainer(paths, container, prepare);
  showSign(paths, container, signs);
  // Takes its block now, so that the exit code can be published on a disk that fills up.
  sharedVolume(paths).overwrite(`${folder}/exitcode.draft`, Buffer.from('0'));
  sharedVolume(paths).mark(`${folder}/started`);
}

/**
 * An emissary may die before anybody has looked at its sign. If it saw the sign of `wait`,
 * signs do cross between the two containers, and its own absence will count. Says whether it did.
 */
export function proveSignsCross(paths: Paths, container: string, signs: LifeSigns): boolean {
  const shared = sharedVolume(paths);
  const isHeld = (name: string): boolean => signs.isHeld(shared, signPath(paths, name));
  return isHeld(WAIT) && isHeld(container) && shared.mark(crossingMark(paths, container));
}

/** Says so only if this container saw the sign of `wait` earlier. */
export function isWaitDead(paths: Paths, container: string, signs: LifeSigns): boolean {
  const shared = sharedVolume(paths);
  return shared.has(crossingMark(paths, container)) && !signs.isHeld(shared, signPath(paths, WAIT));
}

export function publishExit(paths: Paths, container: string, exitCode: number): void {
  const file = `${containerFolder(paths, container)}/exitcode`;
  const fd = sharedVolume(paths).openForWriting(`${file}.draft`);
  try {
    writeAt(fd, Buffer.from(String(exitCode)), 0);
  } finally {
    closeSync(fd);
  }
  sharedVolume(paths).replace(`${file}.draft`, file);
}

/** Comes before the exit code. */
export function markOutOfMemory(paths: Paths, container: string): void {
  sharedVolume(paths).mark(`${containerFolder(paths, container)}/out-of-memory`);
}

export function hasEnded(state: ContainerState): boolean {
  return state.phase === 'exited' || state.phase === 'lost';
}

/** Follows another container's emissary. It remembers whether it has seen that one alive. */
export class Peer {
  readonly name: string;
  readonly folder: string;
  private readonly paths: Paths;
  private readonly shared: Beneath;
  private readonly signs: LifeSigns;
  private readonly isWait: boolean;
  private wasSeenAlive = false;
  /** NaN until it is published. It never changes after that. */
  private exitCode = NaN;

  constructor(paths: Paths, name: string, signs: LifeSigns, observer: string) {
    this.name = name;
    this.folder = containerFolder(paths, name);
    this.paths = paths;
    this.shared = sharedVolume(paths);
    this.signs = signs;
    this.isWait = observer === WAIT;
  }

  state(): ContainerState {
    if (!Number.isNaN(this.exitCode)) return { phase: 'exited', exitCode: this.exitCode };
    // In the emissary's order: it holds the sign, starts, publishes the code and drops the sign.
    const hasStarted = this.shared.has(`${this.folder}/started`);
    const isDead = hasStarted && this.sign() === 'dropped';
    this.exitCode = parseInteger(this.shared.text(`${this.folder}/exitcode`).trim());
    if (!Number.isNaN(this.exitCode)) return this.state();
    if (!hasStarted) return { phase: 'pending', exitCode: 0 };
    return { phase: isDead ? 'lost' : 'running', exitCode: 0 };
  }

  ranOutOfMemory(): boolean {
    return this.shared.has(`${this.folder}/out-of-memory`);
  }

  /** Of an emissary that has started. An `unseen` sign proves nothing: it may not cross containers. */
  sign(): 'held' | 'dropped' | 'unseen' {
    if (this.signs.isHeld(this.shared, signPath(this.paths, this.name))) {
      this.wasSeenAlive = true;
      return 'held';
    }
    const verdict = `${this.folder}/dropped`;
    if (this.shared.has(verdict)) return 'dropped';
    const crosses = this.isWait && this.shared.has(crossingMark(this.paths, this.name));
    if (!this.wasSeenAlive && !crosses) return 'unseen';
    // For containers that started too late to see it alive.
    this.shared.mark(verdict);
    return 'dropped';
  }
}

function signPath(paths: Paths, container: string): string {
  return `${containerFolder(paths, container)}/life`;
}

function crossingMark(paths: Paths, container: string): string {
  return `${containerFolder(paths, container)}/signs-cross`;
}
