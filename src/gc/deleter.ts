import { messageOf } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import type { Location } from '../stores/location.ts';
import { resolveLocation } from '../stores/location.ts';
import { openStore } from '../stores/open-store.ts';
import { isTransient } from '../net/transient.ts';
import type { Store, StoreContext } from '../stores/store.ts';
import { deleteFromStore, forDeleting } from './delete-artifact.ts';

/** An artifact that couldn't even be tried: its location or its secrets are at fault. */
export class SetupError extends Error {}

/** After this many give-ups in a row a store counts as down, and the rest fail at once. */
const OUTAGES_TO_GIVE_UP = 8;

export class Deleter {
  private readonly context: StoreContext;
  private readonly outages = new Map<Store, { count: number; error: unknown }>();

  constructor(context: StoreContext) {
    this.context = context;
  }

  async delete(artifact: Json, archiveLocation: Json): Promise<void> {
    const { location, store } = await this.locate(artifact, archiveLocation);
    if (location?.type === 'plugin') {
      const { atPlugin } = await import('../artifacts/plugin/plugin.ts');
      return atPlugin(location, artifact, this.context).remove();
    }
    // An output that stored nothing is reported without a location.
    if (!location || !store) return;
    try {
      const outage = this.outages.get(store);
      if (outage && outage.count >= OUTAGES_TO_GIVE_UP) throw outage.error;
      await deleteFromStore(store, location.key, artifact);
      this.outages.delete(store);
    } catch (error) {
      const count = (this.outages.get(store)?.count ?? 0) + 1;
      if (isTransient(error)) this.outages.set(store, { count, error });
      const doing = `failed to delete ${store.describe(location.key)}`;
      throw new Error(`${doing}: ${messageOf(error)}`, { cause: error });
    }
  }

  private async locate(
    artifact: Json,
    archiveLocation: Json,
  ): Promise<{ location?: Location; store?: Store }> {
    try {
      const location = resolveLocation(artifact, archiveLocation);
      if (!location || location.type === 'plugin') return { location };
      return { location, store: await openStore(forDeleting(location), this.context) };
    } catch (error) {
      throw new SetupError(messageOf(error), { cause: error });
    }
  }
}
