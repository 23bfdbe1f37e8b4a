import type { Json } from '../../base/json.ts';
import type { Location } from '../../stores/location.ts';
import { openStore } from '../../stores/open-store.ts';
import type { StoreContext } from '../../stores/store.ts';
import type { Destination } from './destination.ts';
import type { StoreOptions } from './to-store.ts';
import { storeDestination } from './to-store.ts';

/** `artifact` is the output as it will be reported, which a plugin is shown. */
export async function openDestination(
  location: Location,
  artifact: Json,
  context: StoreContext,
  options: StoreOptions,
): Promise<Destination> {
  if (location.type === 'plugin') {
    const { pluginDestination } = await import('../plugin/destination.ts');
    return pluginDestination(location, artifact, context);
  }
  if (location.type === 'git' || location.type === 'raw') {
    throw new Error(`${location.type} can only be the location of an input`);
  }
  return storeDestination(await openStore(location, context), location.key, context, options);
}
