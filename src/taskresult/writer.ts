import type { Json } from '../base/json.ts';
import { field, textOf } from '../base/json.ts';
import type { Api } from '../kube/api.ts';
import { ApiError, hasStatus } from '../kube/api.ts';
import { traced } from '../tracing/span.ts';
import type { Identity, Report } from './report.ts';
import { hasOutputs, taskResultObject, taskResultPatch } from './report.ts';
import { WHOLE } from './share.ts';

/** Makes the stored task result say what a report says, in one try. */
export type Writer = (report: Report) => Promise<void>;

const MOST_TURNS = 6;

/** Needs only `create` and `patch`. */
export function apiWriter(api: Api, identity: Identity, share = WHOLE): Writer {
  const collection = api.argoPath('workflowtaskresults');
  const object = `${collection}/${encodeURIComponent(identity.nodeId)}`;
  let exists = false;
  let version: string | undefined;

  function send(report: Report): Promise<Json> {
    if (!exists) {
      return traced('createTaskResult', () =>
        api.request('POST', collection, taskResultObject(identity, report, share)),
      );
    }
    if (!report.isComplete) return traced('patchTaskResult', () => patchEarly(report));
    const last = (): Promise<Json> =>
      api.request('PATCH', object, taskResultPatch(identity, report, undefined, share));
    // Argo has a span for each of the two things that this one request does.
    return traced(
      'patchTaskResultLabels',
      hasOutputs(report.outputs) ? () => traced('patchTaskResult', last) : last,
    );
  }

  async function patchEarly(report: Report): Promise<Json> {
    // A request that timed out may still land, even after the last one. With a version it can't
    // undo that one. An empty patch tells the version, and needs no `get`.
    version ??= versionOf(await api.request('PATCH', object, {}));
    return api.request('PATCH', object, taskResultPatch(identity, report, version, share));
  }

  return async (report) => {
    for (let turn = 0; turn < MOST_TURNS; turn++) {
      try {
        version = versionOf(await send(report));
        exists = true;
        return;
      } catch (error) {
        const wasDeleted: boolean = exists && hasStatus(error, 404);
        if (!wasDeleted && !isConflict(error)) throw error;
        exists = !wasDeleted;
        version = undefined;
      }
    }
    throw new ApiError(503, `somebody else keeps changing the task result ${identity.nodeId}`);
  };
}

/** A quota's 409 says nothing about our object. */
function isConflict(error: unknown): boolean {
  return (
    error instanceof ApiError && error.status === 409 && !error.message.includes('on resourcequota')
  );
}

function versionOf(object: Json): string | undefined {
  return textOf(field(field(object, 'metadata'), 'resourceVersion')) || undefined;
}
