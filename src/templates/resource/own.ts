// Which object is this step's own: `resource-reattach` finds it again, and `resource-on-stop` deletes it.
import { addAbortListener } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../base/errors.ts';
import { publishFile } from '../../base/files.ts';
import { textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { isObject } from '../../base/json.ts';
import { merge } from '../../base/merge.ts';
import { hasStatus } from '../../kube/api.ts';
import { listEach } from '../../kube/follow.ts';
import { withRetries } from '../../kube/retry.ts';
import type { StepIdentity } from '../../pod/identity.ts';
import { kinshipOf } from '../../pod/identity.ts';
import { unlessStopped } from '../main-step.ts';
import { carryOut, onlyObjectIn, placeManifest } from './action.ts';
import { failedClause } from './conditions.ts';
import { kubectl, LOCAL_COPY } from './kubectl.ts';
import { deleteObject } from './on-stop.ts';
import { saysThatItFailed } from './reason.ts';
import type { ResourceSpec } from './spec.ts';
import type { ResourceStep } from './step.ts';
import { Target } from './target.ts';

const STEP_LABEL = 'argoexec-ts/step';
const GROUP_LABEL = 'argoexec-ts/step-group';
/** How long kubectl may go on after a stop, since only its answer names the object to delete. */
const LAST_ANSWER_MS = 10_000;
const LOOK_EVERY_MS = 1000;

/** What the manifest asks for, and where. Its name is empty if it has a `generateName`. */
interface Draft {
  object: Target;
  collection: string;
}

/** Carries out a `create` or an `apply`, unless an earlier attempt's object will do. */
export async function createOrReattach(
  step: ResourceStep,
  spec: ResourceSpec,
): Promise<Target | undefined> {
  const isCreate = spec.action === 'create';
  const needsDraft = step.features.resourceReattach || !isCreate;
  const draft = needsDraft ? await unlessStopped(step.signal, readDraft(step, spec)) : undefined;
  if (!draft) return create(step, spec, isCreate);

  // Under v3.4 a pod isn't told its workflow's UID, so an older workflow of that name would pass for it.
  const identity = [await step.identify()].find((each) => each?.workflowUid);
  if (identity && step.features.resourceReattach) {
    const earlier = await unlessStopped(step.signal, findEarlier(step, spec, draft, identity));
    if (earlier) return earlier;
  }
  const present = isCreate ? undefined : await unlessStopped(step.signal, find(step, draft));
  const isOwn = !present || (identity && kinshipOf(identity, markOf(present)) === 'same');
  if (!isOwn || !identity) return create(step, spec, isOwn === true);

  const labels = { [STEP_LABEL]: identity.mark, [GROUP_LABEL]: identity.groups[0] };
  const labelled = merge(draft.object.state.value, { metadata: { labels } });
  const manifestPath = `${step.folder}/labelled-manifest.json`;
  publishFile(manifestPath, Buffer.from(JSON.stringify(labelled)), 0o644);
  return create(step, { ...spec, manifestPath }, true);
}

async function create(
  step: ResourceStep,
  spec: ResourceSpec,
  isOwn: boolean,
): Promise<Target | undefined> {
  step.signal.throwIfAborted();
  const late = new AbortController();
  const patienceMs = step.features.deletesResourceOnStop ? LAST_ANSWER_MS : 0;
  using _listener = addAbortListener(step.signal, () => setTimeout(() => late.abort(), patienceMs));
  const target = await carryOut({ ...step, signal: late.signal }, spec);
  if (target) target.isOwn = isOwn;
  return target;
}

/** kubectl reads the manifest, so that its YAML means what it does without these options. */
async function readDraft(step: ResourceStep, spec: ResourceSpec): Promise<Draft | undefined> {
  const file = placeManifest(step, spec);
  const hasManifest = spec.manifestPath !== undefined || spec.manifest.trim() !== '';
  const json =
    hasManifest && onlyObjectIn(await kubectl(step, [...LOCAL_COPY, file, '-o', 'json']));
  const object = json && new Target(json);
  if (!object || object.kind === 'List') {
    step.log.warn("the step's object can't be told again, since the manifest isn't one object", {});
    return undefined;
  }
  const namespace = object.namespace || namespaceIn(spec.flags) || step.api.connection.namespace;
  const collection = await patiently(step, `look up the kind ${object.kind}`, () =>
    step.discovery.collection(object, namespace),
  );
  return { object, collection };
}

/** The newest object of this step that is running or has succeeded. */
async function findEarlier(
  step: ResourceStep,
  { conditions }: ResourceSpec,
  draft: Draft,
  identity: StepIdentity,
): Promise<Target | undefined> {
  const { log, signal } = step;
  const found = await listCandidates(step, draft, identity);
  const own = found.filter(({ state }) => kinshipOf(identity, markOf(state)) === 'same');
  for (const target of own) {
    const hasFailed =
      saysThatItFailed(target.state.value) ||
      (conditions && (await failedClause(conditions, target, signal)));
    if (!hasFailed && textAt(target.state, 'metadata', 'deletionTimestamp') === '') {
      log.info(`reattaching to ${target}, which an earlier attempt created`, {});
      target.isOwn = true;
      return target;
    }
  }
  const doubtful = found.find(({ state }) => kinshipOf(identity, markOf(state)) === 'unproven');
  if (doubtful) {
    log.warn(`not reattaching to ${doubtful}, which may be another step's`, {
      fix: 'give the template a retryStrategy of its own, or set ARGOEXEC_NODE_NAME',
    });
  }
  const inTheWay = own.find(({ name }) => name === draft.object.name);
  if (inTheWay) await makeRoom(step, draft, inTheWay);
  return undefined;
}

/** Newest first. */
async function listCandidates(
  step: ResourceStep,
  { object, collection }: Draft,
  { groups }: StepIdentity,
): Promise<Target[]> {
  const { apiVersion, kind } = object;
  const selectors = { labelSelector: `${GROUP_LABEL} in (${groups.join()})` };
  const found = new Map<string, Target>();
  await patiently(step, "look for an earlier attempt's object", () =>
    listEach(step.api, { collection, selectors }, ({ value, at }) => {
      // The items of a built-in kind's list don't say what they are.
      const target = new Target({ at, value: { apiVersion, kind, ...(isObject(value) && value) } });
      found.set(target.uid, target);
    }),
  );
  const createdAt = ({ state }: Target): string => textAt(state, 'metadata', 'creationTimestamp');
  return [...found.values()].sort((a, b) => createdAt(b).localeCompare(createdAt(a)));
}

async function makeRoom(step: ResourceStep, draft: Draft, failed: Target): Promise<void> {
  step.log.info(`deleting ${failed} of an earlier attempt, since the new one has its name`, {});
  await deleteObject(step, failed);
  for (;;) {
    const present = await find(step, draft);
    if (!present || textAt(present, 'metadata', 'uid') !== failed.uid) return;
    await sleep(LOOK_EVERY_MS, undefined, { signal: step.signal });
  }
}

/** The object that has the draft's name. */
async function find(step: ResourceStep, { object, collection }: Draft): Promise<Json | undefined> {
  if (object.name === '') return undefined;
  return patiently(step, `read ${object}`, () =>
    step.api.request('GET', `${collection}/${encodeURIComponent(object.name)}`).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
      return undefined;
    }),
  );
}

async function patiently<T>(
  { log, signal }: ResourceStep,
  doing: string,
  attempt: () => Promise<T>,
): Promise<T> {
  try {
    return await withRetries({ giveUpAt: () => Infinity, log, signal, doing }, attempt);
  } catch (error) {
    throw new Error(`failed to ${doing}: ${messageOf(error)}`, { cause: error });
  }
}

function markOf(object: Json): string {
  return textAt(object, 'metadata', 'labels', STEP_LABEL);
}

export function namespaceIn(flags: string[]): string {
  const values = flags.map((flag, index) => {
    const [, value] = /^(?:--namespace(?:=|$)|-n=?)(.*)$/.exec(flag) ?? [];
    return value === '' ? flags[index + 1] : value;
  });
  return values.findLast((value) => value !== undefined) ?? '';
}
