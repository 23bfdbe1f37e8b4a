import { toText } from './format.ts';
import { looksUp, takes } from './signature.ts';
import type { Value } from './values.ts';
import {
  areEqual,
  asArray,
  asIndex,
  asMap,
  compare,
  GoValue,
  isNumeric,
  typeOf,
} from './values.ts';

export const COLLECTION_FUNCTIONS = {
  len: looksUp(1, (value) => BigInt(lengthOf(value))),
  first: looksUp(1, (items) => get(items, 0n)),
  last: looksUp(1, (items) => get(items, -1n)),
  get: looksUp(2, get),
  take: takes(2, 2, take),
  reverse: takes(1, 1, (items) => asArray(items).toReversed()),
  uniq: takes(1, 1, (items) => unique(asArray(items))),
  concat: takes(1, Infinity, (...arrays) => arrays.flatMap((items) => asArray(items))),
  flatten: takes(1, 1, (items) => flatten(asArray(items))),
  sort: takes(1, 2, sort),
  keys: takes(1, 1, (map) => [...asMap(map).keys()]),
  values: takes(1, 1, (map) => [...asMap(map).values()]),
  toPairs: takes(1, 1, (map) => [...asMap(map)]),
  fromPairs: takes(1, 1, (pairs) => new Map(asArray(pairs).map(asPair))),
};

export function directionOf(order: Value = 'asc'): number {
  if (order !== 'asc' && order !== 'desc') throw new Error('the order must be "asc" or "desc"');
  return order === 'asc' ? 1 : -1;
}

export function flatten(items: Value[]): Value[] {
  return items.flatMap((item) => (Array.isArray(item) ? flatten(item) : [item]));
}

function lengthOf(value: Value): number {
  // A header that is missing reads as nil, and has no values.
  if (value === null) return 0;
  if (typeof value === 'string') return value.replace(/[\udc00-\udfff]/g, '').length;
  if (Array.isArray(value)) return value.length;
  if (value instanceof Map) return value.size;
  throw new Error(`${typeOf(value)} has no length`);
}

function get(base: Value, key: Value): Value {
  if (base instanceof Map) return base.get(key) ?? null;
  return Array.isArray(base) && isNumeric(key) ? (base.at(asIndex(key)) ?? null) : null;
}

function take(items: Value, count: Value): Value {
  if (asIndex(count) < 0) throw new Error('the count is negative');
  return asArray(items).slice(0, asIndex(count));
}

/** Items that are equal print alike, so only those need comparing. */
function unique(items: Value[]): Value[] {
  const kept = new Map<string, Value[]>();
  return items.filter((item) => {
    if (!areEqual(item, item)) return true;
    const text = toText(
      item instanceof GoValue ? item.number : isNumeric(item) ? Number(item) : item,
    );
    const alike = kept.get(text) ?? [];
    if (alike.some((other) => areEqual(item, other))) return false;
    kept.set(text, [...alike, item]);
    return true;
  });
}

function sort(items: Value, order?: Value): Value {
  const direction = directionOf(order);
  return asArray(items).toSorted((a, b) => direction * compare(a, b));
}

function asPair(pair: Value): [Value, Value] {
  const [key = null, value = null] = asArray(pair);
  if (asArray(pair).length !== 2) throw new Error('a pair must have two items');
  return [key, value];
}
