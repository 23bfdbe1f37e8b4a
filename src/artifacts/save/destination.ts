import type { ExpectedSize } from '../../stores/store.ts';
import type { Bytes, Item } from '../../tree/item.ts';

/** Where an output goes. A write replaces all that an earlier one stored. */
export interface Destination {
  /** For messages. Never holds a secret. */
  description: string;
  writeFile: (bytes: Bytes, expected: ExpectedSize) => Promise<void>;
  writeFolder: (items: AsyncIterable<Item>) => Promise<void>;
  /** Adds to a file that has `keptBytes`. Gives false, before it reads `tail`, if it can't. */
  append?: (keptBytes: number, tail: Bytes, size: number) => Promise<boolean>;
  /** Whether a reader would find nothing there after the last write, as of a folder without files. */
  isVacant?: () => boolean;
  /** Of the bytes that this write has been given, the share that the store has taken. */
  storedShare?: () => number;
  /** If `error` is a refusal of an option, later writes go without that, and this gives why. */
  dropRefusedOption?: (error: unknown) => Error | undefined;
  /** False if a second write is known to be refused. */
  canReplace?: () => Promise<boolean>;
}
