import { messageOf } from './errors.ts';

/** A value from outside, with the place where it stood, for error messages. */
export interface Json {
  value: unknown;
  at: string;
}

export function parseJson(subject: string, text: string): Json {
  try {
    const value: unknown = JSON.parse(text);
    return { value, at: subject };
  } catch (error) {
    throw new Error(`${subject} is not valid JSON: ${withoutExcerpt(messageOf(error))}`);
  }
}

/** A parser quotes the text around a fault, and a template may hold secrets. */
function withoutExcerpt(message: string): string {
  if (!message.endsWith('is not valid JSON')) return message;
  const comma = message.indexOf("', ");
  return comma < 0 ? 'unexpected text' : message.slice(0, comma + 1);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isPresent(json: Json): boolean {
  return json.value !== undefined && json.value !== null;
}

/** An absent object is an empty one, here and for every other type below. */
export function keysOf(json: Json): string[] {
  if (!isPresent(json)) return [];
  const value = json.value;
  if (!isObject(value)) throw wrongType(json, 'an object');
  return Object.keys(value);
}

export function field(json: Json, name: string): Json {
  const at = json.at.endsWith(' ') ? `${json.at}${name}` : `${json.at}.${name}`;
  const value = json.value;
  if (!isPresent(json)) return { value: undefined, at };
  if (!isObject(value)) throw wrongType(json, 'an object');
  // Only inherited members, such as `constructor`, are functions.
  const member = name === '__proto__' ? undefined : value[name];
  return { value: typeof member === 'function' ? undefined : member, at };
}

export function itemsOf(json: Json): Json[] {
  const items: Json[] = [];
  if (!isPresent(json)) return items;
  const value = json.value;
  if (!Array.isArray(value)) throw wrongType(json, 'a list');
  for (let index = 0; index < value.length; index++) {
    const item: unknown = value[index];
    items.push({ value: item, at: `${json.at}[${index}]` });
  }
  return items;
}

export function textOf(json: Json): string {
  if (!isPresent(json)) return '';
  const value = json.value;
  if (typeof value !== 'string') throw wrongType(json, 'a string');
  return value;
}

/** For fields where Argo takes a number or a boolean in place of a string. */
export function scalarTextOf(json: Json): string {
  const value = json.value;
  if (typeof value === 'number') return String(value);
  if (typeof value === 'boolean') return String(value);
  return textOf(json);
}

export function numberOf(json: Json): number {
  if (!isPresent(json)) return 0;
  const value = json.value;
  if (typeof value !== 'number') throw wrongType(json, 'a number');
  return value;
}

export function flagOf(json: Json): boolean {
  if (!isPresent(json)) return false;
  const value = json.value;
  if (typeof value !== 'boolean') throw wrongType(json, 'true or false');
  return value;
}

function wrongType(json: Json, wanted: string): Error {
  return new Error(`${json.at} must be ${wanted}`);
}
