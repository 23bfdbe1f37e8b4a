import { messageOf } from '../../base/errors.ts';
import { jsonAt, textAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { numberOf } from '../../base/json.ts';
import { hasStatus } from '../../kube/api.ts';
import { withRetries } from '../../kube/retry.ts';
import { unlessStopped } from '../main-step.ts';
import type { ResourceStep } from './step.ts';
import type { Target } from './target.ts';

/** For a step that was told to end. Says what became of its object, and never throws. */
export async function deleteIfStopped(step: ResourceStep, target: Target): Promise<string> {
  const { log, signal } = step;
  try {
    if (!(await unlessStopped(signal, isStop(step)))) {
      log.info(`keeping ${target}, since only this pod is ending`, {});
      return '';
    }
    await unlessStopped(signal, deleteObject(step, target));
    log.info(`deleted ${target}`, {});
    return `${target} was deleted`;
  } catch (error) {
    const cause = signal.aborted ? "the API server didn't answer in time" : messageOf(error);
    log.warn(`failed to delete ${target}`, { error: cause });
    return `failed to delete ${target}: ${cause}`;
  }
}

/** With its dependents. Another object that has taken its name is spared. */
export async function deleteObject(step: ResourceStep, target: Target): Promise<void> {
  const { api, log, signal } = step;
  const options = { propagationPolicy: 'Background', preconditions: { uid: target.uid } };
  try {
    await withRetries(
      { giveUpAt: () => Infinity, log, signal, doing: `delete ${target}` },
      async () => {
        const collection = await step.discovery.collection(target, target.namespace);
        await api.request('DELETE', `${collection}/${encodeURIComponent(target.name)}`, options);
      },
    );
  } catch (error) {
    if (!hasStatus(error, 404) && !hasStatus(error, 409)) throw error;
  }
}

/**
 * A SIGTERM counts as an eviction unless something shows that it isn't: a kubelet that evicts or
 * shuts down marks the pod only afterwards. The kubelet also enforces the pod's own deadline, and
 * the controller stops a pod that it still takes for Pending by deleting it.
 */
async function isStop(step: ResourceStep): Promise<boolean> {
  if (step.wasOrderedToEnd()) return true;
  const { api } = step;
  const [pod, workflow] = await Promise.all([
    read(step, `${api.corePath('pods')}/${encodeURIComponent(step.podName)}`, 'pods'),
    read(
      step,
      `${api.argoPath('workflows')}/${encodeURIComponent(step.workflowName)}`,
      'workflows',
    ),
  ]);
  const hasExpired = (object: Json | undefined, start: string): boolean => {
    const seconds = object ? numberOf(jsonAt(object, 'spec', 'activeDeadlineSeconds')) : 0;
    return (
      object !== undefined &&
      seconds > 0 &&
      Date.parse(textAt(object, 'status', start)) + seconds * 1000 <= Date.now()
    );
  };
  const shutdown = workflow && textAt(workflow, 'spec', 'shutdown');
  // An exit handler runs on after a stop, and after the workflow's deadline.
  const isSpared =
    !pod || textAt(pod, 'metadata', 'labels', 'workflows.argoproj.io/on-exit') !== '';
  return (
    hasExpired(pod, 'startTime') ||
    shutdown === 'Terminate' ||
    (!isSpared && (shutdown === 'Stop' || hasExpired(workflow, 'startedAt')))
  );
}

async function read(
  { api, log, signal }: ResourceStep,
  path: string,
  plural: string,
): Promise<Json | undefined> {
  const attempt = (): Promise<Json | undefined> =>
    api.request('GET', path).catch((error: unknown) => {
      if (hasStatus(error, 403)) {
        log.warn(
          `without the right to get ${plural}, a stop or a deadline may pass for an eviction`,
          {
            fix: 'bind the Role argoexec-resource-on-stop',
          },
        );
      } else if (!hasStatus(error, 404)) throw error;
      return undefined;
    });
  return withRetries({ giveUpAt: () => Infinity, log, signal, doing: `read ${path}` }, attempt);
}
