// Apart from json.ts, which the shim's compiler must be able to take.
import type { Json } from './json.ts';
import { field, textOf } from './json.ts';

export function jsonAt(json: Json, ...names: string[]): Json {
  return names.reduce(field, json);
}

export function textAt(json: Json, ...names: string[]): string {
  return textOf(jsonAt(json, ...names));
}
