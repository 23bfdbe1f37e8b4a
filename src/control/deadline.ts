import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors.ts';
import { formatDeadline, formatExecution, TERMINATE_NOW } from '../pod/execution.ts';
import type { Cluster } from './cluster.ts';
import { Monitors } from './monitors.ts';
import type { Pod, Scope } from './pod.ts';
import { commandsEnded, listSteps, reread } from './pod.ts';
import type { Outcome, Row } from './row.ts';
import { failure, mapSome, subjectOf } from './row.ts';
import type { Workflow } from './workflow.ts';
import { getWorkflow } from './workflow.ts';

const LOOK_EVERY_MS = 1000;
const ENDED: Outcome = { status: 'ended', message: "the step's commands have already ended" };

/** Gives each unfinished step a new deadline. A pod that hasn't started gets `patienceMs` to do so. */
export async function moveDeadlines(
  cluster: Cluster,
  scope: Scope,
  deadline: number,
  patienceMs: number,
): Promise<Row[]> {
  const pods = await listSteps(cluster, scope);
  const workflow = await getWorkflow(cluster, scope.workflow ?? pods[0]?.workflow ?? '');
  const monitors = new Monitors(cluster);
  const giveUpAt = performance.now() + patienceMs;

  const move = async (listed: Pod): Promise<Outcome> => {
    const pod = await untilStarted(cluster, listed, giveUpAt);
    if (pod === undefined || commandsEnded(pod)) return ENDED;
    const obstacle = findObstacle(pod, workflow, deadline);
    if (obstacle !== undefined) return { status: 'refused', message: obstacle };
    try {
      return await tellMonitor(monitors, pod, deadline);
    } catch (error) {
      const now = await reread(cluster, pod);
      if (now === undefined || (commandsEnded(now) && deadline > Date.now())) return ENDED;
      throw error;
    }
  };
  // Those that run go first, so that none waits behind a pod that can't be scheduled.
  const ordered = pods.toSorted((a, b) => Number(isStarting(a)) - Number(isStarting(b)));
  return mapSome(ordered, async (pod) => ({
    ...subjectOf(pod),
    ...(await move(pod).catch(failure)),
  }));
}

function isStarting(pod: Pod): boolean {
  return pod.aux !== undefined && !pod.aux.isRunning && !pod.aux.end && !commandsEnded(pod);
}

async function untilStarted(
  cluster: Cluster,
  listed: Pod,
  giveUpAt: number,
): Promise<Pod | undefined> {
  let pod: Pod | undefined = listed;
  while (pod !== undefined && isStarting(pod) && performance.now() < giveUpAt) {
    await sleep(LOOK_EVERY_MS);
    pod = await reread(cluster, pod);
  }
  return pod;
}

/** Why the step would be stopped before `deadline` all the same. */
function findObstacle(pod: Pod, workflow: Workflow, deadline: number): string | undefined {
  if (pod.isDeleted) return 'the pod is being deleted';
  // Overwriting the annotation would hide the order from a monitor that hasn't seen it yet.
  if (pod.annotations.get('execution') === formatExecution(TERMINATE_NOW)) {
    return 'the step was told to terminate, and stays so';
  }
  if (workflow.shutdown === 'Terminate' || (workflow.shutdown !== '' && !pod.isExitHandler)) {
    return `the workflow is shutting down, with strategy ${workflow.shutdown}`;
  }
  const limits = [
    {
      at: pod.isExitHandler ? Infinity : workflow.activeUntil,
      who: 'the controller stops the workflow',
      why: 'its activeDeadlineSeconds',
    },
    {
      at: pod.activeUntil,
      who: 'the kubelet stops the pod',
      why: "its activeDeadlineSeconds, which can't be raised",
    },
  ].filter(({ at }) => at < deadline);
  const reasons = limits.map(({ at, who, why }) => `${who} at ${formatDeadline(at)} for ${why}`);
  return reasons.join('; ') || undefined;
}

async function tellMonitor(monitors: Monitors, pod: Pod, deadline: number): Promise<Outcome> {
  const { aux } = pod;
  if (aux === undefined) {
    return { status: 'refused', message: 'the pod has no wait container to enforce a deadline' };
  }
  if (!aux.isRunning) {
    throw new Error(
      aux.end ? `${aux.name} has ended` : "the pod hasn't started: repeat this once it runs",
    );
  }
  if (!(await monitors.followsAnnotation(pod, aux))) {
    const message =
      "the pod runs upstream's executor, whose deadline is fixed when the pod is made";
    return { status: 'refused', message };
  }
  await monitors.annotate(pod, deadline);
  try {
    const { accepted, message } = await monitors.handOver(pod, aux, deadline);
    return { status: accepted ? 'set' : 'refused', message };
  } catch (error) {
    throw new Error(`the annotation is written, but not acknowledged: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
