// From v4.2 the controller lets a containerSet run on when a member fails. One that can't start has
// no emissary to say so, and its dependents would wait for ever. So `wait` publishes its exit code.
//
// The pod's status tells for certain, but the standard role may not read it. Without it: the kubelet
// pulls, creates and starts the containers one after another, so a slow pull holds up all later ones.
// A member that the kubelet has gone past has failed to start, or its pull has failed and will be
// tried again. It is given some time for the latter.
import { closeSync, fstatSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, quote } from '../base/errors.ts';
import { jsonAt, textAt } from '../base/json-path.ts';
import type { Json } from '../base/json.ts';
import { isPresent, itemsOf, numberOf } from '../base/json.ts';
import type { Log } from '../base/log.ts';
import { publishExit } from '../channel/life.ts';
import { hasStatus } from '../kube/api.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { mainNames } from '../pod/template.ts';

/** What the kubelet gives a container that it couldn't start. */
const START_ERROR = 128;
const LOOK_EVERY_MS = 5000;
/** Far less than a runtime takes to create and start a container. */
const SLACK_MS = 20;

export interface Unstarted {
  paths: Paths;
  template: Template;
  log: Log;
  /** How long a member that was passed over may still take to start. 0 for no limit. */
  patienceMs: number;
  /** The kubelet writes it again just before it creates each container, once it has the image. */
  hostsFile: string;
  readPod: () => Promise<Json>;
}

/** Returns when each member that another depends on has started or been given up. */
export async function giveUpUnstarted(watch: Unstarted): Promise<void> {
  const { paths, template, log, patienceMs } = watch;
  const awaited = new Set(template.mains.flatMap(({ dependencies }) => dependencies));
  const passedAt = new Map<string, number>();
  let mayReadPod = true;
  const giveUp = (name: string, exitCode: number, cause: string): void => {
    // It may have started during the request.
    if (startOf(paths, name) !== undefined) return;
    log.warn(`the member ${quote(name)} can't start, so those that depend on it fail`, { cause });
    publishExit(paths, name, exitCode);
    awaited.delete(name);
  };

  for (;;) {
    await sleep(Math.min(LOOK_EVERY_MS, patienceMs / 4 || Infinity));
    for (const name of awaited) if (startOf(paths, name) !== undefined) awaited.delete(name);
    if (awaited.size === 0) return;
    const pod: Json | void = mayReadPod
      ? await watch.readPod().catch((error: unknown) => {
          log.debug('failed to read the pod', { error: messageOf(error) });
          mayReadPod = !hasStatus(error, 403);
        })
      : undefined;
    for (const name of awaited) {
      const end = pod && endOf(pod, name);
      if (end)
        giveUp(name, numberOf(jsonAt(end, 'exitCode')) || START_ERROR, textAt(end, 'message'));
      if (mayReadPod || patienceMs === 0 || !wasPassedOver(watch, name)) continue;
      const since = passedAt.get(name) ?? performance.now();
      passedAt.set(name, since);
      if (performance.now() - since >= patienceMs)
        giveUp(name, START_ERROR, "the kubelet went past it; the pod's status says why");
    }
  }
}

function endOf(pod: Json, name: string): Json | undefined {
  return itemsOf(jsonAt(pod, 'status', 'containerStatuses'))
    .filter((status) => textAt(status, 'name') === name)
    .map((status) => jsonAt(status, 'state', 'terminated'))
    .find(isPresent);
}

function wasPassedOver({ paths, template, hostsFile }: Unstarted, name: string): boolean {
  const order = [...mainNames(template), ...template.sidecars];
  const starts = order.map((each) => startOf(paths, each));
  const at = order.indexOf(name);
  if (starts.slice(at + 1).some((start) => start !== undefined)) return true;
  const before = starts[at - 1];
  const createdAt = statSync(hostsFile, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  return before !== undefined && createdAt >= before - SLACK_MS;
}

/** When a container's emissary started. Undefined if it hasn't. */
function startOf(paths: Paths, name: string): number | undefined {
  const file = `${containerFolder(paths, name)}/started`;
  if (!sharedVolume(paths).has(file)) return undefined;
  const fd = sharedVolume(paths).open(file);
  try {
    return fstatSync(fd).mtimeMs;
  } finally {
    closeSync(fd);
  }
}
