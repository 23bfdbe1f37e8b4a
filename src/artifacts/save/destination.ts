import type { ExpectedSize } from '../../stores/store.ts';
import type { Bytes, Item } from '../../tree/item.ts';

/** Where an output goes. A write replaces all that an earlier one stored. */
export interface Destination {
  /** For messages. Never holds a secret. */
  description: string;
  writeFile: (bytes: Bytes, expected: ExpectedSize) => Promise<void>;
  /** `isLast` promises that no other write follows. */
  writeFolder: (items: AsyncIterable<Item>, isLast: boolean) => Promise<void>;
  /** False if a second write is known to be refused. */
  canReplace?: () => Promise<boolean>;
}
