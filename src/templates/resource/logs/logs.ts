import { addAbortListener } from 'node:events';
import { messageOf } from '../../../base/errors.ts';
import { jsonAt, textAt } from '../../../base/json-path.ts';
import type { Json } from '../../../base/json.ts';
import { keysOf } from '../../../base/json.ts';
import { Limiter } from '../../../base/limiter.ts';
import { hasStatus } from '../../../kube/api.ts';
import { groupOf } from '../../../kube/discovery.ts';
import type { Selection } from '../../../kube/follow.ts';
import { followEach, listEach } from '../../../kube/follow.ts';
import { withRetries } from '../../../kube/retry.ts';
import { unlessStopped } from '../../main-step.ts';
import type { ResourceStep } from '../step.ts';
import type { Target } from '../target.ts';
import type { Surroundings } from './container.ts';
import { ContainerLog } from './container.ts';
import { Descendants } from './descendants.ts';
import { Printer } from './printer.ts';
import { causeIn, startedContainers, troublesOf } from './pod-state.ts';

const RULE = '{apiGroups: [""], resources: [pods, pods/log], verbs: [get, list, watch]}';
/** For the lines that are still to be read when the step ends, and when it is told to. */
const DRAIN_MS = 120_000;
const DRAIN_AFTER_STOP_MS = 2000;
const DRAINS_AT_ONCE = 16;
const MOST_REMEMBERED = 10_000;

/** Copies the logs of the target's pods to stdout. Disposal copies the rest. Nothing here fails the step. */
export function showLogs(step: ResourceStep, target: Target): AsyncDisposable {
  const { api, log } = step;
  // A refusal is tried again for a moment, and is worth only the one warning.
  const patient = { giveUpAt: () => Infinity, log: { ...log, warn: log.debug } };
  const namespace = encodeURIComponent(target.namespace || api.connection.namespace);
  const root = `/api/v1/namespaces/${namespace}`;
  const pods: Selection = { collection: `${root}/pods`, selectors: selectorsOf(target) };
  const warnings = { collection: `${root}/events`, selectors: { fieldSelector: 'type=Warning' } };
  const following = new AbortController();
  const descendants = new Descendants(step, target);
  const containers = new Map<string, ContainerLog>();
  const said = new Set<string>();
  let isRefused = false;

  function sayOnce(message: string): void {
    if (said.has(message)) return;
    if (said.size === MOST_REMEMBERED) said.clear();
    said.add(message);
    log.warn(message, {});
  }

  function complain(error: unknown, subject: string): void {
    if (!hasStatus(error, 403))
      return sayOnce(`failed to read the log of ${subject}: ${messageOf(error)}`);
    if (!isRefused) log.warn(`can't show the logs of ${target}`, { fix: `add the rule ${RULE}` });
    isRefused = true;
  }

  const around: Surroundings = {
    api,
    following: following.signal,
    printer: new Printer(),
    complain,
  };

  async function seePod(pod: Json): Promise<void> {
    if (!(await descendants.has(pod))) return;
    for (const trouble of troublesOf(pod)) sayOnce(trouble);
    for (const { name, run, mayRestart } of isRefused ? [] : startedContainers(pod)) {
      const key = `${textAt(pod, 'metadata', 'name')}/${name}`;
      const container =
        containers.get(key) ??
        new ContainerLog(
          around,
          pods.collection,
          textAt(pod, 'metadata', 'name'),
          name,
          mayRestart,
        );
      containers.set(key, container);
      container.update(run);
    }
  }

  /** Only an event tells of a volume that can't be mounted, or of a pod that a quota refuses. */
  function seeWarning(event: Json): void {
    const object = jsonAt(event, 'involvedObject');
    if (!descendants.known.has(textAt(object, 'uid'))) return;
    sayOnce(`${textAt(object, 'name')}: ${causeIn(event)}`);
  }

  async function drain(signal: AbortSignal): Promise<void> {
    const retrying = { ...patient, signal, doing: 'list pods' };
    // The watch may be behind.
    await withRetries(retrying, () => listEach(api, pods, seePod)).catch((error: unknown) =>
      complain(error, String(target)),
    );
    const limiter = new Limiter(DRAINS_AT_ONCE);
    const drains = containers.values().map(async (container) => {
      using _turn = await limiter.take();
      await container.drain(signal);
    });
    await Promise.all(drains);
  }

  const retrying = { ...patient, signal: following.signal };
  followEach(api, pods, { ...retrying, doing: 'list pods' }, seePod).catch((error: unknown) => {
    if (!following.signal.aborted) complain(error, String(target));
  });
  // The right to read events is optional.
  followEach(api, warnings, { ...retrying, doing: 'list events' }, seeWarning).catch(() => {});

  return {
    async [Symbol.asyncDispose]() {
      following.abort();
      if (isRefused) return;
      const limit = new AbortController();
      using _timer = setTimeout(() => limit.abort(), DRAIN_MS);
      using _stop = addAbortListener(step.signal, () =>
        setTimeout(() => limit.abort(), DRAIN_AFTER_STOP_MS),
      );
      await unlessStopped(limit.signal, drain(limit.signal)).catch(() =>
        log.warn(`there was no time to show the last lines of ${target}`, {}),
      );
    },
  };
}

/** Spares the server a list of all pods, for the kinds whose selector is known to cover their own. */
function selectorsOf(target: Target): Record<string, string> {
  if (target.apiVersion === 'v1' && target.kind === 'Pod') {
    return { fieldSelector: `metadata.name=${target.name}` };
  }
  if (!['batch', 'apps'].includes(groupOf(target))) return {};
  const labels = jsonAt(target.state, 'spec', 'selector', 'matchLabels');
  return {
    labelSelector: keysOf(labels)
      .map((key) => `${key}=${textAt(labels, key)}`)
      .join(),
  };
}
