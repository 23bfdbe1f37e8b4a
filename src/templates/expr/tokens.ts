import { quote } from '../../base/errors.ts';
import type { Value } from './values.ts';
import { Bytes, wrapInt } from './values.ts';

export interface Token {
  kind: 'literal' | 'word' | 'symbol' | 'end';
  text: string;
  /** Of a literal. */
  value: Value;
  /** The line and column, as a message shows them. */
  place: string;
}

const BLANK = /(?:\s|\/\/.*|\/\*[^]*?\*\/)*/y;
const NUMBER =
  /0[xX][\da-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+|(?:\d[\d_]*(?:\.(?!\.)[\d_]*)?|\.\d[\d_]*)(?:[eE][+-]?\d+)?/y;
const STRING = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`]|``)*`/y;
const BYTES = /[bB](?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')/y;
const WORD = /[\p{L}_$#][\p{L}\d_$]*/uy;
const SYMBOL = /\?\?|\?\.(?!\d)|\.\.|\*\*|&&|\|\||[=!<>]=|[-+*/%^<>=!?:;,.|()[\]{}]/y;
const ESCAPE =
  /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|u\{[\da-fA-F]{1,6}\}|U[\da-fA-F]{8}|[0-3][0-7]{2}|.)/g;
const ESCAPED = new Map(
  Object.entries({
    a: '\x07',
    b: '\b',
    f: '\f',
    n: '\n',
    r: '\r',
    t: '\t',
    v: '\v',
    '\\': '\\',
    '"': '"',
    "'": "'",
  }),
);

/** Reads tokens one at a time. */
export class Tokens {
  current: Token;
  private readonly source: string;
  private at = 0;
  private line = 1;
  private lineStart = 0;

  constructor(source: string) {
    this.source = source;
    this.current = this.read();
  }

  next(): Token {
    const token = this.current;
    this.current = this.read();
    return token;
  }

  /** The text of the token after the current one. */
  peek(): string {
    const { at, line, lineStart } = this;
    const { text } = this.read();
    Object.assign(this, { at, line, lineStart });
    return text;
  }

  /** Takes the current token if it is `text`. */
  accept(text: string): boolean {
    if (this.current.text !== text) return false;
    this.next();
    return true;
  }

  expect(text: string): void {
    if (!this.accept(text)) throw unexpected(this.current);
  }

  word(): Token {
    if (this.current.kind !== 'word') throw unexpected(this.current);
    return this.next();
  }

  private read(): Token {
    this.match(BLANK);
    const place = `${this.line}:${this.at - this.lineStart + 1}`;
    const token = (kind: Token['kind'], text: string, value: Value = null): Token => ({
      kind,
      text,
      value,
      place,
    });
    let text: string;
    if ((text = this.match(NUMBER))) return token('literal', text, readNumber(text, place));
    if ((text = this.match(STRING))) return token('literal', text, readString(text, place));
    if ((text = this.match(BYTES))) return token('literal', text, readBytes(text, place));
    if ((text = this.match(WORD))) return token('word', text);
    if ((text = this.match(SYMBOL))) return token('symbol', text);
    if (this.at === this.source.length) return token('end', '');
    const character = this.source.charAt(this.at);
    throw new ExprError(
      `"'\``.includes(character)
        ? 'literal not terminated'
        : `unrecognized character ${quote(character)}`,
      place,
    );
  }

  private match(pattern: RegExp): string {
    pattern.lastIndex = this.at;
    const text = pattern.exec(this.source)?.[0] ?? '';
    for (const { index } of text.matchAll(/\n/g)) {
      this.line++;
      this.lineStart = this.at + index + 1;
    }
    this.at += text.length;
    return text;
  }
}

/** An error whose message has its place in the source. */
export class ExprError extends Error {
  constructor(message: string, place: string) {
    super(`${message} (${place})`);
  }
}

export function unexpected({ kind, text, place }: Token): Error {
  return new ExprError(
    kind === 'end' ? 'unexpected end of the expression' : `unexpected token ${quote(text)}`,
    place,
  );
}

function readNumber(text: string, place: string): Value {
  const digits = text.replaceAll('_', '');
  if (!/^0x/i.test(digits) && /[.eE]/.test(digits)) return Number(digits);
  const value = Number.isNaN(Number(digits)) ? undefined : BigInt(digits);
  if (value === undefined || wrapInt(value) !== value) {
    throw new ExprError(`invalid integer literal ${text}`, place);
  }
  return value;
}

function readString(text: string, place: string): string {
  const body = text.slice(1, -1);
  if (text.startsWith('`')) return body.replaceAll('``', '`');
  return unescape(body, place);
}

/** An escape stands for one byte here, and for a whole character in a string. */
function readBytes(text: string, place: string): Bytes {
  const body = Buffer.from(text.slice(2, -1)).toString('latin1');
  const isWide = body.matchAll(ESCAPE).some(([escape]) => /^.u/i.test(escape));
  if (isWide) throw new ExprError('invalid char escape', place);
  return Bytes.fromBuffer(Buffer.from(unescape(body, place), 'latin1'));
}

function unescape(body: string, place: string): string {
  return body.replace(ESCAPE, (_whole, code: string) => {
    const plain = ESCAPED.get(code);
    if (plain !== undefined) return plain;
    const point = /^\d/.test(code) ? parseInt(code, 8) : parseInt(code.replace(/^.\{?/, ''), 16);
    if (code.length === 1 || point > 0x10ffff) throw new ExprError('invalid char escape', place);
    return String.fromCodePoint(point);
  });
}
