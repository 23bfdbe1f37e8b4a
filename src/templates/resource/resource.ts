import type { Outputs } from '../../taskresult/report.ts';
import type { Target } from './action.ts';
import { carryOut, nameOf } from './action.ts';
import { awaitConditions } from './await-conditions.ts';
import { kubectl } from './kubectl.ts';
import { checkFilters, hasFilter, readParameters } from './parameters.ts';
import { readResourceSpec } from './spec.ts';
import type { ResourceStep } from './step.ts';

/** Carries out the action, waits for the conditions and reads the output parameters. */
export async function runResource(step: ResourceStep): Promise<Outputs> {
  const { template, log } = step;
  const spec = readResourceSpec(template, step.action);
  // A `get` changes nothing, and if it finds nothing its filters are never run.
  if (spec.action !== 'get') await checkFilters(step);

  const target = await carryOut(step, spec);
  log.info(
    `kubectl ${spec.action} succeeded`,
    target ? { resource: nameOf(target), namespace: target.namespace } : {},
  );
  const met = target && spec.conditions && (await awaitConditions(step, target, spec.conditions));
  if (template.parameters.length === 0) return {};

  // The object that met the conditions may be gone by now, as a Job with a short TTL is.
  const object = met ? JSON.stringify(met.value) : target && (await fetchObject(step, target));
  return { parameters: await readParameters(step, object) };
}

async function fetchObject(step: ResourceStep, target: Target): Promise<string> {
  // The role need not allow `get` where nothing is read.
  if (!step.template.parameters.some(hasFilter)) return '{}';
  const format = ['--show-managed-fields', '-o', 'json'];
  return kubectl(step, ['get', `--namespace=${target.namespace}`, nameOf(target), ...format]);
}
