import { messageOf } from '../../base/errors.ts';
import { shareSettings } from '../../channel/settings.ts';
import type { StopSignals } from '../../osspecific/platform.ts';
import { readTimeoutMs } from '../../pod/settings.ts';
import { WAIT } from '../../pod/template.ts';
import type { TaskResult } from '../../taskresult/task-result.ts';
import { announceWait } from '../../wait/presence.ts';
import type { Step } from '../../wait/step.ts';
import { runWait } from '../../wait/wait.ts';
import { createWaitResult, openApi, readIdentity } from '../api-settings.ts';
import type { Context } from '../context.ts';
import { listenAs } from '../listen.ts';
import { atStart, readStep } from '../step-settings.ts';

export function wait(context: Context): Promise<void> {
  return startWaiting(context, WAIT, runWait);
}

/** What `wait` and `supervisor` have in common. */
export async function startWaiting(
  context: Context,
  container: string,
  role: (step: Step, result: TaskResult, signals: StopSignals) => Promise<void>,
): Promise<void> {
  const { env, paths } = context;
  const signals = listenAs(context, container);
  using _presence = announceWait(paths, env);
  const identity = readIdentity(env);
  const step = await atStart(() => readStep(context, container));
  const result = await atStart(async () =>
    createWaitResult(
      { ...context, log: step.log },
      await openApi(context),
      identity,
      step.template,
    ),
  );
  shareSettings(paths, env);
  if (step.template.mains.some(({ dependencies }) => dependencies.length > 0)) {
    await atStart(() => watchMembers(context, step, identity.podName));
  }
  await role({ ...step, attempt: identity }, result, signals);
}

/** Goes on beside the role, until the process ends. */
async function watchMembers(
  context: Context,
  { paths, template, log }: Step,
  pod: string,
): Promise<void> {
  const { giveUpUnstarted } = await import('../../wait/unstarted.ts');
  const api = await openApi(context);
  giveUpUnstarted({
    paths,
    template,
    log,
    patienceMs: readTimeoutMs(context.env, 'member-start-timeout'),
    hostsFile: `${context.root}/etc/hosts`,
    readPod: () => api.request('GET', `${api.corePath('pods')}/${pod}`),
  }).catch((error: unknown) =>
    log.warn("no longer looking for members that can't start", { error: messageOf(error) }),
  );
}
