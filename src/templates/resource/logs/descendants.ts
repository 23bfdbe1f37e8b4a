import { messageOf } from '../../../base/errors.ts';
import { jsonAt, textAt } from '../../../base/json-path.ts';
import type { Json } from '../../../base/json.ts';
import { itemsOf } from '../../../base/json.ts';
import { hasStatus } from '../../../kube/api.ts';
import { groupOf } from '../../../kube/discovery.ts';
import { isTransient } from '../../../kube/retry.ts';
import type { ResourceStep } from '../step.ts';
import type { Target } from '../target.ts';

/** A busy namespace has no end of other owners. */
const MOST_STRANGERS = 10_000;

/** Tells the objects that the target owns, at any depth, by reading their owners. */
export class Descendants {
  /** The UIDs of the target and of what was found to be its. */
  readonly known: Set<string>;
  private readonly strangers = new Set<string>();
  private readonly unreadable = new Set<string>();
  private readonly step: ResourceStep;
  private readonly createdAt: string;

  constructor(step: ResourceStep, target: Target) {
    this.step = step;
    this.known = new Set([target.uid]);
    this.createdAt = textAt(target.state, 'metadata', 'creationTimestamp');
  }

  /** Throws only what may pass. */
  async has(object: Json): Promise<boolean> {
    const uid = textAt(object, 'metadata', 'uid');
    if (this.known.has(uid)) return true;
    const owners = itemsOf(jsonAt(object, 'metadata', 'ownerReferences'));
    let isOwned = owners.some((owner) => this.known.has(textAt(owner, 'uid')));
    // What is older than the target is not worth a request.
    if (textAt(object, 'metadata', 'creationTimestamp') >= this.createdAt) {
      const namespace = textAt(object, 'metadata', 'namespace');
      for (const owner of owners) isOwned ||= await this.hasOwner(owner, namespace);
    }
    if (isOwned) this.known.add(uid);
    return isOwned;
  }

  private async hasOwner(reference: Json, namespace: string): Promise<boolean> {
    const uid = textAt(reference, 'uid');
    if (this.strangers.has(uid)) return false;
    if (this.strangers.size === MOST_STRANGERS) this.strangers.clear();
    // At once, since owners may form a circle.
    this.strangers.add(uid);
    try {
      const owner = await this.read(reference, namespace);
      return (
        owner !== undefined && textAt(owner, 'metadata', 'uid') === uid && (await this.has(owner))
      );
    } catch (error) {
      this.strangers.delete(uid);
      throw error;
    }
  }

  private async read(reference: Json, namespace: string): Promise<Json | undefined> {
    const { api, discovery, log, workflowName } = this.step;
    const [apiVersion, kind, name] = ['apiVersion', 'kind', 'name'].map((key) =>
      textAt(reference, key),
    );
    if (!apiVersion || !kind || !name || this.unreadable.has(`${apiVersion}/${kind}`))
      return undefined;
    if (kind === 'Workflow' && name === workflowName) return undefined;
    let collection = '';
    try {
      collection = await discovery.collection({ apiVersion, kind }, namespace);
      return await api.request('GET', `${collection}/${encodeURIComponent(name)}`);
    } catch (error) {
      if (isTransient(error) || hasStatus(error, 401)) throw error;
      if (hasStatus(error, 404)) return undefined;
      this.unreadable.add(`${apiVersion}/${kind}`);
      const plural = collection.slice(collection.lastIndexOf('/') + 1);
      const rule = `{apiGroups: ["${groupOf({ apiVersion, kind })}"], resources: [${plural}], verbs: [get]}`;
      // Most such pods are somebody else's, so this is no warning.
      log.info(
        `not showing the pods of any ${kind}, which may or may not belong to the object`,
        hasStatus(error, 403) ? { fix: `add the rule ${rule}` } : { error: messageOf(error) },
      );
      return undefined;
    }
  }
}
