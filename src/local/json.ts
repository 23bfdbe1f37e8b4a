import type { Json } from '../base/json.ts';
import { field, isObject, itemsOf, textOf } from '../base/json.ts';

/** A copy with some fields replaced. An undefined one is as good as absent. */
export function withFields(json: Json, fields: Record<string, unknown>): Json {
  return { at: json.at, value: { ...(isObject(json.value) && json.value), ...fields } };
}

export function nameOf(json: Json): string {
  return textOf(field(json, 'name'));
}

export function findNamed(list: Json, name: string): Json | undefined {
  return itemsOf(list).find((item) => nameOf(item) === name);
}
