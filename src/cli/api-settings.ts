import { existsSync } from 'node:fs';
import { parseDuration } from '../base/duration.ts';
import type { Environment } from '../base/environment.ts';
import { field, isPresent } from '../base/json.ts';
import { promiseToComplete } from '../channel/reporter.ts';
import { Api } from '../kube/api.ts';
import { connect } from '../kube/connect.ts';
import type { ConnectionSettings } from '../kube/connection.ts';
import { system } from '../osspecific/system.ts';
import { EXIT_NO_POD_NAME, ExitError } from '../pod/exit-codes.ts';
import { readTimeoutMs } from '../pod/settings.ts';
import type { Template } from '../pod/template.ts';
import { withAnnotationFallback } from '../taskresult/annotations.ts';
import type { Identity } from '../taskresult/report.ts';
import { BESIDE_MAIN, WHOLE } from '../taskresult/share.ts';
import { TaskResult } from '../taskresult/task-result.ts';
import { apiWriter } from '../taskresult/writer.ts';
import type { Context } from './context.ts';

const DEFAULT_REQUEST_LIMIT_MS = 15_000;

export async function openApi(context: Context): Promise<Api> {
  return new Api(await connect(readConnectionSettings(context)), readRequestLimitMs(context));
}

export function readConnectionSettings({
  connectionFlags: flags,
  env,
  log,
  root,
}: Context): ConnectionSettings {
  return {
    flags,
    env,
    log,
    serviceAccount: `${root}/var/run/secrets/kubernetes.io/serviceaccount`,
  };
}

/** As in kubectl, a bare number is seconds. 0 is the default here, since a request must end. */
export function readRequestLimitMs({ connectionFlags }: Context): number {
  const text = connectionFlags.get('request-timeout')?.at(-1) ?? '0';
  return (
    parseDuration('--request-timeout', /^\d+$/.test(text) ? `${text}s` : text) ||
    DEFAULT_REQUEST_LIMIT_MS
  );
}

export function readRetryLimitMs(env: Environment): number {
  return readTimeoutMs(env, 'api-retry-timeout');
}

export function readIdentity(env: Environment): Identity {
  const podName = env('ARGO_POD_NAME');
  if (podName === '') {
    throw new ExitError(
      'ARGO_POD_NAME is not set: this command runs only in the pod of a step',
      EXIT_NO_POD_NAME,
    );
  }
  return {
    podName,
    podUid: env('ARGO_POD_UID'),
    nodeId: env('ARGO_NODE_ID') || podName,
    workflowName: env('ARGO_WORKFLOW_NAME'),
    workflowUid: env('ARGO_WORKFLOW_UID'),
    instanceId: env('ARGO_INSTANCE_ID'),
  };
}

export function createTaskResult(
  context: Context,
  api: Api,
  identity: Identity,
  share = WHOLE,
): TaskResult {
  const { env, log } = context;
  const write = apiWriter(api, identity, share);
  return new TaskResult(
    controllerReadsAnnotations(context) ? withAnnotationFallback(write, api, identity, log) : write,
    readRetryLimitMs(env),
    log,
  );
}

/** The task result of `wait` or `supervisor`, which a resource's `main` writes to as well. */
export function createWaitResult(
  context: Context,
  api: Api,
  identity: Identity,
  template: Template,
): TaskResult {
  if (!isPresent(field(template.json, 'resource'))) return createTaskResult(context, api, identity);
  promiseToComplete(context.paths);
  return createTaskResult(context, api, identity, BESIDE_MAIN);
}

/**
 * Only v3.4 and v3.5 do, and under a later one the outputs would be lost without a word.
 * Only those two give the template's variable to other containers of a pod that has an `init`.
 */
function controllerReadsAnnotations({ env, paths }: Context): boolean {
  const hadInit =
    env('ARGO_INITLESS_POD') !== 'true' && existsSync(`${paths.shared}/${system.installedName}`);
  return hadInit && env('ARGO_TEMPLATE') !== '';
}
