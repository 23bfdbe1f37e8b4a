// The functions of Sprig that make sense in a step's arguments. docs/run.md lists them.
import { hash, randomInt, randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { RE2JS } from 're2js';
import { fromJson, toJson, toText } from '../../templates/expr/format.ts';
import type { Builtin } from '../../templates/expr/signature.ts';
import { takes } from '../../templates/expr/signature.ts';
import { TEXT_FUNCTIONS } from '../../templates/expr/text.ts';
import { Duration, SECOND } from '../../templates/expr/time/duration.ts';
import { formatTime } from '../../templates/expr/time/format.ts';
import { TIME_FUNCTIONS } from '../../templates/expr/time/functions.ts';
import { parseTime } from '../../templates/expr/time/parse.ts';
import { asTime, floorDivide, Time, ZERO_TIME } from '../../templates/expr/time/time.ts';
import { loadZone, LOCAL, UTC } from '../../templates/expr/time/zone.ts';
import type { Value } from '../../templates/expr/values.ts';
import {
  areEqual,
  asArray,
  asBool,
  asIndex,
  asMap,
  asString,
  checkSize,
  compare,
  isNumeric,
  wrapInt,
} from '../../templates/expr/values.ts';

const DIGITS = '0123456789';
const LETTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';

const TEXT = {
  trim: ofText((text) => text.trim()),
  trimAll: takes(2, 2, (cut, text) => call(TEXT_FUNCTIONS.trim, text, cut)),
  trimPrefix: takes(2, 2, (part, text) => call(TEXT_FUNCTIONS.trimPrefix, text, part)),
  trimSuffix: takes(2, 2, (part, text) => call(TEXT_FUNCTIONS.trimSuffix, text, part)),
  replace: takes(3, 3, (old, by, text) => call(TEXT_FUNCTIONS.replace, text, old, by)),
  repeat: takes(2, 2, (count, text) => call(TEXT_FUNCTIONS.repeat, text, count)),
  splitList: takes(2, 2, (glue, text) => call(TEXT_FUNCTIONS.split, text, glue)),
  split: ofText((glue, text) => new Map(text.split(glue).map((each, at) => [`_${at}`, each]))),
  join: takes(2, 2, (glue, list) => textsOf([list].flat()).join(asString(glue))),
  upper: TEXT_FUNCTIONS.upper,
  lower: TEXT_FUNCTIONS.lower,
  title: ofText((text) => text.replace(/(?<![\p{L}\d_])\p{L}/gu, (first) => first.toUpperCase())),
  nospace: ofText((text) => text.replace(/\s/g, '')),
  contains: ofText((part, text) => text.includes(part)),
  hasPrefix: ofText((part, text) => text.startsWith(part)),
  hasSuffix: ofText((part, text) => text.endsWith(part)),
  trunc: takes(2, 2, (count, text) =>
    asIndex(count) < 0 ? bytes(text, asIndex(count)) : bytes(text, 0, asIndex(count)),
  ),
  substr: takes(3, 3, (start, end, text) =>
    bytes(text, Math.max(asIndex(start), 0), asIndex(end) < 0 ? undefined : asIndex(end)),
  ),
  quote: ofAny((all) =>
    textsOf(all)
      .map((text) => JSON.stringify(text))
      .join(' '),
  ),
  squote: ofAny((all) =>
    textsOf(all)
      .map((text) => `'${text}'`)
      .join(' '),
  ),
  cat: ofAny((all) => textsOf(all).join(' ')),
  indent: takes(2, 2, indent),
  nindent: takes(2, 2, (width, text) => `\n${indent(width, text)}`),
  regexMatch: ofText((pattern, text) => RE2JS.compile(pattern).matcher(text).find()),
  regexFind: ofText((pattern, text) => findAll(pattern, text)[0] ?? ''),
  regexFindAll: takes(3, 3, (pattern, text, most) =>
    findAll(asString(pattern), asString(text)).slice(
      0,
      asIndex(most) < 0 ? undefined : asIndex(most),
    ),
  ),
  regexReplaceAll: ofText((pattern, text, by) =>
    replaceAll(pattern, text, (group) =>
      by.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_all, bare?: string, braced?: string) => {
        const name = bare ?? braced;
        return name === undefined ? '$' : orElse('', () => group(name));
      }),
    ),
  ),
  regexReplaceAllLiteral: ofText((pattern, text, by) => replaceAll(pattern, text, () => by)),
  base: ofText((path) => posix.basename(path) || (path === '' ? '.' : '/')),
  dir: ofText((path) => clean(path.slice(0, path.lastIndexOf('/') + 1))),
  ext: ofText((path) => posix.extname(`x${path.slice(path.lastIndexOf('/') + 1)}`)),
  clean: ofText(clean),
  b64enc: TEXT_FUNCTIONS.toBase64,
  b64dec: TEXT_FUNCTIONS.fromBase64,
  sha1sum: ofText((text) => hash('sha1', text)),
  sha256sum: ofText((text) => hash('sha256', text)),
  toString: TEXT_FUNCTIONS.string,
  toJson: takes(1, 1, (value) => toJson(value)),
  toPrettyJson: TEXT_FUNCTIONS.toJSON,
  fromJson: ofText((text) => orElse(null, () => fromJson(text))),
  uuidv4: takes(0, 0, () => randomUUID()),
  randAlpha: random(LETTERS),
  randNumeric: random(DIGITS),
  randAlphaNum: random(LETTERS + DIGITS),
};

