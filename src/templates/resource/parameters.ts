import { messageOf, quote } from '../../base/errors.ts';
import { field, isObject, isPresent, textOf } from '../../base/json.ts';
import type { Parameter } from '../../pod/template.ts';
import type { Reported } from '../../taskresult/report.ts';
import { checkJq, runJq } from './jq.ts';
import { LOCAL_COPY } from './kubectl.ts';
import type { ResourceStep } from './step.ts';
import { runTool } from './tool.ts';

/** It has no fields, and kubectl prints nothing for a field that is missing. */
const BLANK_OBJECT = '{"apiVersion":"v1","kind":"Blank"}';

const FIXED_FIELD = String.raw`\.(kind|apiVersion|metadata\.(name|namespace|uid))`;

/** Finds the mistakes that need no object, so that nothing is created for a step that must fail. */
export async function checkFilters(step: ResourceStep): Promise<void> {
  for (const parameter of step.template.parameters) {
    const { jsonPath, jqFilter } = filtersOf(parameter);
    await naming(parameter, async () => {
      if (jsonPath) await checkJsonPath(step, jsonPath);
      else if (jqFilter) await checkJq(step, jqFilter);
    });
  }
}

export function hasFilter(parameter: Parameter): boolean {
  const { jsonPath, jqFilter } = filtersOf(parameter);
  return Boolean(jsonPath || jqFilter);
}

/** Whether its value is the same in every state of the object. */
export function isFixed(parameter: Parameter): boolean {
  const { jsonPath, jqFilter } = filtersOf(parameter);
  if (jsonPath)
    return !jsonPath
      .replaceAll(new RegExp(`\\{\\s*\\$?${FIXED_FIELD}\\s*\\}`, 'g'), '')
      .includes('{');
  return new RegExp(`^(${FIXED_FIELD})?$`).test(jqFilter.trim());
}

/** All values come from one state of the object, given as JSON. With no object they are the defaults. */
export function readParameters(
  step: ResourceStep,
  object: string | undefined,
): Promise<Reported[]> {
  return reportEach(step, (parameter) => naming(parameter, () => valueOf(step, parameter, object)));
}

/**
 * For a step that has failed, since the controller holds a later step until each parameter that it
 * names is there. The default stands in for what the object doesn't have yet.
 */
export function salvageParameters(
  step: ResourceStep,
  object: string | undefined,
): Promise<Reported[]> {
  return reportEach(step, async (parameter) => {
    const { name, fallback } = parameter;
    const value = await valueOf(step, parameter, object).catch((error: unknown) => {
      step.log.warn(`failed to read the output parameter ${quote(name)}`, {
        error: messageOf(error),
      });
      return '';
    });
    const isAbsent = value === '' || (value === 'null' && !filtersOf(parameter).jsonPath);
    return isAbsent ? (fallback ?? value) : value;
  });
}

async function reportEach(
  { template }: ResourceStep,
  read: (parameter: Parameter) => Promise<string | undefined>,
): Promise<Reported[]> {
  const reported: Reported[] = [];
  for (const parameter of template.parameters) {
    const value = await read(parameter);
    const declared = isObject(parameter.json.value) ? parameter.json.value : {};
    reported.push({ ...declared, name: parameter.name, ...(value !== undefined && { value }) });
  }
  return reported;
}

async function valueOf(
  step: ResourceStep,
  parameter: Parameter,
  object: string | undefined,
): Promise<string | undefined> {
  if (!isPresent(field(parameter.json, 'valueFrom'))) return undefined;
  if (object === undefined) return parameter.fallback ?? '';
  const { jsonPath, jqFilter } = filtersOf(parameter);
  if (jsonPath) return runJsonPath(step, jsonPath, object);
  return jqFilter ? runJq(step, jqFilter, object) : undefined;
}

function filtersOf({ json }: Parameter): { jsonPath: string; jqFilter: string } {
  const source = field(json, 'valueFrom');
  return {
    jsonPath: textOf(field(source, 'jsonPath')),
    jqFilter: textOf(field(source, 'jqFilter')),
  };
}

async function checkJsonPath(step: ResourceStep, template: string): Promise<void> {
  try {
    await runJsonPath(step, template, BLANK_OBJECT);
  } catch (error) {
    // The real object may have what this one lacks.
    if (!messageOf(error).includes('error executing jsonpath')) throw error;
  }
}

async function runJsonPath(
  { env, signal }: ResourceStep,
  template: string,
  input: string,
): Promise<string> {
  const args = [...LOCAL_COPY, '-', '-o', `jsonpath=${template}`];
  try {
    return (await runTool('kubectl', args, { env, signal, input })).stdout;
  } catch (error) {
    // The rest is the whole object, which may be a Secret.
    throw new Error(messageOf(error).replace(/ Printing more information[^]*/, ''), {
      cause: error,
    });
  }
}

async function naming<T>({ name }: Parameter, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw new Error(`output parameter ${quote(name)}: ${messageOf(error)}`, { cause: error });
  }
}
