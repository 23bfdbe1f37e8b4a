import { RE2JS } from 're2js';
import type { Budget } from './budget.ts';
import { sizeOf } from './budget.ts';
import { Duration } from './time/duration.ts';
import { Month, Time, Weekday } from './time/time.ts';
import type { Value } from './values.ts';
import {
  areEqual,
  asArray,
  asBool,
  asIndex,
  asInt,
  asNumeric,
  asString,
  checkSize,
  compare,
  isNumeric,
  typeOf,
  wrapInt,
} from './values.ts';

type Operator = (a: Value, b: Value, budget: Budget) => Value;

/** The pattern matcher is written in JavaScript, and far slower than a search for a text. */
const CHARACTERS_MATCHED_PER_UNIT = 8;
/** Its time also grows with the size of the pattern. */
const INSTRUCTIONS_PER_PASS = 100;

const second: Operator = (_a, b) => b;
const power: Operator = (a, b) => Number(asNumeric(a)) ** Number(asNumeric(b));
const OPERATORS = new Map(
  Object.entries<Operator>({
    // These are reached only if the left operand didn't decide.
    '??': second,
    '&&': second,
    and: second,
    '||': second,
    or: second,
    '==': comparing(equals),
    '!=': comparing((a, b) => !equals(a, b)),
    '<': comparing((a, b) => compare(a, b) < 0),
    '>': comparing((a, b) => compare(a, b) > 0),
    '<=': comparing((a, b) => compare(a, b) <= 0),
    '>=': comparing((a, b) => compare(a, b) >= 0),
    '+': (a, b, budget) => budget.made(add(a, b)),
    '-': subtract,
    '*': multiply,
    '/': (a, b) => Number(asNumeric(a)) / Number(asNumeric(b)),
    '%': remainder,
    '**': power,
    '^': power,
    '..': (a, b, budget) => budget.made(range(wholePart(a), wholePart(b))),
    in: isIn,
    contains: onStrings((text, part, budget) => {
      budget.read(sizeOf(text));
      return text.includes(part);
    }),
    startsWith: onStrings((text, part) => text.startsWith(part)),
    endsWith: onStrings((text, part) => text.endsWith(part)),
    matches: onStrings(matches),
  }),
);

/** An operator whose work grows with its operands charges that to `budget`. */
export function applyBinary(operator: string, left: Value, right: Value, budget: Budget): Value {
  const apply = OPERATORS.get(operator);
  if (apply === undefined) throw new Error(`unknown operator ${operator}`);
  return apply(left, right, budget);
}

export function applyUnary(operator: string, operand: Value): Value {
  if (operator === '+') return asNumeric(operand);
  if (operator !== '-') return !asBool(operand);
  return typeof operand === 'bigint' ? wrapInt(-operand) : -asNumeric(operand);
}

export function add(a: Value, b: Value): Value {
  if (typeof a === 'bigint' && typeof b === 'bigint') return wrapInt(a + b);
  if (isNumeric(a) && isNumeric(b)) return Number(a) + Number(b);
  if (typeof a === 'string' && typeof b === 'string') return a + b;
  if (a instanceof Duration && b instanceof Duration) return new Duration(a.number + b.number);
  if (a instanceof Time && b instanceof Duration) return a.plus(b.number);
  if (a instanceof Duration && b instanceof Time) return b.plus(a.number);
  throw invalid(a, '+', b);
}

function subtract(a: Value, b: Value): Value {
  if (typeof a === 'bigint' && typeof b === 'bigint') return wrapInt(a - b);
  if (isNumeric(a) && isNumeric(b)) return Number(a) - Number(b);
  if (a instanceof Duration && b instanceof Duration) return new Duration(a.number - b.number);
  if (a instanceof Time && b instanceof Duration) return a.plus(-b.number);
  if (a instanceof Time && b instanceof Time) return a.since(b);
  throw invalid(a, '-', b);
}

/** A duration times a float is a float. */
function multiply(a: Value, b: Value): Value {
  const x = a instanceof Duration ? a.number : a;
  const y = b instanceof Duration ? b.number : b;
  if (!isNumeric(x) || !isNumeric(y)) throw invalid(a, '*', b);
  if (typeof x === 'number' || typeof y === 'number') return Number(x) * Number(y);
  return a instanceof Duration || b instanceof Duration ? new Duration(x * y) : wrapInt(x * y);
}

function invalid(a: Value, operator: string, b: Value): Error {
  return new Error(`invalid operation: ${typeOf(a)} ${operator} ${typeOf(b)}`);
}

function remainder(a: Value, b: Value): Value {
  if (b === 0n) throw new Error('integer divide by zero');
  return asInt(a) % asInt(b);
}

function wholePart(value: Value): bigint {
  return typeof value === 'bigint' ? value : BigInt(asIndex(value));
}

function range(first: bigint, last: bigint): Value {
  const length = Math.max(0, Number(last - first) + 1);
  checkSize(length);
  return Array.from({ length }, (_item, index) => first + BigInt(index));
}

/** As in Go, `date.Month() == 8` is a mistake, and not merely false. */
function equals(a: Value, b: Value): boolean {
  if ((a instanceof Month || a instanceof Weekday) && isNumeric(b)) throw invalid(a, '==', b);
  return areEqual(a, b);
}

function comparing(test: (a: Value, b: Value) => boolean): Operator {
  return (a, b, budget) => {
    budget.read(Math.min(sizeOf(a), sizeOf(b)));
    return test(a, b);
  };
}

/** The strings and numbers of arrays that were searched, so that `all(a, # in b)` takes linear time. */
const indexes = new WeakMap<Value[], Set<Value>>();
const FEWEST_INDEXED = 32;

function isIn(needle: Value, haystack: Value, budget: Budget): boolean {
  budget.read(sizeOf(needle));
  if (haystack instanceof Map) return haystack.has(needle);
  const items = asArray(haystack ?? []);
  // Larger ints can differ and yet be one float.
  const isExact = isNumeric(needle) && Math.abs(Number(needle)) <= Number.MAX_SAFE_INTEGER;
  if (items.length < FEWEST_INDEXED || !(isExact || typeof needle === 'string')) {
    budget.read(Math.min(sizeOf(items), items.length * sizeOf(needle)));
    return items.some((item) => equals(needle, item));
  }
  const keyOf = (item: Value): Value => (typeof item === 'bigint' ? Number(item) : item);
  let index = indexes.get(items);
  if (index === undefined) {
    budget.read(sizeOf(items));
    indexes.set(items, (index = new Set(items.map(keyOf))));
  }
  return index.has(keyOf(needle));
}

function onStrings(test: (text: string, part: string, budget: Budget) => boolean): Operator {
  return (a, b, budget) => {
    budget.read(sizeOf(b));
    return a !== null && b !== null && test(asString(a), asString(b), budget);
  };
}

const patterns = new Map<string, RE2JS>();
const MOST_PATTERNS = 32;

/** Go's syntax, and time that is linear in the text. A filter uses the same few patterns for every item. */
function matches(text: string, pattern: string, budget: Budget): boolean {
  let compiled = patterns.get(pattern);
  if (compiled === undefined) {
    budget.spend(pattern.length * CHARACTERS_MATCHED_PER_UNIT);
    if (patterns.size === MOST_PATTERNS) patterns.clear();
    patterns.set(pattern, (compiled = RE2JS.compile(pattern)));
  }
  const passes = Math.ceil(compiled.programSize() / INSTRUCTIONS_PER_PASS);
  budget.spend((passes * text.length) / CHARACTERS_MATCHED_PER_UNIT);
  return compiled.test(text);
}
