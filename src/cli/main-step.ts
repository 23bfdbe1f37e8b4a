import { waitWillComplete } from '../channel/reporter.ts';
import { parseTemplate, templateText } from '../channel/template.ts';
import type { Api } from '../kube/api.ts';
import { system } from '../osspecific/system.ts';
import type { Template } from '../pod/template.ts';
import type { Outputs } from '../taskresult/report.ts';
import { shareOfMain } from '../taskresult/share.ts';
import type { TaskResult } from '../taskresult/task-result.ts';
import { runMainStep } from '../templates/main-step.ts';
import { createTaskResult, openApi, readIdentity } from './api-settings.ts';
import type { Context } from './context.ts';
import { atStart } from './step-settings.ts';

export interface MainStep {
  template: Template;
  api: Api;
  result: TaskResult;
  /** Both SIGTERM and `kill 9 1` mean: give up, and complete the result. */
  signal: AbortSignal;
}

/** What `resource` and `data` have in common. */
export async function runAsMain(
  context: Context,
  work: (step: MainStep) => Promise<Outputs>,
): Promise<void> {
  const { env, paths } = context;
  const signals = system.listen(context);
  const signal = AbortSignal.any([signals.stop, signals.kill]);
  const identity = readIdentity(env);
  const template = await atStart(() => parseTemplate(templateText(paths, env('ARGO_TEMPLATE'))));
  const api = await atStart(() => openApi(context));
  const share = shareOfMain(() => waitWillComplete(paths));
  const result = await atStart(() => createTaskResult(context, api, identity, share));
  await runMainStep(result, () => work({ template, api, result, signal }));
}
