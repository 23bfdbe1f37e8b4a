import { createHash } from 'node:crypto';
import { posix, resolve } from 'node:path';
import { field, scalarTextOf, textOf } from '../../base/json.ts';
import { parseInteger } from '../../base/numbers.ts';
import { TaskGroup } from '../../base/task-group.ts';
import type { ArtifactEntry, Template } from '../../pod/template.ts';
import type { Location } from '../../stores/location.ts';
import { generateLocation, isFull } from '../../stores/location.ts';
import { openStore } from '../../stores/open-store.ts';
import { readLocation } from '../../stores/read-location.ts';
import type { StoreContext } from '../../stores/store.ts';
import { hashOfNode, laterGuesses, stepOf } from './attempts.ts';
import type { CheckpointStore } from './series.ts';
import { listEntries } from './series.ts';

const FOLDER = 'argoexec-checkpoints';
/** For a step whose template has no limit, such as one that the workflow's `retryStrategy` covers. */
const USUAL_RETRIES = 100;
const MOST_RETRIES = 1000;
const LISTINGS_AT_ONCE = 8;

/** What the controller tells a pod of itself. */
export interface Attempt {
  nodeId: string;
  podName: string;
  workflowName: string;
  workflowUid: string;
}

export interface CheckpointPlace {
  /** `context` ends its transfers. */
  open: (context: StoreContext) => Promise<CheckpointStore>;
  folder: string;
  node: number;
}

/** The folder that all attempts of a step share. A run outside a pod has no `attempt`, and may have a `checkpointFolder`. */
export async function locateCheckpoint(
  artifact: Omit<ArtifactEntry, 'json'>,
  template: Template,
  context: StoreContext,
  { attempt, checkpointFolder }: { attempt?: Attempt; checkpointFolder?: string },
): Promise<CheckpointPlace> {
  const archive = field(template.json, 'archiveLocation');
  const [own] = template.outputArtifacts
    .filter(({ name }) => name === artifact.name)
    .map(({ json }) => readLocation(json));
  const hasOwn = own !== undefined && isFull(own);
  const { checkpointKey } = artifact.options;
  const name = `${textOf(field(template.json, 'name')) || 'step'}/${artifact.name}`;
  if (checkpointFolder !== undefined && !hasOwn && readLocation(archive) === undefined) {
    const store = (await import('./folder-store.ts')).folderStore(checkpointFolder);
    const folder = checkpointKey || `${name}/${fingerprint(artifact, template)}`;
    return { open: async () => store, folder, node: 0 };
  }
  const location = hasOwn ? own : generateLocation(archive, artifact.name);
  const open = (using: StoreContext): Promise<CheckpointStore> => openListable(location, using);
  const node = attempt ? hashOfNode(attempt.nodeId, attempt.workflowName) : 0;
  if (checkpointKey !== '') return { open, folder: checkpointKey, node };
  const base = posix.join(commonPart(location.key, attempt), FOLDER);
  if (!attempt) return { open, folder: `${base}/${name}/${fingerprint(artifact, template)}`, node };
  const steps = `${base}/${attempt.workflowUid}/${name}`;
  const step = await findStep(await open(context), steps, node, retryLimit(template));
  return { open, folder: `${steps}/${step}`, node };
}

async function openListable(location: Location, context: StoreContext): Promise<CheckpointStore> {
  const isStore = !['plugin', 'git', 'raw'].includes(location.type);
  const store = isStore ? await openStore(location, context) : undefined;
  if (store?.hasFolders) return store;
  throw new Error(`it needs a store that can list and delete, which ${location.type} can't`);
}

/** The folders of a key that come before the pod's name, which each attempt has its own of. */
function commonPart(key: string, attempt: Attempt | undefined): string {
  const folders = key.split('/').slice(0, -1);
  // A workflow's only pod has the workflow's name, and no other attempts.
  const own = attempt ? [attempt.podName, attempt.nodeId] : [];
  const end = folders.findIndex((folder) => own.some((name) => folder.includes(name)));
  return folders.slice(0, end < 0 ? undefined : end).join('/');
}

async function findStep(
  store: CheckpointStore,
  steps: string,
  node: number,
  limit: number,
): Promise<string> {
  let found = stepOf(node);
  if ((await listEntries(store, `${steps}/${found}`)).length > 0) return found;
  await using listings = new TaskGroup(LISTINGS_AT_ONCE);
  for (const { step, earlier } of laterGuesses(node, limit)) {
    await listings.start(async () => {
      const entries = await listEntries(store, `${steps}/${step}`);
      if (entries.some((entry) => earlier.includes(entry.node))) found = step;
    });
  }
  await listings.finish();
  return found;
}

function retryLimit({ json }: Template): number {
  const limit = parseInteger(scalarTextOf(field(field(json, 'retryStrategy'), 'limit')));
  return Number.isNaN(limit) ? USUAL_RETRIES : Math.min(limit, MOST_RETRIES);
}

/** Outside a workflow, two runs are the same step if they run the same command for the same path. */
function fingerprint({ path }: { path: string }, { json }: Template): string {
  const parts = ['container', 'script', 'containerSet'].flatMap((body) =>
    ['command', 'args', 'env', 'source', 'containers'].map(
      (part) => field(field(json, body), part).value,
    ),
  );
  const text = JSON.stringify([
    resolve(path),
    field(field(json, 'inputs'), 'parameters').value,
    parts,
  ]);
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
