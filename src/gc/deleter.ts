import { ownerMark } from '../artifacts/save/owner.ts';
import { messageOf } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, isPresent } from '../base/json.ts';
import type { Location } from '../stores/location.ts';
import { resolveLocation } from '../stores/location.ts';
import { openStore } from '../stores/open-store.ts';
import { isTransient } from '../net/transient.ts';
import type { Store, StoreContext } from '../stores/store.ts';
import { CheckpointCollector } from './checkpoints.ts';
import { deleteFromStore, forDeleting } from './delete-artifact.ts';

/** An artifact that couldn't even be tried: its location or its secrets are at fault. */
export class SetupError extends Error {}

/** After this many give-ups in a row a store counts as down, and the rest fail at once. */
const OUTAGES_TO_GIVE_UP = 8;

/** One artifact of a GC task. */
export interface Job {
  workflowUid: string;
  node: string;
  name: string;
  artifact: Json;
  archiveLocation: Json;
}

export class Deleter {
  private readonly context: StoreContext;
  private readonly checkpoints = new CheckpointCollector();
  private readonly outages = new Map<Store, { count: number; error: unknown }>();

  constructor(context: StoreContext) {
    this.context = context;
  }

  async delete({ workflowUid, node, name, artifact, archiveLocation }: Job): Promise<void> {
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
      // A v3.4 controller doesn't tell a pod its workflow's UID.
      const marks = [workflowUid, ''].map((uid) =>
        ownerMark({ workflowUid: uid, nodeId: node }, name),
      );
      const { count, keys } = await deleteFromStore(store, {
        location,
        mayBeFolder: isPresent(field(field(artifact, 'archive'), 'none')),
        isOwn: (owner) => marks.includes(owner ?? ''),
      });
      await this.checkpoints.delete(store, location.key, { workflowUid, nodeId: node, name });
      this.outages.delete(store);
      if (count === 0) return;
      const fields = { artifact: name, node, count: String(count), first: keys.join(', ') };
      this.context.log.warn("kept objects that don't have the step's mark", fields);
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
