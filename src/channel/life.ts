import { closeSync, constants, existsSync, openSync, writeFileSync } from 'node:fs';
import { leaveMark, readTextOrEmpty, replaceFile, writeAt } from '../base/files.ts';
import { parseInteger } from '../base/numbers.ts';
import type { LifeSigns } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder } from '../pod/paths.ts';
import { WAIT } from '../pod/template.ts';

/** `lost` is an emissary that died without publishing an exit code. */
export type Phase = 'pending' | 'running' | 'exited' | 'lost';

/** Why a file of the main container is out of reach, by that container's phase. */
export const ABSENCE: Record<Phase, string> = {
  pending: 'the main container never started',
  running: 'lost, because the main container had not ended',
  lost: 'lost, because the main container was killed before it could hand it over',
  exited: 'the main container failed to hand it over; see its log',
};

export interface ContainerState {
  phase: Phase;
  /** Has a meaning only once the container has exited. */
  exitCode: number;
}

export function signPath(paths: Paths, container: string): string {
  return `${containerFolder(paths, container)}/life`;
}

/** The emissary's first act, once its sign exists. */
export function announceStart(paths: Paths, container: string, signs: LifeSigns): void {
  const folder = containerFolder(paths, container);
  signs.hold(signPath(paths, container));
  try {
    // Takes its block now, so that the exit code can be published on a disk that fills up.
    writeFileSync(`${folder}/exitcode.draft`, '0');
  } catch {
    // publishExit tries again.
  }
  leaveMark(`${folder}/started`);
}

/**
 * An emissary may die before anybody has looked at its sign. If it saw the sign of `wait`,
 * signs do cross between the two containers, and its own absence will count. Says whether it did.
 */
export function proveSignsCross(paths: Paths, container: string, signs: LifeSigns): boolean {
  const own = signPath(paths, container);
  if (!signs.isHeld(own) || !signs.isHeld(signPath(paths, WAIT))) return false;
  return leaveMark(`${containerFolder(paths, container)}/signs-cross`);
}

/** Says so only if this container saw the sign of `wait` earlier. */
export function isWaitDead(paths: Paths, container: string, signs: LifeSigns): boolean {
  const wasSeen = existsSync(`${containerFolder(paths, container)}/signs-cross`);
  return wasSeen && !signs.isHeld(signPath(paths, WAIT));
}

export function publishExit(paths: Paths, container: string, exitCode: number): void {
  const file = `${containerFolder(paths, container)}/exitcode`;
  const fd = openSync(`${file}.draft`, constants.O_WRONLY | constants.O_CREAT, 0o644);
  try {
    writeAt(fd, Buffer.from(String(exitCode)), 0);
  } finally {
    closeSync(fd);
  }
  replaceFile(`${file}.draft`, file);
}

/** Comes before the exit code, and says that the emissary has more to do for the outputs. */
export function announceStay(paths: Paths, container: string): void {
  leaveMark(`${containerFolder(paths, container)}/stays`);
}

export function announceLeaving(paths: Paths, container: string): void {
  leaveMark(`${containerFolder(paths, container)}/left`);
}

export function hasEnded(state: ContainerState): boolean {
  return state.phase === 'exited' || state.phase === 'lost';
}

/** Follows another container's emissary. It remembers whether it has seen that one alive. */
export class Peer {
  readonly name: string;
  readonly folder: string;
  private readonly sign: string;
  private readonly signs: LifeSigns;
  private readonly isWait: boolean;
  private wasSeenAlive = false;

  constructor(paths: Paths, name: string, signs: LifeSigns, observer: string) {
    this.name = name;
    this.folder = containerFolder(paths, name);
    this.sign = signPath(paths, name);
    this.signs = signs;
    this.isWait = observer === WAIT;
  }

  state(): ContainerState {
    // In the emissary's order: it holds the sign, starts, publishes the code and drops the sign.
    const hasStarted = existsSync(`${this.folder}/started`);
    const isAlive = hasStarted && this.signs.isHeld(this.sign);
    const exitCode = parseInteger(readTextOrEmpty(`${this.folder}/exitcode`).trim());
    if (isAlive) this.wasSeenAlive = true;
    if (!Number.isNaN(exitCode)) return { phase: 'exited', exitCode };
    if (!hasStarted) return { phase: 'pending', exitCode: 0 };
    return { phase: !isAlive && this.absenceCounts() ? 'lost' : 'running', exitCode: 0 };
  }

  /** Whether an emissary whose command has ended is still there for its outputs. */
  stays(): boolean {
    if (!existsSync(`${this.folder}/stays`)) return false;
    const isAlive = this.signs.isHeld(this.sign);
    return !existsSync(`${this.folder}/left`) && (isAlive || !this.absenceCounts());
  }

  private absenceCounts(): boolean {
    const verdict = `${this.folder}/lost`;
    if (existsSync(verdict)) return true;
    const counts = this.wasSeenAlive || (this.isWait && existsSync(`${this.folder}/signs-cross`));
    // For containers that started too late to see it alive.
    if (counts) leaveMark(verdict);
    return counts;
  }
}
