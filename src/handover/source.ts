import type { Phase } from '../channel/life.ts';
import type { Tree } from '../tree/decoder.ts';

/** Where `wait` gets an artifact or a log from. */
export interface Source {
  /** As it stands while the command still runs. Undefined if it is out of reach. */
  glimpse: () => Promise<Tree | undefined>;
  /**
   * Called once, when the commands have ended. Gives the ways to read it, best first: the next is
   * tried if one breaks off. Disposal says that no more of it is wanted.
   */
  collect: (main: Phase) => Collection;
}

export interface Collection extends Disposable {
  /** Each gives undefined if there is nothing to save, and no need to say so. */
  ways: (() => Promise<Tree | undefined>)[];
  /** Why what was read isn't all. Empty if it is. */
  shortfall: () => string;
}
