import type { Environment } from '../base/environment.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';
import { GRACE_VARIABLE, SETTINGS, variableOf } from '../pod/settings.ts';

/** The emissary needs these, and controllers may set them on executor containers alone. */
const SHARED = SETTINGS.filter(({ scope }) => scope === 'emissary')
  .map(({ name }) => variableOf(name))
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
    (env(name) === '' || name === variableOf('preflight')) && SHARED.includes(name)
      ? sharedVolume(paths).text(settingFile(paths, name))
      : env(name);
}

function settingFile(paths: Paths, name: string): string {
  return `${paths.shared}/${name}`;
}
