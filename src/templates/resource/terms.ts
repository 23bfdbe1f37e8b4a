// Kubernetes' label selectors, with each key read as a dotted path into the object.
import { quote } from '../../base/errors.ts';
import { isObject } from '../../base/json.ts';
import type { Clause } from './target.ts';

interface Term {
  key: string;
  operator: string;
  values: string[];
}

const TERM =
  /^(?:!\s*(?<absent>[\w./-]+)|(?<key>[\w./-]+)(?:\s*(?<sign>==|!=|[=<>])\s*(?<value>[\w.-]*)|\s+(?<word>in|notin)\s*\((?<list>[^()]*)\))?)$/;
/** A comma that is not in parentheses. */
const SEPARATOR = /,(?![^()]*\))/;
const VALUE = /^[\w.-]*$/;
const INTEGER = /^[+-]?\d+$/;
const FORMS =
  'KEY, !KEY, KEY = V, KEY != V, KEY > N, KEY < N, KEY in (V, ...) or KEY notin (V, ...)';

export function parseTerms(text: string): Clause[] {
  const terms =
    text.trim() === '' ? [] : text.split(SEPARATOR).map((term) => parseTerm(term.trim()));
  return terms.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key)).map(clauseOf);
}

function clauseOf(term: Term): Clause {
  const { key, operator, values } = term;
  return {
    // Users match on this form in `lastRetry.message`.
    text: `{${key} ${operator} [${values.join(' ')}]}`,
    async obstacle({ state, isSecret }) {
      if (holds(term, state.value)) return undefined;
      const text = textAt(state.value, key);
      if (text === undefined) return `${key} is missing`;
      return `${key} ${isSecret ? 'is not shown' : `is ${quote(text)}`}`;
    },
  };
}

/** Undefined if the path is missing. */
function textAt(object: unknown, path: string): string | undefined {
  let value = object;
  for (const segment of path.split('.')) {
    if (Array.isArray(value)) value = /^\d+$/.test(segment) ? value[Number(segment)] : undefined;
    else if (!isObject(value) || JSON.isRawJSON(value)) return undefined;
    else value = Object.hasOwn(value, segment) ? value[segment] : undefined;
  }
  if (value === undefined || typeof value === 'string') return value;
  return value === null ? '' : JSON.stringify(value);
}

function parseTerm(text: string): Term {
  const { absent, key, sign, value = '', word, list = '' } = TERM.exec(text)?.groups ?? {};
  const values = [...new Set(list.split(',').map((item) => item.trim()))].sort();
  if (absent) return { key: absent, operator: '!', values: [] };
  if (!key || !values.every((item) => VALUE.test(item))) {
    throw new Error(
      `${quote(text)} is none of ${FORMS}, made of letters, digits, "-", "_" and "."`,
    );
  }
  if (word) return { key, operator: word, values };
  if (!sign) return { key, operator: 'exists', values: [] };
  if (sign !== '<' && sign !== '>') return { key, operator: sign, values: [value] };
  if (!INTEGER.test(value)) throw new Error(`${quote(value)} after ${sign} is not an integer`);
  return { key, operator: sign === '<' ? 'lt' : 'gt', values: [value] };
}

function holds({ key, operator, values }: Term, object: unknown): boolean {
  const text = textAt(object, key);
  if (text === undefined) return ['!', '!=', 'notin'].includes(operator);
  if (operator === 'exists' || operator === '!') return operator === 'exists';
  if (operator === '!=' || operator === 'notin') return !values.includes(text);
  if (operator !== 'gt' && operator !== 'lt') return values.includes(text);
  if (!INTEGER.test(text)) return false;
  const difference = BigInt(text) - BigInt(values.join(''));
  return operator === 'gt' ? difference > 0n : difference < 0n;
}
