import type { Environment } from '../base/environment.ts';
import { POD_NAME, readNote } from '../channel/notes.ts';
import { withSharedSettings } from '../channel/settings.ts';
import { emissaryTemplateText, parseTemplate } from '../channel/template.ts';
import type { Paths } from '../pod/paths.ts';
import type { Features } from '../pod/settings.ts';
import { readFeatures, readGraceMs } from '../pod/settings.ts';
import type { Template } from '../pod/template.ts';
import { checkContainerName, namelessContainer } from '../pod/template.ts';
import { beginSpan } from '../tracing/begin-span.ts';
import type { ContainerSpan } from '../tracing/container-span.ts';

const NAME = 'ARGO_CONTAINER_NAME';

export interface EmissarySettings {
  container: string;
  wantsResult: boolean;
  waitsForSupervisor: boolean;
  pausesBefore: boolean;
  pausesAfter: boolean;
  /** Empty unless the controller offloaded the arguments. */
  argumentsFile: string;
  // These are read when needed, because other containers may supply them after our start.
  template: () => Template;
  graceMs: () => number;
  features: (template: Template) => Features;
  beginSpan: () => ContainerSpan;
  podName: () => string;
  variables: () => Map<string, string>;
}

export function readEmissarySettings(env: Environment, paths: Paths): EmissarySettings {
  const shared = withSharedSettings(paths, env);
  const name = env(NAME);
  return {
    container: name === '' ? namelessContainer(process.pid) : checkContainerName(NAME, name),
    wantsResult: env('ARGO_INCLUDE_SCRIPT_OUTPUT') === 'true',
    waitsForSupervisor: env('ARGO_WAIT_FOR_READY') === 'true',
    pausesBefore: env('ARGO_DEBUG_PAUSE_BEFORE') === 'true',
    pausesAfter: env('ARGO_DEBUG_PAUSE_AFTER') === 'true',
    argumentsFile: env('ARGO_CONTAINER_ARGS_FILE'),
    template: () => parseTemplate(emissaryTemplateText(paths, env('ARGO_TEMPLATE'))),
    graceMs: () => readGraceMs(shared),
    features: (template) => readFeatures(shared, template),
    beginSpan: () => beginSpan('runMainContainer', env, paths),
    podName: () => {
      const noted = readNote(paths, POD_NAME);
      return noted === '' ? env('HOSTNAME') : noted;
    },
    variables: () => {
      const variables = new Map<string, string>();
      for (const each of Object.keys(process.env)) variables.set(each, env(each));
      return variables;
    },
  };
}