const NUMBERS = {
  int: takes(1, 1, toInt),
  int64: takes(1, 1, toInt),
  atoi: ofText((text) => (/^[+-]?\d+$/.test(text) ? BigInt(text) : 0n)),
  float64: takes(1, 1, toFloat),
  add: ofInts(1, Infinity, (a, b) => a + b),
  add1: takes(1, 1, (value) => toInt(value) + 1n),
  sub: ofInts(2, 2, (a, b) => a - b),
  mul: ofInts(1, Infinity, (a, b) => a * b),
  div: ofInts(2, 2, (a, b) => a / b),
  mod: ofInts(2, 2, (a, b) => a % b),
  max: ofInts(1, Infinity, (a, b) => (a > b ? a : b)),
  min: ofInts(1, Infinity, (a, b) => (a < b ? a : b)),
  floor: takes(1, 1, (value) => Math.floor(toFloat(value))),
  ceil: takes(1, 1, (value) => Math.ceil(toFloat(value))),
  round: takes(2, 2, (value, places) => {
    const scale = 10 ** asIndex(places);
    const scaled = toFloat(value) * scale;
    return (scaled % 1 >= 0.5 ? Math.ceil(scaled) : Math.floor(scaled)) / scale;
  }),
  randInt: takes(2, 2, (least, end) => BigInt(randomInt(asIndex(least), asIndex(end)))),
  until: takes(1, 1, (end) => {
    const length = Math.abs(asIndex(end));
    checkSize(length);
    return Array.from({ length }, (_, index) => BigInt(index * Math.sign(asIndex(end))));
  }),
};

const COLLECTIONS = {
  default: takes(1, 2, (fallback, value = null) => (isEmpty(value) ? fallback : value)),
  empty: takes(1, 1, isEmpty),
  coalesce: ofAny((all) => all.find((each) => !isEmpty(each)) ?? null),
  ternary: takes(3, 3, (yes, no, test) => (asBool(test) ? yes : no)),
  list: ofAny((all) => all),
  concat: ofAny((all) => all.flatMap(asArray)),
  append: takes(2, 2, (list, item) => [...asArray(list), item]),
  prepend: takes(2, 2, (list, item) => [item, ...asArray(list)]),
  first: takes(1, 1, (list) => asArray(list).at(0) ?? null),
  last: takes(1, 1, (list) => asArray(list).at(-1) ?? null),
  rest: takes(1, 1, (list) => asArray(list).slice(1)),
  initial: takes(1, 1, (list) => asArray(list).slice(0, -1)),
  compact: takes(1, 1, (list) => asArray(list).filter((item) => !isEmpty(item))),
  has: takes(2, 2, (item, list) => asArray(list).some((each) => areEqual(each, item))),
  sortAlpha: takes(1, 1, (list) => textsOf([list].flat()).sort(compare)),
  dict: ofAny(
    (all) => new Map(all.flatMap((key, at) => (at % 2 ? [] : [[toText(key), all[at + 1] ?? '']]))),
  ),
  get: takes(2, 2, (map, key) => asMap(map).get(key) ?? ''),
  hasKey: takes(2, 2, (map, key) => asMap(map).has(key)),
  keys: ofAny((all) => all.flatMap((map) => [...asMap(map).keys()])),
  dig: takes(3, Infinity, (...all) => {
    const [fallback = null, map] = all.splice(-2);
    const step = (at: Value | undefined, key: Value): Value | undefined =>
      at === undefined ? at : asMap(at).get(key);
    return all.reduce(step, map) ?? fallback;
  }),
};

