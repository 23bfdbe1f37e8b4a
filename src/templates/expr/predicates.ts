import type { Work } from './budget.ts';
import { directionOf } from './collections.ts';
import { add } from './operators.ts';
import type { Builtin, Step } from './signature.ts';
import { iterates, testing } from './signature.ts';
import { Duration } from './time/duration.ts';
import type { Value } from './values.ts';
import { asBool, compare, GoValue } from './values.ts';

export const PREDICATE_FUNCTIONS = {
  all: searching({ wanted: false }, (index) => index < 0),
  any: searching({}, (index) => index >= 0),
  none: searching({}, (index) => index < 0),
  find: searching({}, itemOrNil),
  findLast: searching({ isBackwards: true }, itemOrNil),
  findIndex: searching({}, indexOrNil),
  findLastIndex: searching({ isBackwards: true }, indexOrNil),
  one: testing(ofResults(2, 2, (results) => results.filter(asBool).length === 1)),
  count: testing(ofResults(1, 2, (results) => BigInt(results.filter(asBool).length))),
  filter: testing(
    ofResults(2, 2, (results, items) => items.filter((_item, at) => asBool(results[at]))),
  ),
  map: ofResults(2, 2, (results) => results),
  sum: ofResults(1, 2, (results) =>
    results.reduce(add, results[0] instanceof Duration ? new Duration(0n) : 0n),
  ),
  groupBy: ofResults(2, 2, groupBy),
  sortBy: ofResults(2, 3, sortBy),
  reduce: iterates(2, 3, reduce),
};

/** For a function that stops at the first item whose predicate gives `wanted`. With none, the index is -1. */
function searching(
  { wanted = true, isBackwards = false },
  apply: (index: number, items: Value[]) => Value,
): Builtin {
  const search = iterates(2, 2, function* (items, step) {
    for (let count = 0; count < items.length; count++) {
      const index = isBackwards ? items.length - 1 - count : count;
      if (asBool(yield* step(items[index] ?? null, index)) === wanted) return apply(index, items);
    }
    return apply(-1, items);
  });
  return testing(search);
}

/** For a function that runs its predicate on every item. */
function ofResults(
  least: number,
  most: number,
  apply: (results: Value[], items: Value[], extra: Value | undefined) => Value,
): Builtin {
  return iterates(least, most, function* (items, step, extra) {
    const results: Value[] = [];
    for (const item of items) results.push(yield* step(item, results.length));
    return apply(results, items, extra);
  });
}

function itemOrNil(index: number, items: Value[]): Value {
  return items[index] ?? null;
}

function indexOrNil(index: number): Value {
  return index < 0 ? null : BigInt(index);
}

/** Equal dates are separate objects, so the first of them stands for all. */
function groupBy(keys: Value[], items: Value[]): Value {
  const firsts = new Map<string, Value>();
  return Map.groupBy(items, (_item, index) => {
    const key = keys[index] ?? null;
    if (!(key instanceof GoValue)) return key;
    if (!firsts.has(String(key))) firsts.set(String(key), key);
    return firsts.get(String(key)) ?? null;
  });
}

function sortBy(keys: Value[], items: Value[], order: Value | undefined): Value {
  const direction = directionOf(order);
  return items
    .map((item, index) => ({ item, key: keys[index] ?? null }))
    .sort((a, b) => direction * compare(a.key, b.key))
    .map(({ item }) => item);
}

function* reduce(items: Value[], step: Step, initial: Value | undefined): Work<Value> {
  let sum = initial;
  for (const [index, item] of items.entries()) {
    sum = sum === undefined ? item : yield* step(item, index, sum);
  }
  if (sum === undefined) throw new Error('an empty array needs an initial value');
  return sum;
}
