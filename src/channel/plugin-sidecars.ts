import type { Environment } from '../base/environment.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import { requestSignal } from '../osspecific/signal-requests.ts';
import { SIGTERM } from '../osspecific/signals.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder } from '../pod/paths.ts';
import { checkContainerName } from '../pod/template.ts';

const VARIABLE = 'ARGO_ARTIFACT_PLUGIN_NAMES';

/** Asks each artifact plugin's container to end, now or when it starts. Its wrapper sees to the rest. */
export function stopPluginSidecars(paths: Paths, env: Environment): void {
  for (const word of env(VARIABLE).split(',')) {
    if (word.trim() === '') continue;
    const container = checkContainerName(VARIABLE, word.trim());
    sharedVolume(paths).makeFolder(containerFolder(paths, container));
    requestSignal(paths, container, SIGTERM);
  }
}
