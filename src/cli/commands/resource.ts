import { accessSync, constants, existsSync } from 'node:fs';
import { readDurationMs } from '../../base/environment.ts';
import { readNote, STOP_ORDER, STOP_REASON } from '../../channel/notes.ts';
import { Discovery } from '../../kube/discovery.ts';
import { AFTER_KILL_VARIABLE } from '../../pod/programs.ts';
import { readFeatures } from '../../pod/settings.ts';
import { outputsAfterKill } from '../../templates/resource/early-outputs.ts';
import { runResource } from '../../templates/resource/resource.ts';
import { readConnectionSettings } from '../api-settings.ts';
import type { Context } from '../context.ts';
import { runAsMain } from '../main-step.ts';

const DEFAULT_POLL_MS = 5000;

export async function resource(context: Context, action: string): Promise<void> {
  const { env, log, paths } = context;
  const folder = isWritable(paths.temporary) ? paths.temporary : paths.shared;
  const run = env(AFTER_KILL_VARIABLE) === '' ? runResource : outputsAfterKill;
  await runAsMain(context, (step) =>
    run({
      ...step,
      action,
      log,
      folder,
      env: kubectlEnvironment(context, folder),
      pollEveryMs: readDurationMs(env, 'RESOURCE_STATE_CHECK_INTERVAL', 0) || DEFAULT_POLL_MS,
      features: readFeatures(env, step.template),
      discovery: new Discovery(step.api),
      transientPattern: env('TRANSIENT_ERROR_PATTERN'),
      podName: env('ARGO_POD_NAME'),
      workflowName: env('ARGO_WORKFLOW_NAME'),
      identify: async () =>
        (await import('../../pod/identity.ts')).identifyStep(env, step.template),
      wasOrderedToEnd: () => [STOP_ORDER, STOP_REASON].some((note) => readNote(paths, note) !== ''),
    }),
  );
}

/** The action is the workflow's, so kubectl gets the executor's --kubeconfig only if the pod has no account. */
function kubectlEnvironment(context: Context, folder: string): NodeJS.ProcessEnv {
  const { flags, serviceAccount } = readConnectionSettings(context);
  const kubeconfig = existsSync(`${serviceAccount}/token`)
    ? undefined
    : flags.get('kubeconfig')?.at(-1);
  // The home folder is read-only, and without a cache each run repeats the API's discovery.
  return {
    KUBECACHEDIR: `${folder}/kubectl-cache`,
    ...process.env,
    ...(kubeconfig && { KUBECONFIG: kubeconfig }),
  };
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
