import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { quote, reasonOf } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import type { Paths } from '../pod/paths.ts';
import type { Selector } from './location-types.ts';
import { readSelector } from './read-location.ts';

/** The value that a secret key selector names, untrimmed. Empty if there is no selector. */
export function readSecret(paths: Paths, given: Selector | Json): string {
  const selector = given && 'value' in given ? readSelector(given) : given;
  if (selector === undefined) return '';
  const path = secretPath(paths, selector);
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new Error(`failed to read ${describe(selector)}: ${reasonOf(error)}`, { cause: error });
  }
}

/** Names what a credential lacks that has only some of its secrets. Empty if it has all or none. */
export function lackIn(paths: Paths, at: string, secrets: Record<string, Selector>): string {
  const entries = Object.entries(secrets);
  const [missing] = entries.find(([, selector]) => !selector) ?? [];
  if (missing) return entries.some(([, selector]) => selector) ? `${at}.${missing} is missing` : '';
  const [empty] = entries.find(([, selector]) => readSecret(paths, selector).trim() === '') ?? [];
  return empty ? `${at}.${empty} names an empty value` : '';
}

export function secretPath(paths: Paths, selector: NonNullable<Selector>): string {
  const { name, key, at } = selector;
  if (![name, key].every((part) => /^(?!\.\.?$)[\w.-]+$/.test(part))) {
    throw new Error(`${at}: ${describe(selector)} is not a valid name`);
  }
  return join(paths.secrets, name, key);
}

function describe({ name, key }: NonNullable<Selector>): string {
  return `key ${quote(key)} of the secret ${quote(name)}`;
}
