// Where a step's checkpoints are:
//
//   BASE/argoexec-checkpoints/WORKFLOW_UID/TEMPLATE/OUTPUT/GROUP/MARK/   unless it has a key
//   KEY/OUTPUT/
//
// BASE is the output's folder, up to the pod's name. GROUP and MARK are those of pod/identity.ts. The first
// releases kept their archives one folder further up.
import { createHash } from 'node:crypto';
import { posix, resolve } from 'node:path';
import { field, textOf } from '../../base/json.ts';
import { TaskGroup } from '../../base/task-group.ts';
import type { StepIdentity } from '../../pod/identity.ts';
import { kinshipOf, markOfNode, nodeHashOf } from '../../pod/identity.ts';
import type { ArtifactEntry, Template } from '../../pod/template.ts';
import type { CheckpointStore, Recorded } from './folder.ts';
import { listFolder, recordOf } from './folder.ts';

const FOLDER = 'argoexec-checkpoints';
/** What the name of an empty object ends in that tells Artifact GC of a folder elsewhere. */
export const POINTER = /\/elsewhere\/(.+)\/checkpoint$/s;
const LISTINGS_AT_ONCE = 8;

export interface CheckpointPlace {
  folder: string;
  node: number;
  /** This step's records from a release that stored archives. */
  archives: Recorded[];
  /** The key of an object to keep for Artifact GC. */
  pointer?: string;
  /** A folder whose checkpoint may be this step's, or may be another's. */
  unproven?: string;
}

export interface CheckpointOwner {
  artifact: Omit<ArtifactEntry, 'json'>;
  template: Template;
  /** Absent in a run outside a pod. */
  identity: StepIdentity | undefined;
  /** The output's key, and the key that its checkpoints go beside. Absent in a folder that holds only checkpoints. */
  keys: { output: string; home: string } | undefined;
}

/** The folder that all attempts of a step share. */
export async function locateCheckpoint(
  store: CheckpointStore,
  owner: CheckpointOwner,
): Promise<CheckpointPlace> {
  const { artifact, template, identity, keys } = owner;
  const name = `${textOf(field(template.json, 'name')) || 'step'}/${artifact.name}`;
  const { checkpointKey } = artifact.options;
  if (identity === undefined || keys === undefined) {
    const base = keys ? posix.join(posix.dirname(keys.home), FOLDER) : '';
    const own = posix.join(base, name, fingerprint(artifact.path, template));
    return checkpointKey ? atKey(store, owner) : { folder: own, node: 0, archives: [] };
  }
  const under = (key: string): string => `${workflowFolder(key, identity)}/${name}`;
  const place = checkpointKey
    ? await atKey(store, owner)
    : await findStep(store, under(keys.home), identity);
  const isInSight = place.folder.startsWith(`${under(keys.output)}/`);
  return isInSight
    ? place
    : { ...place, pointer: `${under(keys.output)}/elsewhere/${place.folder}/checkpoint` };
}

/** That of all checkpoints of one workflow whose outputs go to the folder of `key`. */
export function workflowFolder(
  key: string,
  { workflowUid, nodeId }: { workflowUid: string; nodeId: string },
): string {
  const folders = key.split('/').slice(0, -1);
  // A pod's name ends in the same number as its node's ID. A workflow's only pod has the workflow's name.
  const own = /-\d{4,}$/.exec(nodeId)?.[0] ?? nodeId;
  const end = folders.findIndex((folder) => folder.includes(own));
  return posix.join(...folders.slice(0, end < 0 ? undefined : end), FOLDER, workflowUid);
}

async function atKey(
  store: CheckpointStore,
  { artifact, template, identity }: CheckpointOwner,
): Promise<CheckpointPlace> {
  const { checkpointKey } = artifact.options;
  const sharers = template.outputArtifacts.filter(
    ({ options }) => options.checkpointKey === checkpointKey,
  );
  // An archive doesn't say which output it is of.
  const archives =
    sharers.length > 1 ? [] : (await listFolder(store, checkpointKey)).records.filter(isOfArchives);
  return {
    folder: `${checkpointKey}/${artifact.name}`,
    node: identity ? nodeHashOf(identity) : 0,
    archives,
  };
}

async function findStep(
  store: CheckpointStore,
  steps: string,
  identity: StepIdentity,
): Promise<CheckpointPlace> {
  const [first = '', ...others] = identity.groups;
  const own = `${steps}/${first}/${identity.mark}`;
  const place: CheckpointPlace = { folder: own, node: nodeHashOf(identity), archives: [] };
  let isFound = false;
  async function search(group: string): Promise<void> {
    for await (const member of store.members(`${steps}/${group}`)) {
      const record = recordOf({ ...member, name: posix.basename(member.name) });
      if (record === undefined) continue;
      const isArchive = record.name === member.name;
      const mark = isArchive ? markOfNode(identity, record.node) : posix.dirname(member.name);
      const kinship = kinshipOf(identity, mark);
      if (kinship === 'unproven' && record.kind !== 'claim')
        place.unproven = posix.dirname(member.key);
      if (kinship !== 'same') continue;
      if (isArchive) place.archives.push(record);
      else if (!isFound || record.kind === 'manifest') place.folder = `${steps}/${group}/${mark}`;
      isFound ||= !isArchive;
    }
  }
  await search(first);
  await using listings = new TaskGroup(LISTINGS_AT_ONCE);
  for (const group of isFound ? [] : others) await listings.start(() => search(group));
  await listings.finish();
  if (isFound || place.archives.length > 0) place.unproven = undefined;
  place.archives.sort((one, other) => (one.name < other.name ? -1 : 1));
  return place;
}

function isOfArchives({ kind }: Recorded): boolean {
  return kind === 'tgz' || kind === 'claim';
}

/** Outside a workflow, two runs are the same step if they run the same command for the same path. */
function fingerprint(path: string, { json }: Template): string {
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
