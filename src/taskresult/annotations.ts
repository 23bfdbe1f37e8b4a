import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import type { Api } from '../kube/api.ts';
import { ApiError, hasStatus } from '../kube/api.ts';
import { isTransient } from '../net/transient.ts';
import type { Identity, Report } from './report.ts';
import { annotationPatch } from './report.ts';
import type { Writer } from './writer.ts';

/** Annotates the pod where roles from before task results allow only that. */
export function withAnnotationFallback(
  write: Writer,
  api: Api,
  identity: Identity,
  log: Log,
): Writer {
  const pod = `${api.corePath('pods')}/${encodeURIComponent(identity.podName)}`;
  let isAnnotated = false;

  async function annotate(report: Report): Promise<void> {
    try {
      // "false" is said once, so that a later request that lands late can't undo "true".
      await api.request('PATCH', pod, annotationPatch(report, report.isComplete || !isAnnotated));
    } catch (error) {
      // All annotations of a pod have 256 KiB together.
      const isTooLong = hasStatus(error, 422) && /too long/i.test(messageOf(error));
      throw isTooLong ? new ApiError(413, messageOf(error)) : error;
    }
    if (!isAnnotated) log.warn('may not write task results; annotating the pod instead', {});
    isAnnotated = true;
  }

  return async (report) => {
    try {
      await write(report);
    } catch (refusal) {
      if (!hasStatus(refusal, 403) || isTransient(refusal)) throw refusal;
      return annotate(report).catch((error: unknown) => {
        // The role to mend is the one for task results.
        throw hasStatus(error, 403) || hasStatus(error, 404) ? refusal : error;
      });
    }
    // A "false" left on the pod would hold the workflow.
    if (isAnnotated) await annotate(report);
  };
}
