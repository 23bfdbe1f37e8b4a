import { fromJson, toJson, toText } from './format.ts';
import type { Builtin } from './signature.ts';
import { takes } from './signature.ts';
import type { Value } from './values.ts';
import { asArray, asIndex, asString, checkSize, typeOf } from './values.ts';

const LONGEST_TEXT = 16 * 1024 * 1024;
const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

export const TEXT_FUNCTIONS = {
  trim: takes(1, 2, trim),
  trimPrefix: ofTwo(1, (text, part) => (text.startsWith(part) ? text.slice(part.length) : text)),
  trimSuffix: ofTwo(1, (text, part) =>
    text.endsWith(part) ? text.slice(0, text.length - part.length) : text,
  ),
  upper: takes(1, 1, (text) => changeCase(text, (part) => part.toUpperCase())),
  lower: takes(1, 1, (text) => changeCase(text, (part) => part.replace('İ', 'i').toLowerCase())),
  split: takes(2, 3, split),
  splitAfter: takes(2, 3, splitAfter),
  replace: takes(3, 4, replace),
  repeat: takes(2, 2, repeat),
  join: takes(1, 2, (items, glue = '') => join(asArray(items).map(asString), asString(glue))),
  indexOf: ofTwo(2, (text, part) => BigInt(Buffer.from(text).indexOf(part))),
  lastIndexOf: ofTwo(2, (text, part) => BigInt(Buffer.from(text).lastIndexOf(part))),
  hasPrefix: ofTwo(2, (text, part) => text.startsWith(part)),
  hasSuffix: ofTwo(2, (text, part) => text.endsWith(part)),
  type: takes(1, 1, typeOf),
  string: takes(1, 1, toText),
  toJSON: takes(1, 1, (value) => toJson(value, '  ')),
  fromJSON: takes(1, 1, (text) => fromJson(asString(text))),
  toBase64: takes(1, 1, (text) => Buffer.from(asString(text)).toString('base64')),
  fromBase64: takes(1, 1, fromBase64),
};

/** A function of two strings. Where the second may be left out, it is a space. */
function ofTwo(least: number, apply: (text: string, part: string) => Value): Builtin {
  return takes(least, 2, (text, part = ' ') => apply(asString(text), asString(part)));
}

/** Go changes one character at a time, and never into several: `ß` stays. */
function changeCase(text: Value, change: (part: string) => string): string {
  return asString(text).replace(/\p{ASCII}+|./gsu, (part) =>
    change(part).length === part.length ? change(part) : part,
  );
}

function trim(text: Value, unwanted?: Value): string {
  const cut = [...new Set(unwanted === undefined ? [] : asString(unwanted))]
    .map((character) => `\\u{${character.codePointAt(0)?.toString(16)}}`)
    .join('');
  const stays = `[^${unwanted === undefined ? '\\p{White_Space}' : cut}]`;
  return new RegExp(`${stays}(?:.*${stays})?`, 'su').exec(asString(text))?.[0] ?? '';
}

/** With a limit, the last piece holds the rest. */
function split(text: Value, separator: Value, limit: Value = -1n): string[] {
  const glue = asString(separator);
  const most = asIndex(limit);
  const pieces = glue === '' ? Array.from(asString(text)) : asString(text).split(glue);
  if (most < 0 || pieces.length <= most) return pieces;
  return most === 0 ? [] : [...pieces.slice(0, most - 1), pieces.slice(most - 1).join(glue)];
}

function splitAfter(text: Value, separator: Value, limit?: Value): Value {
  const pieces = split(text, separator, limit);
  return pieces.map((piece, index) =>
    index < pieces.length - 1 ? piece + asString(separator) : piece,
  );
}

function replace(text: Value, old: Value, replacement: Value, limit: Value = -1n): string {
  const pieces =
    old === '' ? ['', ...split(text, ''), ...(text === '' ? [] : [''])] : split(text, old);
  const count = asIndex(limit) < 0 ? pieces.length : asIndex(limit);
  const replaced = join(pieces.slice(0, count + 1), asString(replacement));
  return [replaced, ...pieces.slice(count + 1)].join(asString(old));
}

function repeat(text: Value, count: Value): string {
  if (asIndex(count) < 0) throw new Error('the count is negative');
  checkSize(asString(text).length * asIndex(count), LONGEST_TEXT);
  return asString(text).repeat(asIndex(count));
}

function join(pieces: string[], glue: string): string {
  checkSize(
    pieces.reduce((size, piece) => size + piece.length + glue.length, 0),
    LONGEST_TEXT,
  );
  return pieces.join(glue);
}

function fromBase64(value: Value): string {
  const text = asString(value).replace(/[\r\n]/g, '');
  if (text.length % 4 !== 0 || !BASE64.test(text)) throw new Error('illegal base64 data');
  return Buffer.from(text, 'base64').toString();
}
