import { quote } from '../../base/errors.ts';
import { flatten } from './collections.ts';
import type { Builtin } from './signature.ts';
import { takes } from './signature.ts';
import type { Numeric, Value } from './values.ts';
import { asInt, asNumeric, compare, GoValue, wrapInt } from './values.ts';

const WHOLE_TYPES = ['time.Duration', 'time.Month', 'time.Weekday'];
const INTEGER = /^[+-]?\d+$/;
const FLOAT = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

export const NUMBER_FUNCTIONS = {
  int: takes(1, 1, toInt),
  float: takes(1, 1, toFloat),
  abs: takes(1, 1, (value) => (asNumeric(value) < 0 ? -asNumeric(value) : value)),
  ceil: rounding(Math.ceil),
  floor: rounding(Math.floor),
  // Halves go away from zero.
  round: rounding((value) => Math.sign(value) * Math.round(Math.abs(value))),
  max: takes(1, Infinity, (...args) => inOrder(args).at(-1) ?? null),
  min: takes(1, Infinity, (...args) => inOrder(args).at(0) ?? null),
  mean: ofAll(mean),
  median: ofAll((all) =>
    mean(all.toSorted(compare).slice((all.length - 1) >> 1, (all.length >> 1) + 1)),
  ),
  bitand: bitwise((a, b) => a & b),
  bitor: bitwise((a, b) => a | b),
  bitxor: bitwise((a, b) => a ^ b),
  bitnand: bitwise((a, b) => a & ~b),
  bitshl: bitwise((a, b) => a << shift(b)),
  bitshr: bitwise((a, b) => a >> shift(b)),
  bitushr: bitwise((a, b) => BigInt.asUintN(64, a) >> shift(b)),
  bitnot: takes(1, 1, (value) => ~asInt(value)),
};

function toInt(value: Value): bigint {
  if (typeof value === 'bigint') return value;
  if (value instanceof GoValue && WHOLE_TYPES.includes(value.type)) return value.number;
  if (typeof value !== 'string') return wrapInt(BigInt(Math.trunc(toFloat(value))));
  if (!INTEGER.test(value) || wrapInt(BigInt(value)) !== BigInt(value)) {
    throw new Error(`${quote(value)} is not an int`);
  }
  return BigInt(value);
}

function toFloat(value: Value): number {
  if (typeof value !== 'string') return Number(asNumeric(value));
  if (/^nan$/i.test(value)) return NaN;
  if (/^[+-]?inf(inity)?$/i.test(value)) return value.startsWith('-') ? -Infinity : Infinity;
  if (!FLOAT.test(value)) throw new Error(`${quote(value)} is not a number`);
  return Number(value);
}

function rounding(round: (value: number) => number): Builtin {
  return takes(1, 1, (value) => round(Number(asNumeric(value))));
}

function inOrder(args: Value[]): Value[] {
  return flatten(args)
    .map((value) => (value instanceof GoValue ? value : asNumeric(value)))
    .sort(compare);
}

/** Takes numbers, and arrays of them. */
function ofAll(apply: (all: Numeric[]) => Value): Builtin {
  return takes(1, Infinity, (...args) => apply(flatten(args).map(asNumeric)));
}

function mean(all: Numeric[]): number {
  return all.reduce((sum: number, value) => sum + Number(value), 0) / Math.max(all.length, 1);
}

function bitwise(apply: (a: bigint, b: bigint) => bigint): Builtin {
  return takes(2, 2, (a, b) => wrapInt(apply(asInt(a), asInt(b))));
}

function shift(count: bigint): bigint {
  if (count < 0n) throw new Error('the shift is negative');
  return count < 64n ? count : 64n;
}
