import type { Environment } from '../base/environment.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';
import {
  EXPLAIN,
  GRACE_VARIABLE,
  MASK_SECRETS,
  PAUSE_ON_FAILURE,
  PREFLIGHT,
  SIDECAR_LOGS,
  STATS,
  STDERR_MESSAGE,
} from '../pod/settings.ts';

/** The emissary needs these, and controllers may set them on executor containers alone. */
const SHARED = [
  STDERR_MESSAGE,
  SIDECAR_LOGS,
  EXPLAIN,
  STATS,
  PREFLIGHT,
  MASK_SECRETS,
  PAUSE_ON_FAILURE,
]
  .map(({ variable }) => variable)
  .concat([GRACE_VARIABLE]);

export function shareSettings(paths: Paths, env: Environment): void {
  for (const name of SHARED) {
    try {
      if (env(name) !== '')
        sharedVolume(paths).publish(settingFile(paths, name), Buffer.from(env(name)), 0o644);
    } catch {
      // On a full disk the emissary's defaults serve better than a failed step.
    }
  }
}

/** A container's own variable wins over a shared one, except where it has to agree with `wait`. */
export function withSharedSettings(paths: Paths, env: Environment): Environment {
  return (name) =>
    (env(name) === '' || name === PREFLIGHT.variable) && SHARED.includes(name)
      ? sharedVolume(paths).text(settingFile(paths, name))
      : env(name);
}

function settingFile(paths: Paths, name: string): string {
  return `${paths.shared}/${name}`;
}
