import { jsonAt, textAt } from '../../../base/json-path.ts';
import type { Json } from '../../../base/json.ts';
import { isPresent, itemsOf, numberOf } from '../../../base/json.ts';

/** A container's latest run. */
export interface Run {
  id: string;
  isOver: boolean;
}

/** A container that has started at least once. */
export interface Started {
  name: string;
  run: Run;
  mayRestart: boolean;
}

const ON_ITS_WAY = ['', 'ContainerCreating', 'PodInitializing'];

export function startedContainers(pod: Json): Started[] {
  const restarts = (holder: Json): boolean =>
    !['', 'Never'].includes(textAt(holder, 'restartPolicy'));
  const specs = ['initContainers', 'containers'].flatMap((key) =>
    itemsOf(jsonAt(pod, 'spec', key)),
  );
  return statusesOf(pod).flatMap((status) => {
    const name = textAt(status, 'name');
    const isRunning = isPresent(jsonAt(status, 'state', 'running'));
    const end = ['state', 'lastState']
      .map((key) => jsonAt(status, key, 'terminated'))
      .find(isPresent);
    if (!isRunning && !end) return [];
    const run = { id: textAt(end && !isRunning ? end : status, 'containerID'), isOver: !isRunning };
    const own = specs.filter((spec) => textAt(spec, 'name') === name);
    return [{ name, run, mayRestart: [jsonAt(pod, 'spec'), ...own].some(restarts) }];
  });
}

/** Why the pod or a container can't start, or has died. */
export function troublesOf(pod: Json): string[] {
  const name = textAt(pod, 'metadata', 'name');
  const unscheduled = itemsOf(jsonAt(pod, 'status', 'conditions')).filter(
    (each) => textAt(each, 'type') === 'PodScheduled' && textAt(each, 'status') === 'False',
  );
  const ofPod = [...unscheduled, jsonAt(pod, 'status')].filter((each) => textAt(each, 'reason'));
  const ofContainers = statusesOf(pod).flatMap((status) => {
    const subject = `${name}/${textAt(status, 'name')}`;
    const waiting = jsonAt(status, 'state', 'waiting');
    const end = jsonAt(status, 'state', 'terminated');
    const code = numberOf(jsonAt(end, 'exitCode'));
    if (code !== 0) return [`${subject} exited with ${code}: ${causeIn(end)}`];
    const isStuck = !ON_ITS_WAY.includes(textAt(waiting, 'reason'));
    return isStuck ? [`${subject} can't start: ${causeIn(waiting)}`] : [];
  });
  return [...ofPod.map((each) => `${name} can't run: ${causeIn(each)}`), ...ofContainers];
}

export function causeIn(holder: Json): string {
  return [textAt(holder, 'reason'), textAt(holder, 'message').trim()].filter(Boolean).join(': ');
}

function statusesOf(pod: Json): Json[] {
  return ['initContainerStatuses', 'containerStatuses'].flatMap((key) =>
    itemsOf(jsonAt(pod, 'status', key)),
  );
}
