import { parseDuration } from '../base/duration.ts';
import type { Environment } from '../base/environment.ts';
import { parseInteger } from '../base/numbers.ts';
import type { Typed } from './annotations.ts';
import { annotationOf, readChoice, readFlag, readInterval } from './annotations.ts';
import { readGlobs, readList } from './lists.ts';
import type { Template } from './template.ts';

export interface Setting {
  name: string;
  /**
   * All can be set by a variable. Those of a `step` have an annotation too, which wins, and
   * those of the `emissary` are also passed on to the user's containers.
   */
  scope: 'executor' | 'step' | 'emissary';
  fallback: string;
}

/** Every setting of ours. docs/settings.md has a row for each. */
export const SETTINGS: Setting[] = [
  { name: 'stderr-message', scope: 'emissary', fallback: 'false' },
  { name: 'archive-sidecar-logs', scope: 'emissary', fallback: 'false' },
  { name: 'explain', scope: 'emissary', fallback: 'true' },
  { name: 'finishes-on-stop', scope: 'emissary', fallback: 'false' },
  { name: 'stats', scope: 'emissary', fallback: 'false' },
  { name: 'preflight', scope: 'emissary', fallback: 'false' },
  { name: 'pause-on-failure', scope: 'emissary', fallback: '' },
  { name: 'mask-secrets', scope: 'emissary', fallback: 'false' },
  { name: 'mask-variables', scope: 'emissary', fallback: '' },
  { name: 'archive-executor-logs', scope: 'step', fallback: 'false' },
  { name: 'ignore-log-errors', scope: 'step', fallback: 'false' },
  { name: 'sync-logs', scope: 'step', fallback: '' },
  { name: 'resource-watch', scope: 'emissary', fallback: 'false' },
  { name: 'resource-logs', scope: 'emissary', fallback: 'false' },
  { name: 'resource-on-stop', scope: 'emissary', fallback: 'keep' },
  { name: 'resource-reattach', scope: 'emissary', fallback: 'false' },
  { name: 'node-name', scope: 'executor', fallback: '' },
  { name: 'member-start-timeout', scope: 'executor', fallback: '60s' },
  { name: 'api-retry-timeout', scope: 'executor', fallback: '10m' },
  { name: 'store-retry-timeout', scope: 'executor', fallback: '90s' },
  { name: 'store-stall-timeout', scope: 'executor', fallback: '0' },
  { name: 'store-verify-downloads', scope: 'executor', fallback: 'true' },
  { name: 'template-key', scope: 'executor', fallback: '' },
  { name: 'trusted-redirects', scope: 'executor', fallback: '' },
  { name: 'git-clone-in-place', scope: 'executor', fallback: 'false' },
  { name: 'windows-full-copy', scope: 'executor', fallback: 'false' },
];

export const GRACE_VARIABLE = 'ARGO_TERMINATION_GRACE_PERIOD_SECONDS';
const DEFAULT_GRACE_SECONDS = 30;

/** The settings of one step. */
export interface Features {
  stderrMessage: boolean;
  sidecarLogs: boolean;
  executorLogs: boolean;
  optionalLogs: boolean;
  /** 0 unless logs are saved while the command runs. */
  syncLogsMs: number;
  resourceWatch: boolean;
  resourceLogs: boolean;
  deletesResourceOnStop: boolean;
  resourceReattach: boolean;
  explain: boolean;
  /** Whether the command's exit code 0 is a success even after it was told to stop. */
  finishesOnStop: boolean;
  stats: boolean;
  preflight: boolean;
  maskSecrets: boolean;
  /** Globs of variables' names. */
  maskVariables: string[];
  /** 0 unless a failed command's container stays. */
  pauseOnFailureMs: number;
}

export function readFeatures(env: Environment, template: Template): Features {
  const typed = (name: string): Typed => {
    const annotated = annotationOf(template.json, name);
    return annotated.text === '' ? settingOf(env, name) : annotated;
  };
  const isOn = (name: string): boolean => readFlag(typed(name));
  // A resource or data template has no command of the user's, and may have no `wait`.
  const hasCommand = !template.runsExecutor;
  return {
    stderrMessage: isOn('stderr-message'),
    sidecarLogs: isOn('archive-sidecar-logs') && template.archivesLogs,
    executorLogs: isOn('archive-executor-logs') && template.archivesLogs,
    optionalLogs: isOn('ignore-log-errors'),
    syncLogsMs: readInterval(typed('sync-logs')),
    resourceWatch: isOn('resource-watch'),
    resourceLogs: isOn('resource-logs'),
    deletesResourceOnStop: readChoice(typed('resource-on-stop'), ['keep', 'delete']) === 'delete',
    resourceReattach: isOn('resource-reattach'),
    explain: isOn('explain'),
    finishesOnStop: isOn('finishes-on-stop'),
    stats: isOn('stats') && hasCommand,
    preflight: isOn('preflight') && hasCommand,
    maskSecrets: isOn('mask-secrets'),
    // A template can add to the cluster's, and take none away.
    maskVariables: readNames(settingOf(env, 'mask-variables')).concat(
      readNames(annotationOf(template.json, 'mask-variables')),
    ),
    pauseOnFailureMs: hasCommand ? readInterval(typed('pause-on-failure')) : 0,
  };
}

/** No variable's name has a space or a `$`. */
function readNames({ subject, text }: Typed): string[] {
  const words = readList({ subject, text }).join(' ').split(' ');
  const names = words.map((word) => (word.startsWith('$') ? word.slice(1) : word));
  return readGlobs({ subject, text: names.join(',') });
}

export function variableOf(name: string): string {
  return `ARGOEXEC_${name.toUpperCase().split('-').join('_')}`;
}

/** What a setting's variable says, or else its default. */
export function settingOf(env: Environment, name: string): Typed {
  const setting = SETTINGS.find((each) => each.name === name);
  if (setting === undefined) throw new Error(`there is no setting ${name}`);
  const text = env(variableOf(name)).trim();
  return { subject: variableOf(name), text: text === '' ? setting.fallback : text };
}

export function isSwitchedOn(env: Environment, name: string): boolean {
  return readFlag(settingOf(env, name));
}

export function readTimeoutMs(env: Environment, name: string): number {
  const { subject, text } = settingOf(env, name);
  return parseDuration(subject, text);
}

/** A malformed value counts as none, as it does for Argo's executor. */
export function readGraceMs(env: Environment): number {
  const seconds = parseInteger(env(GRACE_VARIABLE));
  return (seconds > 0 ? seconds : DEFAULT_GRACE_SECONDS) * 1000;
}
