import type { Environment } from '../base/environment.ts';
import { parseInteger } from '../base/numbers.ts';
import type { Annotation } from './artifact-options.ts';
import { annotationOf, readFlag, readInterval } from './artifact-options.ts';
import type { Template } from './template.ts';

/** An opt-in feature, set for the cluster by a variable or for one template by an annotation. */
export interface Switch {
  variable: string;
  annotation: string;
}

export const GRACE_VARIABLE = 'ARGO_TERMINATION_GRACE_PERIOD_SECONDS';
export const STDERR_MESSAGE: Switch = {
  variable: 'ARGOEXEC_STDERR_MESSAGE',
  annotation: 'argoexec-ts/stderr-message',
};
export const SIDECAR_LOGS: Switch = {
  variable: 'ARGOEXEC_ARCHIVE_SIDECAR_LOGS',
  annotation: 'argoexec-ts/archive-sidecar-logs',
};
const EXECUTOR_LOGS: Switch = {
  variable: 'ARGOEXEC_ARCHIVE_EXECUTOR_LOGS',
  annotation: 'argoexec-ts/archive-executor-logs',
};
const OPTIONAL_LOGS: Switch = {
  variable: 'ARGOEXEC_IGNORE_LOG_ERRORS',
  annotation: 'argoexec-ts/ignore-log-errors',
};
const STRICT_OUTPUTS: Switch = {
  variable: 'ARGOEXEC_STRICT_OUTPUTS',
  annotation: 'argoexec-ts/strict-outputs',
};
export const SYNC_LOGS: Switch = {
  variable: 'ARGOEXEC_SYNC_LOGS',
  annotation: 'argoexec-ts/sync-logs',
};
const RESOURCE_WATCH: Switch = {
  variable: 'ARGOEXEC_RESOURCE_WATCH',
  annotation: 'argoexec-ts/resource-watch',
};
export const EXPLAIN: Switch = { variable: 'ARGOEXEC_EXPLAIN', annotation: 'argoexec-ts/explain' };
export const STATS: Switch = { variable: 'ARGOEXEC_STATS', annotation: 'argoexec-ts/stats' };
export const PREFLIGHT: Switch = {
  variable: 'ARGOEXEC_PREFLIGHT',
  annotation: 'argoexec-ts/preflight',
};
export const MASK_SECRETS: Switch = {
  variable: 'ARGOEXEC_MASK_SECRETS',
  annotation: 'argoexec-ts/mask-secrets',
};
export const PAUSE_ON_FAILURE: Switch = {
  variable: 'ARGOEXEC_PAUSE_ON_FAILURE',
  annotation: 'argoexec-ts/pause-on-failure',
};
/** An annotation of ours that is neither here nor an artifact's option gets a warning. */
export const SWITCHES = [
  STDERR_MESSAGE,
  SIDECAR_LOGS,
  EXECUTOR_LOGS,
  OPTIONAL_LOGS,
  STRICT_OUTPUTS,
  SYNC_LOGS,
  RESOURCE_WATCH,
  EXPLAIN,
  STATS,
  PREFLIGHT,
  MASK_SECRETS,
  PAUSE_ON_FAILURE,
];

/** The opt-in features of one step. */
export interface Features {
  stderrMessage: boolean;
  sidecarLogs: boolean;
  executorLogs: boolean;
  optionalLogs: boolean;
  /** Whether a file that is written over while it is read fails its output. */
  strictOutputs: boolean;
  /** 0 unless logs are saved while the command runs. */
  syncLogsMs: number;
  resourceWatch: boolean;
  /** The one that is on by default. */
  explain: boolean;
  stats: boolean;
  preflight: boolean;
  maskSecrets: boolean;
  /** 0 unless a failed command's container stays. */
  pauseOnFailureMs: number;
}

const DEFAULT_GRACE_SECONDS = 30;

export function readFeatures(env: Environment, template: Template): Features {
  return {
    stderrMessage: isOn(STDERR_MESSAGE, env, template),
    sidecarLogs: isOn(SIDECAR_LOGS, env, template) && template.archivesLogs,
    executorLogs: isOn(EXECUTOR_LOGS, env, template) && template.archivesLogs,
    optionalLogs: isOn(OPTIONAL_LOGS, env, template),
    strictOutputs: isOn(STRICT_OUTPUTS, env, template),
    resourceWatch: isOn(RESOURCE_WATCH, env, template),
    syncLogsMs: readInterval(settingOf(SYNC_LOGS, env, template)),
    explain: settingOf(EXPLAIN, env, template).text === '' || isOn(EXPLAIN, env, template),
    // A resource or data template has no command of the user's, and may have no `wait`.
    stats: isOn(STATS, env, template) && !template.runsExecutor,
    preflight: isOn(PREFLIGHT, env, template) && !template.runsExecutor,
    maskSecrets: isOn(MASK_SECRETS, env, template),
    pauseOnFailureMs: template.runsExecutor
      ? 0
      : readInterval(settingOf(PAUSE_ON_FAILURE, env, template)),
  };
}

/** A malformed value counts as none, as it does for Argo's executor. */
export function readGraceMs(env: Environment): number {
  const seconds = parseInteger(env(GRACE_VARIABLE));
  return (seconds > 0 ? seconds : DEFAULT_GRACE_SECONDS) * 1000;
}

function isOn(feature: Switch, env: Environment, template: Template): boolean {
  return readFlag(settingOf(feature, env, template));
}

/** The annotation wins over the variable. */
function settingOf(feature: Switch, env: Environment, template: Template): Annotation {
  const annotated = annotationOf(template.json, feature.annotation);
  const variable = { subject: feature.variable, text: env(feature.variable).trim() };
  return annotated.text === '' ? variable : annotated;
}
