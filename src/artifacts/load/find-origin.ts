import type { Location } from '../../stores/location.ts';
import { openStore } from '../../stores/open-store.ts';
import type { StoreContext } from '../../stores/store.ts';
import type { ArtifactSpec } from '../spec.ts';
import { storeOrigin } from './from-store.ts';
import type { Origin } from './origin.ts';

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
