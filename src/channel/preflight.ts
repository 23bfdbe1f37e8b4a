// What `wait` tells the main containers of the checks that must pass before their commands start.
import type { Paths } from '../pod/paths.ts';

/** A count follows, which shows that `wait` is still at it. */
export const CHECKING = 'checking ';
export const PASSED = 'passed';
/** The reason follows. */
export const FAILED = 'failed ';

export function verdictFile(paths: Paths): string {
  return `${paths.shared}/preflight`;
}
