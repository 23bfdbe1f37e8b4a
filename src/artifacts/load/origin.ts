import type { Access } from '../../archive/unpack.ts';
import type { Location } from '../../stores/location.ts';
import { openStore } from '../../stores/open-store.ts';
import type { StoreContext } from '../../stores/store.ts';
import type { Meter } from '../meter.ts';
import type { ArtifactSpec } from '../spec.ts';
import { storeOrigin } from './from-store.ts';

/** Where an input comes from. */
export interface Origin {
  /** For messages. Never holds a secret. */
  description: string;
  /** Undefined if nothing is there. */
  find: (meter: Meter) => Promise<Fetch | undefined>;
}

/**
 * Makes the input, unpacked, somewhere in the empty folder `scratch`, and gives its path. A step may
 * be writing there too, so only `scratch` itself is sure to be no link.
 */
export type Fetch = (scratch: string, access: Access) => Promise<Buffer>;

export async function findOrigin(
  location: Location,
  spec: ArtifactSpec,
  context: StoreContext,
  isOnVolume: boolean,
): Promise<Origin> {
  if (location.type === 'plugin') {
    return (await import('../plugin/origin.ts')).pluginOrigin(location, spec, context);
  }
  if (location.type === 'git') {
    return (await import('./from-git.ts')).gitOrigin(location, context, isOnVolume);
  }
  return storeOrigin(await openStore(location, context), location.key, spec, context);
}
