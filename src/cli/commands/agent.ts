import type { Environment } from '../../base/environment.ts';
import { readDurationMs } from '../../base/environment.ts';
import { quote } from '../../base/errors.ts';
import { parseInteger } from '../../base/numbers.ts';
import { readProxiesAndRoots } from '../../net/settings.ts';
import { SIGTERM } from '../../osspecific/signals.ts';
import { system } from '../../osspecific/system.ts';
import { exitCodeOfSignal, ExitError } from '../../pod/exit-codes.ts';
import type { Agent } from '../../templates/agent/agent.ts';
import { runAgent } from '../../templates/agent/agent.ts';
import type { Plugin } from '../../templates/agent/plugins.ts';
import { readToken } from '../../templates/agent/tokens.ts';
import { openApi } from '../api-settings.ts';
import type { Context } from '../context.ts';
import { atStart } from '../step-settings.ts';
import { readList, readPluginNames } from './agent-init.ts';

const DEFAULT_WORKERS = 16;
const DEFAULT_PATCH_EVERY_MS = 10_000;
/** The system's, and where the controller mounts the Secret argo-workflows-agent-ca-certificates. */
const CA_FOLDERS = ['/etc/ssl/certs', '/etc/ssl/certs/ca-certificates'];

export async function agentMain(context: Context): Promise<void> {
  const signals = system.listen(context);
  const stop = AbortSignal.any([signals.stop, signals.kill]);
  const agent = await atStart(() => readAgent(context));
  try {
    await runAgent(agent, stop);
  } catch (error) {
    // Not 0: the controller would wait for ever on the tasks of a pod that succeeded.
    throw stop.aborted
      ? new ExitError('the agent was told to stop', exitCodeOfSignal(SIGTERM))
      : error;
  }
}

async function readAgent(context: Context): Promise<Agent> {
  const { env, log, root } = context;
  const name = env('ARGO_WORKFLOW_NAME');
  if (name === '')
    throw new Error(
      "ARGO_WORKFLOW_NAME is not set: this command runs only in a workflow's agent pod",
    );
  const network = readProxiesAndRoots(env);
  if (network.roots.folders.length === 0)
    network.roots.folders = CA_FOLDERS.map((folder) => root + folder);
  return {
    log,
    network,
    workflow: { name, uid: env('ARGO_WORKFLOW_UID') },
    plugins: readPlugins(context),
    workers: readWorkers(env),
    patchEveryMs: readDurationMs(env, 'ARGO_AGENT_PATCH_RATE', DEFAULT_PATCH_EVERY_MS),
    api: await openApi(context),
  };
}

function readPlugins({ env, paths }: Context): Plugin[] {
  const addresses = readList(env, 'ARGO_PLUGIN_ADDRESSES');
  return readPluginNames(env).map((name, index) => {
    const address = addresses[index] ?? '';
    if (!URL.canParse(address))
      throw new Error(`ARGO_PLUGIN_ADDRESSES has no URL for the plugin ${name}`);
    return { name, address, token: readToken(paths, name), executesTemplates: true };
  });
}

function readWorkers(env: Environment): number {
  const text = env('ARGO_AGENT_TASK_WORKERS');
  const workers = text === '' ? DEFAULT_WORKERS : parseInteger(text);
  if (!(workers > 0))
    throw new Error(`ARGO_AGENT_TASK_WORKERS: ${quote(text)} is not a positive whole number`);
  return workers;
}
