import { isObject } from '../../base/json.ts';
import type { Value } from './values.ts';
import { Bytes, compare, GoValue } from './values.ts';

/** As Go writes JSON: keys in order, and the characters that HTML minds escaped. */
export function toJson(value: Value, indent = ''): string {
  return escapeAsGo(writeJson(value, indent, indent && '\n'));
}

export function escapeAsGo(json: string): string {
  return json.replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Every number of JSON is a float. */
export function fromJson(text: string): Value {
  try {
    return fromParsed(JSON.parse(text));
  } catch {
    // The parser's message quotes the text, which may hold secrets.
    throw new Error('the text is not valid JSON');
  }
}

/** As Go prints a value. */
export function toText(value: Value): string {
  if (value === null) return '<nil>';
  if (typeof value === 'number') return floatText(value);
  if (Array.isArray(value)) return `[${value.map(toText).join(' ')}]`;
  if (!(value instanceof Map)) return String(value);
  return `map[${sortedEntries(value)
    .map(([key, item]) => `${key}:${toText(item)}`)
    .join(' ')}]`;
}

function writeJson(value: Value, indent: string, margin: string): string {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof GoValue) return value.toJson();
  if (value instanceof Bytes) return `"${Buffer.from(value.map(Number)).toString('base64')}"`;
  if (typeof value === 'number' && !Number.isFinite(value)) {
    throw new Error(`JSON can't hold ${floatText(value)}`);
  }
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  const inner = margin + indent;
  const items = Array.isArray(value)
    ? value.map((item) => writeJson(item, indent, inner))
    : sortedEntries(value).map(
        ([key, item]) => `${JSON.stringify(key)}:${indent && ' '}${writeJson(item, indent, inner)}`,
      );
  const body = items.length === 0 ? '' : `${inner}${items.join(`,${inner}`)}${margin}`;
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}

function sortedEntries(map: Map<Value, Value>): [string, Value][] {
  const entries = [...map].map(([key, item]): [string, Value] => [toText(key), item]);
  return entries.sort(([a], [b]) => compare(a, b));
}

function fromParsed(value: unknown): Value {
  if (Array.isArray(value)) return value.map(fromParsed);
  if (isObject(value)) {
    return new Map(Object.entries(value).map(([key, item]) => [key, fromParsed(item)]));
  }
  const isScalar =
    typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
  return isScalar ? value : null;
}

function floatText(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'NaN' : value > 0 ? '+Inf' : '-Inf';
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return String(value);
  return value.toExponential().replace(/e([+-])(\d)$/, 'e$10$2');
}
