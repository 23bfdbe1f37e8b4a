// Nothing that the controller gives a resource's `main` says whether its pod has a `wait`.
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';

/**
 * `wait` promises to complete the task result or to exit non-zero, and the controller accepts
 * either. So the promise holds after its death, and a file serves better than a sign of life.
 */
export function promiseToComplete(paths: Paths): void {
  sharedVolume(paths).mark(promiseFile(paths));
}

export function waitWillComplete(paths: Paths): boolean {
  return sharedVolume(paths).has(promiseFile(paths));
}

function promiseFile(paths: Paths): string {
  return `${paths.shared}/wait-completes`;
}
