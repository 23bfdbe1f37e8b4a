import type { Environment } from '../base/environment.ts';
import { withSharedSettings } from '../channel/settings.ts';
import type { Paths } from '../pod/paths.ts';
import { isOn, readGraceMs, SIDECAR_LOGS, STDERR_MESSAGE } from '../pod/settings.ts';
import { emissaryTemplateText, parseTemplate } from '../pod/template-source.ts';
import type { Template } from '../pod/template.ts';
import { checkContainerName } from '../pod/template.ts';
import { beginSpan } from '../tracing/begin-span.ts';
import type { ContainerSpan } from '../tracing/container-span.ts';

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
  wantsStderrMessage: (template: Template) => boolean;
  wantsSidecarLogs: (template: Template) => boolean;
  beginSpan: () => ContainerSpan;
}

export function readEmissarySettings(env: Environment, paths: Paths): EmissarySettings {
  const shared = withSharedSettings(paths, env);
  return {
    container: checkContainerName('ARGO_CONTAINER_NAME', env('ARGO_CONTAINER_NAME')),
    wantsResult: env('ARGO_INCLUDE_SCRIPT_OUTPUT') === 'true',
    waitsForSupervisor: env('ARGO_WAIT_FOR_READY') === 'true',
    pausesBefore: env('ARGO_DEBUG_PAUSE_BEFORE') === 'true',
    pausesAfter: env('ARGO_DEBUG_PAUSE_AFTER') === 'true',
    argumentsFile: env('ARGO_CONTAINER_ARGS_FILE'),
    template: () => parseTemplate(emissaryTemplateText(paths, env('ARGO_TEMPLATE'))),
    graceMs: () => readGraceMs(shared),
    wantsStderrMessage: (template) => isOn(STDERR_MESSAGE, shared, template),
    wantsSidecarLogs: (template) => isOn(SIDECAR_LOGS, shared, template),
    beginSpan: () => beginSpan('runMainContainer', env, paths),
  };
}
