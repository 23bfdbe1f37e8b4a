import type { Environment } from '../base/environment.ts';
import { makeFolder } from '../base/files.ts';
import { SIGTERM } from '../osspecific/signals.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder } from '../pod/paths.ts';
import { checkContainerName } from '../pod/template.ts';
import { requestSignal } from './requests.ts';

const VARIABLE = 'ARGO_ARTIFACT_PLUGIN_NAMES';

export function hasPluginSidecars(env: Environment): boolean {
  return env(VARIABLE).trim() !== '';
}

/** Asks each artifact plugin's container to end, now or when it starts. Its wrapper sees to the rest. */
export function stopPluginSidecars(paths: Paths, env: Environment): void {
  for (const word of env(VARIABLE).split(',')) {
    if (word.trim() === '') continue;
    const container = checkContainerName(VARIABLE, word.trim());
    makeFolder(containerFolder(paths, container));
    requestSignal(paths, container, SIGTERM);
  }
}
