import type { Phase } from '../channel/life.ts';
import type { Tree } from '../tree/decoder.ts';

/** Where `wait` gets an artifact or a log from. */
export interface Source {
  /** As it stands while the command still runs. Undefined if it is out of reach. */
  current: () => Promise<Tree | undefined>;
  /** Called once, when the commands have ended. */
  final: (main: Phase) => FinalState;
}

/** Disposal says that no more of it is wanted. */
export interface FinalState extends Disposable {
  /**
   * The ways to read it, best first: the next is tried if one breaks off. Each gives undefined if
   * there is nothing to save, and no need to say so. Each further call gives a new reading.
   */
  ways: (() => Promise<Tree | undefined>)[];
  /** Why what was read isn't all. Empty if it is. */
  shortfall: () => string;
}

/** Why a file of the main container is out of reach, by that container's phase. */
export const ABSENCE: Record<Phase | 'left', string> = {
  left: 'it had to be read again, and the main container had left by then',
  pending: 'the main container never started',
  running: 'lost, because the main container had not ended',
  lost: 'lost, because the main container was killed before it could hand it over',
  exited: 'the main container failed to hand it over; see its log',
};
