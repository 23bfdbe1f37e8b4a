import type { Access } from '../../archive/unpack.ts';
import type { Meter } from '../meter.ts';

export type Progress = Pick<Meter, 'total' | 'add' | 'counting'>;

/** Where an input comes from. */
export interface Origin {
  /** For messages. Never holds a secret. */
  description: string;
  /** Undefined if nothing is there. */
  find: (meter: Progress) => Promise<Fetch | undefined>;
}

/**
 * Makes the input, unpacked, somewhere in the empty folder `scratch`, and gives its path. A step may
 * be writing there too, so only `scratch` itself is sure to be no link.
 */
export type Fetch = (scratch: string, access: Access) => Promise<Buffer>;
