import { toText } from './format.ts';
import type { Value } from './values.ts';
import { asIndex, Bytes, isNumeric, typeOf } from './values.ts';

/** A missing key gives nil, and a negative index counts from the end. */
export function member(base: Value, key: Value): Value {
  if (base instanceof Map) return base.get(key) ?? null;
  if (typeof base === 'string' && isNumeric(key))
    return member(Bytes.fromBuffer(Buffer.from(base)), key);
  if (!Array.isArray(base) || !isNumeric(key)) {
    throw new Error(`cannot fetch ${toText(key)} from ${typeOf(base)}`);
  }
  const item = base.at(asIndex(key));
  if (item === undefined) {
    throw new Error(`index out of range: ${key} (array length is ${base.length})`);
  }
  return item;
}

/** Positions in a string count bytes, as they do in Go. */
export function slice(base: Value, from: Value | undefined, to: Value | undefined): Value {
  const [start, end] = [from, to].map((bound) => (bound === undefined ? bound : asIndex(bound)));
  if (base instanceof Bytes) return Bytes.from(base.slice(start, end));
  if (Array.isArray(base)) return base.slice(start, end);
  if (typeof base === 'string') return Buffer.from(base).subarray(start, end).toString();
  throw new Error(`cannot slice ${typeOf(base)}`);
}

/** `content-type` gives `Content-Type`. */
export function canonicalHeaderName(name: string): string {
  return name.toLowerCase().replace(/(?:^|-)[a-z]/g, (start) => start.toUpperCase());
}
