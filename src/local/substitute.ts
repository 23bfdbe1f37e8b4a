import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, isObject, isPresent, itemsOf, scalarTextOf, textOf } from '../base/json.ts';
import type { Chosen } from './choose-template.ts';

const TAG = /\{\{(.*?)\}\}/gs;
/** Argo leaves other text in double braces alone, such as a Go or Jinja template in a script. */
const ARGO_TAG =
  /^(=|(inputs|outputs|workflow|steps|tasks|item|pod|node|retries|lastRetry|cronworkflow)(\.|$))/;

/** The template with its `{{...}}` filled in, as the controller would. `given` holds `-p`'s values. */
export function substitute(
  { template, spec, workflowName }: Chosen,
  given: Map<string, string>,
): Json {
  const values = new Map([
    ['workflow.name', workflowName],
    ['pod.name', workflowName],
  ]);
  const passed = new Map([...declaredValues(field(spec, 'arguments')), ...given]);
  for (const [name, value] of passed) values.set(`workflow.parameters.${name}`, value);

  const unresolved = new Set<string>();
  const fill = (text: string): string =>
    text.replace(TAG, (tag, inner: string) => {
      const value = values.get(inner.trim());
      if (value === undefined && ARGO_TAG.test(inner.trim())) unresolved.add(tag);
      return value ?? tag;
    });

  const defaults = declaredValues(field(template, 'inputs'));
  for (const parameter of itemsOf(field(field(template, 'inputs'), 'parameters'))) {
    const name = textOf(field(parameter, 'name'));
    const value =
      passed.get(name) ?? (defaults.has(name) ? fill(defaults.get(name) ?? '') : undefined);
    if (value === undefined)
      throw new Error(`input parameter ${quote(name)} has no value: give it with -p ${name}=VALUE`);
    values.set(`inputs.parameters.${name}`, value);
  }
  for (const [side, list] of [
    ['inputs', 'artifacts'],
    ['outputs', 'artifacts'],
    ['outputs', 'parameters'],
  ] as const) {
    for (const entry of itemsOf(field(field(template, side), list))) {
      const path = textOf(field(list === 'parameters' ? field(entry, 'valueFrom') : entry, 'path'));
      values.set(`${side}.${list}.${textOf(field(entry, 'name'))}.path`, fill(path));
    }
  }

  const filled = mapText(withoutControllerFields(template.value), fill);
  if (unresolved.size > 0) {
    throw new Error(
      `can't resolve ${[...unresolved].join(', ').replace(/\s+/g, ' ')} without a cluster`,
    );
  }
  return { value: filled, at: template.at };
}

function declaredValues(holder: Json): Map<string, string> {
  const values = new Map<string, string>();
  for (const parameter of itemsOf(field(holder, 'parameters'))) {
    const sources = [
      field(parameter, 'value'),
      field(parameter, 'default'),
      field(field(parameter, 'valueFrom'), 'default'),
    ];
    const source = sources.find(isPresent);
    if (source) values.set(textOf(field(parameter, 'name')), scalarTextOf(source));
  }
  return values;
}

/** Tags in these mean something only to the controller, and so must not stop a local run. */
function withoutControllerFields(template: unknown): unknown {
  if (!isObject(template)) return template;
  const {
    metrics: _metrics,
    retryStrategy: _retry,
    memoize: _memo,
    synchronization: _lock,
    ...rest
  } = template;
  return isObject(rest.inputs)
    ? { ...rest, inputs: { ...rest.inputs, parameters: undefined } }
    : rest;
}

function mapText(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapText(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapText(item, change)]),
  );
}
