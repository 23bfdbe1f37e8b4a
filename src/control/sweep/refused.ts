// Agent and artifact GC pods whose service account lacks a permission.
import { jsonAt, textAt } from '../../base/json-path.ts';
import { field, flagOf } from '../../base/json.ts';
import type { Cluster } from '../cluster.ts';
import { entriesOf, PREFIX } from '../metadata.ts';
import type { Pod } from '../pod.ts';
import { isFinished, listPods } from '../pod.ts';
import { subjectOf } from '../row.ts';
import type { Workflow } from '../workflow.ts';
import { getWorkflow } from '../workflow.ts';
import type { Finding } from './finding.ts';

const TASK_SETS = 'workflowtasksets';
const GC_TASKS = 'workflowartifactgctasks';
const GC_FINALIZER = `${PREFIX}/artifact-gc`;

/** A refused agent restarts or retries for ever, and its nodes stay Pending. */
export async function judgeAgent(cluster: Cluster, pod: Pod): Promise<Finding | undefined> {
  if (isFinished(pod)) return undefined;
  const verbs = wasRefused(pod, TASK_SETS) ? ['list', 'watch'] : ['watch'];
  const why = await findRefusal(cluster, pod, TASK_SETS, verbs, pod.workflow);
  if (why === undefined || (await openTasks(cluster, pod)).length === 0) return undefined;
  const remedy = async (): Promise<string> => {
    const ids = await openTasks(cluster, pod);
    const verdict = { phase: 'Error', message: `the agent can't run this task: ${why}` };
    const status = { nodes: Object.fromEntries(ids.map((id) => [id, verdict])) };
    await cluster.request('PATCH', `${cluster.path(TASK_SETS, pod.workflow)}/status`, { status });
    return `ended its ${ids.length === 1 ? 'task' : `${ids.length} tasks`} as Error`;
  };
  return { ...subjectOf(pod), problem: 'agent-refused', phase: 'Error', why, remedy };
}

/** The controller never repeats a GC pod that failed, and the finalizer then holds the workflow. */
export async function judgeGc(
  cluster: Cluster,
  pod: Pod,
  workflow: Workflow,
): Promise<Finding | undefined> {
  if (pod.phase !== 'Failed' || !workflow.finalizers.includes(GC_FINALIZER)) return undefined;
  const refusal = await findRefusal(cluster, pod, GC_TASKS, ['list']);
  if (refusal === undefined && !wasRefused(pod, GC_TASKS)) return undefined;
  return {
    ...subjectOf(pod),
    problem: 'gc-refused',
    why:
      refusal ?? `service account ${pod.serviceAccount} was refused, but has the permissions now`,
    remedy: () => (refusal === undefined ? repeatGc(cluster, pod) : giveUpGc(cluster, pod)),
  };
}

function wasRefused({ containers }: Pod, resource: string): boolean {
  return containers.some(({ end, lastEnd }) => {
    const message = (end ?? lastEnd)?.message ?? '';
    return message.includes(resource) && message.includes('forbidden');
  });
}

/** Asks the API server, since a refused pod may say so only in its log. Both kinds patch a status. */
async function findRefusal(
  cluster: Cluster,
  { serviceAccount }: Pod,
  resource: string,
  verbs: string[],
  name?: string,
): Promise<string | undefined> {
  const { namespace } = cluster;
  const path = `/apis/authorization.k8s.io/v1/namespaces/${encodeURIComponent(namespace)}/localsubjectaccessreviews`;
  const missing: string[] = [];
  for (const verb of [...verbs, 'patch']) {
    const subresource = verb === 'patch' ? 'status' : undefined;
    const spec = {
      user: `system:serviceaccount:${namespace}:${serviceAccount}`,
      groups: [
        'system:serviceaccounts',
        `system:serviceaccounts:${namespace}`,
        'system:authenticated',
      ],
      resourceAttributes: { namespace, group: 'argoproj.io', resource, subresource, verb, name },
    };
    const review = await cluster.request('POST', path, { metadata: { namespace }, spec });
    if (flagOf(jsonAt(review, 'status', 'allowed'))) continue;
    missing.push(`${verb} ${resource}${subresource ? `/${subresource}` : ''}`);
  }
  if (missing.length === 0) return undefined;
  return `service account ${serviceAccount} may not ${missing.join(' or ')}`;
}

async function openTasks(cluster: Cluster, { workflow }: Pod): Promise<string[]> {
  const set = await cluster.find(TASK_SETS, workflow);
  if (set === undefined) return [];
  const reported = jsonAt(set, 'status', 'nodes');
  return entriesOf(jsonAt(set, 'spec', 'tasks'))
    .map(([id]) => id)
    .filter((id) => ['', 'Pending', 'Running'].includes(textAt(field(reported, id), 'phase')));
}

/** The controller makes the pod again once it has forgotten the pod, its tasks and its strategy. */
async function repeatGc(cluster: Cluster, pod: Pod): Promise<string> {
  // The tasks own the pod, so the garbage collector may be the first to delete it.
  for (const task of pod.owners) await cluster.remove(GC_TASKS, task);
  await cluster.remove('pods', pod.name, { uid: pod.uid });
  const artifactGCStatus = {
    strategiesProcessed: { [pod.annotations.get('artifact-gc-strategy') ?? '']: null },
    podsRecouped: { [pod.name]: null },
  };
  await cluster.request('PATCH', cluster.path('workflows', pod.workflow), {
    status: { artifactGCStatus },
  });
  return 'had the controller collect the artifacts again';
}

/** The last resort, since nothing will remember the artifacts once the workflow is gone. */
async function giveUpGc(cluster: Cluster, pod: Pod): Promise<string> {
  const { isDeleted, finalizers, resourceVersion, name } = await getWorkflow(cluster, pod.workflow);
  if (!isDeleted) throw new Error('grant that, then repeat this to collect the artifacts');
  const others = await listPods(cluster, { workflow: name });
  if (others.some((other) => other.component === pod.component && !isFinished(other))) {
    throw new Error('another GC pod of the workflow is at work: repeat this when it has ended');
  }
  const metadata = {
    resourceVersion,
    finalizers: finalizers.filter((each) => each !== GC_FINALIZER),
  };
  await cluster.request('PATCH', cluster.path('workflows', name), { metadata });
  return 'let the deleted workflow go; its artifacts stay in the store';
}
