import { on } from 'node:events';
import type { Environment } from '../base/environment.ts';
import { readDurationMs } from '../base/environment.ts';
import { messageOf } from '../base/errors.ts';
import { field, textOf } from '../base/json.ts';
import { parseTime, ZERO_TIME } from '../base/time.ts';
import { withArchivedCopy } from '../channel/own-log.ts';
import { parseTemplate, trustedTemplateText } from '../channel/template.ts';
import { withRetries } from '../kube/retry.ts';
import { EXIT_BAD_START, ExitError } from '../pod/exit-codes.ts';
import { readFeatures, readGraceMs } from '../pod/settings.ts';
import { createStoreContext } from '../stores/settings.ts';
import type { PodReader, ProgressSettings, Step } from '../wait/step.ts';
import { openApi } from './api-settings.ts';
import { configMapReader } from './config-map.ts';
import type { Context } from './context.ts';

const POD_READ_LIMIT_MS = 30_000;

/** `container` is the one that waits for it. */
export function readStep(context: Context, container: string): Step {
  const { env, paths } = context;
  const template = parseTemplate(trustedTemplateText(paths, env));
  const features = readFeatures(env, template);
  const log = features.executorLogs ? withArchivedCopy(context.log, paths, container) : context.log;
  return {
    paths,
    log,
    template,
    features,
    stores: {
      ...createStoreContext({ paths, env, log }, new AbortController().signal),
      readConfigMap: configMapReader(context),
    },
    wantsResult: env('ARGO_INCLUDE_SCRIPT_OUTPUT') === 'true',
    deadline: readDeadline(env),
    graceMs: readGraceMs(env),
    progress: readProgress(context),
    pod: podReader(context),
  };
}

/** Gives whatever `prepare` throws the exit code of a bad start. */
export async function atStart<T>(prepare: () => T | Promise<T>): Promise<T> {
  try {
    return await prepare();
  } catch (error) {
    throw error instanceof ExitError ? error : new ExitError(messageOf(error), EXIT_BAD_START);
  }
}

function readDeadline(env: Environment): number | undefined {
  const text = env('ARGO_DEADLINE');
  const time = text === '' ? ZERO_TIME : parseTime('ARGO_DEADLINE', text);
  return time === ZERO_TIME ? undefined : time;
}

/** A malformed duration switches progress off, as it does for Argo's executor. */
function readProgress({ env, log }: Context): ProgressSettings | undefined {
  try {
    const file = env('ARGO_PROGRESS_FILE');
    const readEveryMs = readDurationMs(env, 'ARGO_PROGRESS_FILE_TICK_DURATION', 0);
    const reportEveryMs = readDurationMs(env, 'ARGO_PROGRESS_PATCH_TICK_DURATION', 0);
    return file && readEveryMs && reportEveryMs ? { file, readEveryMs, reportEveryMs } : undefined;
  } catch (error) {
    log.warn('not reporting progress', { error: messageOf(error) });
    return undefined;
  }
}

function podReader(context: Context): PodReader {
  const { env, log } = context;
  return {
    // Windows has no such signal, so there this never yields.
    signals: on(process, 'SIGUSR2'),
    async readAnnotation(name) {
      const api = await openApi(context);
      const path = `/api/v1/namespaces/${api.connection.namespace}/pods/${env('ARGO_POD_NAME')}`;
      const endAt = performance.now() + POD_READ_LIMIT_MS;
      const retrying = { giveUpAt: () => endAt, log, doing: 'read the pod' };
      const pod = await withRetries(retrying, () => api.request('GET', path));
      return textOf(field(field(field(pod, 'metadata'), 'annotations'), name));
    },
  };
}
