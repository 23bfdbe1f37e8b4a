import { messageOf } from '../../base/errors.ts';
import { countdown } from '../../base/timers.ts';
import type { Outputs } from '../../taskresult/report.ts';
import { FailureWithOutputs, STOPPED, unlessStopped } from '../main-step.ts';
import { carryOut } from './action.ts';
import { awaitConditions } from './await-conditions.ts';
import { holdForOutputs, reportEarly } from './early-outputs.ts';
import { kubectl } from './kubectl.ts';
import { checkFilters, hasFilter, readParameters, salvageParameters } from './parameters.ts';
import type { ResourceSpec } from './spec.ts';
import { readResourceSpec } from './spec.ts';
import type { ResourceStep } from './step.ts';
import type { Target } from './target.ts';

/** For all that follows a failure. The usual grace period is 30 s. */
const WIND_DOWN_MS = 15_000;

/** Carries out the action, waits for the conditions and reads the output parameters. */
export async function runResource(step: ResourceStep): Promise<Outputs> {
  const { features, signal } = step;
  let target: Target | undefined;
  await using ending = new AsyncDisposableStack();
  try {
    const spec = await readResourceSpec(step.template, step.action);
    // A `get` changes nothing, and if it finds nothing its filters are never run.
    if (spec.action !== 'get') await checkFilters(step);
    if (spec.conditions) holdForOutputs(step);
    target = await act(step, spec);
    if (target && spec.conditions) {
      await reportEarly(step, target);
      if (features.resourceLogs)
        ending.use((await import('./logs/logs.ts')).showLogs(step, target));
      await unlessStopped(signal, awaitConditions(step, target, spec.conditions));
    }
    return await readOutputs(step, spec, target);
  } catch (error) {
    const message = signal.aborted ? STOPPED : messageOf(error);
    using limit = countdown(WIND_DOWN_MS);
    const late = { ...step, signal: limit.signal };
    const [parameters, fate] = await Promise.all([
      salvageParameters(late, target && JSON.stringify(target.state.value)),
      signal.aborted && features.deletesResourceOnStop && target?.isOwn
        ? deleteIfStopped(late, target)
        : '',
    ]);
    throw new FailureWithOutputs(
      fate && !step.template.retryReadsMessage ? `${message}; ${fate}` : message,
      parameters.length > 0 ? { parameters } : {},
    );
  }
}

async function act(step: ResourceStep, spec: ResourceSpec): Promise<Target | undefined> {
  const { resourceReattach, deletesResourceOnStop } = step.features;
  const mayCreate = spec.action === 'create' || spec.action === 'apply';
  if (!mayCreate || !(resourceReattach || deletesResourceOnStop)) return carryOut(step, spec);
  return (await import('./own.ts')).createOrReattach(step, spec);
}

async function deleteIfStopped(step: ResourceStep, target: Target): Promise<string> {
  return (await import('./on-stop.ts')).deleteIfStopped(step, target);
}

async function readOutputs(
  step: ResourceStep,
  spec: ResourceSpec,
  target: Target | undefined,
): Promise<Outputs> {
  step.signal.throwIfAborted();
  if (step.template.parameters.length === 0) return {};
  // The object that met the conditions may be gone by now, as a Job with a short TTL is.
  const object =
    target &&
    (spec.conditions ? JSON.stringify(target.state.value) : await fetchObject(step, target));
  return { parameters: await readParameters(step, object) };
}

async function fetchObject(step: ResourceStep, target: Target): Promise<string> {
  // The role need not allow `get` where nothing is read.
  if (!step.template.parameters.some(hasFilter)) return '{}';
  const format = ['--show-managed-fields', '-o', 'json'];
  return kubectl(step, ['get', `--namespace=${target.namespace}`, String(target), ...format]);
}
