// What `wait` tells the main containers of the checks that must pass before their commands start.
import type { Paths } from '../pod/paths.ts';

export const PASSED = 'passed';
/** The reason follows. */
export const FAILED = 'failed ';

export function verdictFile(paths: Paths): string {
  return `${paths.shared}/preflight`;
}
