import { messageOf, quote } from '../base/errors.ts';
import { noteGarbage } from '../base/garbage.ts';
import type { Json } from '../base/json.ts';
import { field, isObject, itemsOf, textOf } from '../base/json.ts';
import type { Log } from '../base/log.ts';
import { TaskGroup } from '../base/task-group.ts';
import type { Api } from '../kube/api.ts';
import { withRetries } from '../kube/retry.ts';
import type { Deleter, Job } from './deleter.ts';
import { SetupError } from './deleter.ts';

export interface Collection {
  api: Api;
  deleter: Deleter;
  log: Log;
  retryLimitMs: number;
}

type Result = { name: string; success: true } | { name: string; error: string };

const TASKS = 'workflowartifactgctasks';
const POD_LABEL = 'workflows.argoproj.io/artifact-gc-pod';
const AT_ONCE = 8;
/** Left to itself, V8 grows to well over a GC pod's limit during thousands of requests. */
const GARBAGE_PER_DELETE = 512 * 1024;
/** A task and its status must fit one object of the API server. */
const FULL_ERRORS = 100;
const LONGEST_ERROR = 1000;

/** Does the tasks of one GC pod. A failed delete is only reported; a bad location also throws. */
export async function collectGarbage(collection: Collection, podHash: string): Promise<void> {
  const { api } = collection;
  const selector = encodeURIComponent(`${POD_LABEL}=${podHash}`);
  const list = await insist(collection, `list ${TASKS}`, () =>
    api.request('GET', `${api.argoPath(TASKS)}?labelSelector=${selector}`),
  );
  const faults: string[] = [];
  for (const task of itemsOf(field(list, 'items'))) {
    const name = textOf(field(field(task, 'metadata'), 'name'));
    const status = { artifactResultsByNode: await runTask(collection, task, faults) };
    await insist(collection, `patch the status of ${name}`, () =>
      api.request('PATCH', `${api.argoPath(TASKS)}/${encodeURIComponent(name)}/status`, { status }),
    );
  }
  if (faults.length > 0) throw new Error(faults[0]);
}

async function insist<T>(
  { log, retryLimitMs }: Collection,
  doing: string,
  attempt: () => Promise<T>,
): Promise<T> {
  const end = performance.now() + retryLimitMs;
  try {
    return await withRetries({ giveUpAt: () => end, log, doing }, attempt);
  } catch (error) {
    throw new Error(`failed to ${doing}: ${messageOf(error)}`, { cause: error });
  }
}

async function runTask(
  { deleter, log }: Collection,
  task: Json,
  faults: string[],
): Promise<object> {
  const byNode: Record<string, { artifactResults: Record<string, Result> }> = Object.create(null);
  let [deleted, failed] = [0, 0];
  async function runJob(job: Job): Promise<void> {
    const { node, name } = job;
    const { artifactResults } = (byNode[node] ??= { artifactResults: Object.create(null) });
    noteGarbage(GARBAGE_PER_DELETE);
    try {
      await deleter.delete(job);
      artifactResults[name] = { name, success: true };
      deleted++;
    } catch (error) {
      const text = messageOf(error).slice(0, LONGEST_ERROR);
      artifactResults[name] = { name, error: ++failed > FULL_ERRORS ? 'see the log' : text };
      log.warn('an artifact was not deleted', { node, artifact: name, error: text });
      if (error instanceof SetupError) faults[0] ??= `artifact ${quote(name)} of ${node}: ${text}`;
    }
  }
  await using jobs = new TaskGroup(AT_ONCE);
  for (const job of jobsOf(task)) await jobs.start(() => runJob(job));
  await jobs.finish();
  log.info('finished a task', { deleted: String(deleted), failed: String(failed) });
  return byNode;
}

function* jobsOf(task: Json): Generator<Job> {
  const [workflow] = itemsOf(field(field(task, 'metadata'), 'ownerReferences'));
  const workflowUid = workflow ? textOf(field(workflow, 'uid')) : '';
  for (const [node, spec] of entriesOf(field(field(task, 'spec'), 'artifactsByNode'))) {
    const archiveLocation = field(spec, 'archiveLocation');
    for (const [name, artifact] of entriesOf(field(spec, 'artifacts'))) {
      yield { workflowUid, node, name, artifact, archiveLocation };
    }
  }
}

/** `field` looks through all keys each time, which is too slow for thousands. */
function* entriesOf({ value }: Json): Generator<[string, Json]> {
  if (!isObject(value)) return;
  for (const name of Object.keys(value)) yield [name, { value: value[name], at: name }];
}
