import { jsonAt } from '../../base/json-path.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, scalarTextOf } from '../../base/json.ts';
import { escapeAsGo } from '../../templates/expr/format.ts';
import { nameOf } from '../json.ts';
import type { Objects } from '../objects.ts';
import type { Scope } from './scope.ts';

export interface Parameter {
  declared: Json;
  value: string;
}

/** The value that a parameter's own fields give it, if any. */
export function declaredValue(parameter: Json, scope: Scope, objects: Objects): string | undefined {
  const sources = [
    field(parameter, 'value'),
    field(parameter, 'default'),
    jsonAt(parameter, 'valueFrom', 'default'),
  ];
  const reference = jsonAt(parameter, 'valueFrom', 'configMapKeyRef');
  const source = sources.find(isPresent);
  const stored =
    isPresent(reference) && source !== sources[0]
      ? objects.value('ConfigMap', scope.fillAll(reference), source !== undefined)
      : undefined;
  return stored ?? (source && scope.fill(scalarTextOf(source)));
}

/** The list as the controller writes it: Go's order of fields, and every value as text. */
export function parametersJson(parameters: Parameter[]): string {
  const list = parameters.map(({ declared, value }) => {
    const text = (key: string): string | undefined =>
      isPresent(field(declared, key)) ? scalarTextOf(field(declared, key)) : undefined;
    const choices = itemsOf(field(declared, 'enum')).map(scalarTextOf);
    return {
      name: nameOf(declared),
      default: text('default'),
      value,
      globalName: text('globalName'),
      enum: choices.length > 0 ? choices : undefined,
      description: text('description'),
    };
  });
  return list.length === 0 ? 'null' : escapeAsGo(JSON.stringify(list));
}
