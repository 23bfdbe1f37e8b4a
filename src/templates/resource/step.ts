import type { Log } from '../../base/log.ts';
import type { Api } from '../../kube/api.ts';
import type { Discovery } from '../../kube/discovery.ts';
import type { StepIdentity } from '../../pod/identity.ts';
import type { Features } from '../../pod/settings.ts';
import type { Template } from '../../pod/template.ts';
import type { TaskResult } from '../../taskresult/task-result.ts';

/** A step, as `resource` knows it. */
export interface ResourceStep {
  template: Template;
  action: string;
  features: Features;
  api: Api;
  discovery: Discovery;
  /** For what is reported before the step's end. */
  result: Pick<TaskResult, 'open' | 'complete'>;
  log: Log;
  signal: AbortSignal;
  /** Where the inline manifest is written. */
  folder: string;
  /** For kubectl. */
  env: NodeJS.ProcessEnv;
  pollEveryMs: number;
  /** TRANSIENT_ERROR_PATTERN. */
  transientPattern: string;
  podName: string;
  workflowName: string;
  identify: () => Promise<StepIdentity | undefined>;
  /** Whether `kill` or `wait` told the step to end, and not the kubelet alone. */
  wasOrderedToEnd: () => boolean;
}
