import { itemsOf, parseJson, textOf } from '../base/json.ts';
import { SIGKILL } from '../osspecific/signals.ts';
import type { Container, Pod } from './pod.ts';

/** Where a user's container has the executor, by the mount that brings it. */
const EXECUTORS = [
  { mount: '/argo-bin', path: '/argo-bin/bin/argoexec' },
  { mount: '/var/run/argo', path: '/var/run/argo/argoexec' },
];

/**
 * The controller's way to signal a container. A `kill-cmd` annotation that does nothing is one way
 * for a pod to get stuck, so where argoexec is at hand it counts only for a sidecar's SIGTERM.
 */
export function killCommand(pod: Pod, container: Container, signal: number): string[] {
  const words = ['kill', String(signal), '1'];
  if (container.name === pod.aux?.name) return ['argoexec', ...words];
  const executor = EXECUTORS.find(({ mount }) => container.mounts.includes(mount));
  const name = `kill-cmd-${container.name}`;
  const custom = pod.annotations.get(name);
  const isDirect = executor && (signal === SIGKILL || pod.mains.includes(container));
  if (custom !== undefined && !isDirect) {
    const command = itemsOf(parseJson(`the annotation ${name}`, custom));
    return command.map((word) => textOf(word).replaceAll('%d', String(signal)));
  }
  return executor ? [executor.path, ...words] : ['/bin/sh', '-c', `kill -${signal} 1`];
}