const DATES = {
  now: TIME_FUNCTIONS.now,
  date: takes(2, 2, (layout, time) => formatDate(layout, time, 'Local')),
  dateInZone: takes(3, 3, formatDate),
  toDate: ofText((layout, text) => parseTime(text, layout, LOCAL) ?? new Time(ZERO_TIME, UTC)),
  dateModify: takes(2, 2, (change, time) =>
    asTime(time).plus(orElse(0n, () => Duration.parse(asString(change)).number)),
  ),
  unixEpoch: takes(1, 1, (time) => String(floorDivide(asTime(time).number, SECOND))),
};

export const SPRIG: Record<string, Builtin> = { ...TEXT, ...NUMBERS, ...COLLECTIONS, ...DATES };

/** An int is seconds since 1970. Sprig takes anything else, text included, for the present time. */
function formatDate(layout: Value, time: Value, zone: Value): string {
  const seconds = typeof time === 'bigint' ? time : BigInt(Math.floor(Date.now() / 1000));
  const moment = time instanceof Time ? time.number : seconds * SECOND;
  return formatTime(
    new Time(
      moment,
      orElse(UTC, () => loadZone(asString(zone))),
    ).clock(),
    asString(layout),
  );
}

/** Takes as many strings as `apply` does. */
function ofText(apply: (...texts: string[]) => Value): Builtin {
  return takes(apply.length, apply.length, (...all) => apply(...all.map(asString)));
}

function ofAny(apply: (all: Value[]) => Value): Builtin {
  return takes(0, Infinity, (...all) => apply(all));
}

function ofInts(least: number, most: number, apply: (a: bigint, b: bigint) => bigint): Builtin {
  return takes(least, most, (...all) => wrapInt(all.map(toInt).reduce(apply)));
}

function call(builtin: Builtin, ...args: Value[]): Value {
  return 'apply' in builtin ? builtin.apply(...args) : null;
}

function orElse<T>(fallback: T, compute: () => T): T {
  try {
    return compute();
  } catch {
    return fallback;
  }
}

/** Sprig takes whatever it can't read for 0, and a leading 0 for octal. */
function toInt(value: Value): bigint {
  if (typeof value === 'bigint') return value;
  if (typeof value !== 'string') return BigInt(Math.trunc(toFloat(value)));
  const [, sign, digits = '0'] = /^([+-]?)(\w+)(?:\.0+)?$/.exec(value) ?? [];
  return (sign === '-' ? -1n : 1n) * orElse(0n, () => BigInt(digits.replace(/^0(?=\d)/, '0o')));
}

function toFloat(value: Value): number {
  if (typeof value === 'string') return /^[\d.e+-]+$/i.test(value) ? Number(value) || 0 : 0;
  return isNumeric(value) || value === true ? Number(value) : 0;
}

function isEmpty(value: Value): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return value instanceof Map ? value.size === 0 : !value;
}

function textsOf(values: Value[]): string[] {
  return values.filter((value) => value !== null).map(toText);
}

function bytes(text: Value, start: number, end?: number): string {
  return Buffer.from(asString(text)).subarray(start, end).toString();
}

function indent(width: Value, text: Value): string {
  const margin = ' '.repeat(asIndex(width));
  return margin + asString(text).replaceAll('\n', `\n${margin}`);
}

function clean(path: string): string {
  return posix.normalize(path).replace(/(?<=.)\/$/, '');
}

function random(alphabet: string): Builtin {
  return takes(1, 1, (count) => {
    checkSize(asIndex(count));
    return Array.from({ length: asIndex(count) }, () => alphabet[randomInt(alphabet.length)]).join(
      '',
    );
  });
}

function findAll(pattern: string, text: string): string[] {
  const found: string[] = [];
  replaceAll(pattern, text, (group) => String(found.push(group('0'))));
  return found;
}

/** As in Go, an empty match that touches the one before it doesn't count. */
function replaceAll(
  pattern: string,
  text: string,
  by: (group: (name: string) => string) => string,
): string {
  const matcher = RE2JS.compile(pattern).matcher(text);
  const group = (name: string): string =>
    matcher.group(/^\d+$/.test(name) ? Number(name) : name) ?? '';
  let [result, end] = ['', -1];
  while (matcher.find()) {
    if (matcher.end() === end) continue;
    result += text.slice(Math.max(end, 0), matcher.start()) + by(group);
    end = matcher.end();
  }
  return result + text.slice(Math.max(end, 0));
}
