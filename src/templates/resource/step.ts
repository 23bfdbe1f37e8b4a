import type { Log } from '../../base/log.ts';
import type { Api } from '../../kube/api.ts';
import type { Template } from '../../pod/template.ts';

/** A step, as `resource` knows it. */
export interface ResourceStep {
  template: Template;
  action: string;
  api: Api;
  log: Log;
  signal: AbortSignal;
  /** Where the inline manifest is written. */
  folder: string;
  /** For kubectl. */
  env: NodeJS.ProcessEnv;
  pollEveryMs: number;
  /** Whether every state that a watch shows is judged, however briefly it lasts. */
  watchesAll: boolean;
  /** TRANSIENT_ERROR_PATTERN. */
  transientPattern: string;
}
