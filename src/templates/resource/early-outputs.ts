// A step that waits may be stopped or killed, and a later step or an exit handler may name its outputs.
//
// On a stop the controller waits only for a task result that is open. But if the whole container is
// killed, an open one holds the workflow for ever. Values that are reported ahead would serve in both
// cases, but the controller could see the pod's success before it sees the last ones. So only
// values that can't change go ahead, and the result is opened only for those that can.
import { publishFile, readTextOrEmpty } from '../../base/files.ts';
import type { Outputs } from '../../taskresult/report.ts';
import { hasFilter, isFixed, readParameters, salvageParameters } from './parameters.ts';
import type { ResourceStep } from './step.ts';
import type { Target } from './target.ts';

export function holdForOutputs({ template, features, result }: ResourceStep): void {
  // A retry that is to reattach must not be held up by a lost pod.
  if (!template.parameters.every(isFixed) && !features.resourceReattach) result.open();
}

export async function reportEarly(step: ResourceStep, target: Target): Promise<void> {
  const { parameters } = step.template;
  const { apiVersion, kind, namespace, name, uid } = target;
  const object = JSON.stringify({
    apiVersion,
    kind,
    metadata: { name, uid, ...(namespace && { namespace }) },
  });
  if (parameters.some(hasFilter)) publishFile(fileOf(step), Buffer.from(object), 0o644);
  if (parameters.length === 0 || !parameters.every(isFixed)) return;
  void step.result.complete({ parameters: await readParameters(step, object) });
}

/** For the run that follows a killed one. */
export async function outputsAfterKill(step: ResourceStep): Promise<Outputs> {
  if (step.template.parameters.length === 0) return {};
  return { parameters: await salvageParameters(step, readTextOrEmpty(fileOf(step)) || undefined) };
}

function fileOf({ folder }: ResourceStep): string {
  return `${folder}/object.json`;
}
