/** An int is a bigint and a float is a number, since the two divide and print differently. */
export type Value =
  null | boolean | bigint | number | string | GoValue | Value[] | Map<Value, Value>;
export type Numeric = bigint | number;

/** As many as Expr's own memory budget allows. */
const MOST_ITEMS = 1_000_000;
const SURROGATE = /[\ud800-\udfff]/;

/** HTTP headers, which also have the methods Get and Values. */
export class HeaderMap extends Map<Value, Value> {}

/** An array of ints that JSON holds as base64. What a function makes of it is a plain array. */
export class Bytes extends Array<Value> {
  static override get [Symbol.species](): ArrayConstructor {
    return Array;
  }

  static fromBuffer(buffer: Buffer): Bytes {
    return Bytes.from(buffer, (byte) => BigInt(byte));
  }
}

/** A value of one of Go's types for time. Those of one type are ordered by `number`. */
export abstract class GoValue {
  readonly type: string;
  readonly number: bigint;

  constructor(type: string, number: bigint) {
    this.type = type;
    this.number = number;
  }

  abstract toString(): string;

  toJson(): string {
    return String(this.number);
  }
}

export function typeOf(value: Value): string {
  if (value === null) return 'nil';
  if (value instanceof GoValue) return value.type;
  if (typeof value === 'object') return Array.isArray(value) ? 'array' : 'map';
  if (isNumeric(value)) return typeof value === 'bigint' ? 'int' : 'float';
  return typeof value === 'string' ? 'string' : 'bool';
}

export function isNumeric(value: Value): value is Numeric {
  return typeof value === 'bigint' || typeof value === 'number';
}

export function asString(value: Value = null): string {
  if (typeof value !== 'string') throw wrongType('a string', value);
  return value;
}

export function asBool(value: Value = null): boolean {
  if (typeof value !== 'boolean') throw wrongType('a bool', value);
  return value;
}

export function asNumeric(value: Value = null): Numeric {
  if (!isNumeric(value)) throw wrongType('a number', value);
  return value;
}

export function asInt(value: Value = null): bigint {
  if (typeof value !== 'bigint') throw wrongType('an int', value);
  return value;
}

/** A count or a position. Numbers from JSON are floats, so those serve too. */
export function asIndex(value: Value = null): number {
  return Math.trunc(Number(asNumeric(value)));
}

export function asArray(value: Value = null): Value[] {
  if (!Array.isArray(value)) throw wrongType('an array', value);
  return value;
}

export function asMap(value: Value = null): Map<Value, Value> {
  if (!(value instanceof Map)) throw wrongType('a map', value);
  return value;
}

export function wrapInt(value: bigint): bigint {
  return BigInt.asIntN(64, value);
}

/** Call it before making something whose size a user chose. */
export function checkSize(size: number, limit = MOST_ITEMS): void {
  if (size > limit) throw new Error('memory budget exceeded');
}

export function areEqual(a: Value, b: Value): boolean {
  if (isNumeric(a) && isNumeric(b))
    return typeof a === typeof b ? a === b : Number(a) === Number(b);
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => areEqual(item, b[index] ?? null));
  }
  if (a instanceof Map && b instanceof Map) {
    const isShared = ([key, item]: [Value, Value]): boolean =>
      b.has(key) && areEqual(item, b.get(key) ?? null);
    return a.size === b.size && a.entries().every(isShared);
  }
  if (!(a instanceof GoValue && b instanceof GoValue) || a.type !== b.type) return a === b;
  return a.type === 'time.Location' ? String(a) === String(b) : a.number === b.number;
}

/** Negative if `a` comes first, and NaN if either is NaN. Strings are ordered by their bytes. */
export function compare(a: Value, b: Value): number {
  if (isNumeric(a) && isNumeric(b)) return a < b ? -1 : a > b ? 1 : areEqual(a, b) ? 0 : NaN;
  if (typeof a === 'string' && typeof b === 'string') {
    // JavaScript's own order differs only for these.
    if (!SURROGATE.test(a) && !SURROGATE.test(b)) return a < b ? -1 : Number(a > b);
    return Buffer.compare(Buffer.from(a), Buffer.from(b));
  }
  if (a instanceof GoValue && b instanceof GoValue && a.type === b.type) {
    return compare(a.number, b.number);
  }
  throw new Error(`can't compare ${typeOf(a)} with ${typeOf(b)}`);
}

export function wrongType(wanted: string, value: Value): Error {
  return new Error(`expected ${wanted}, got ${typeOf(value)}`);
}
