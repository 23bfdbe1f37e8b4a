import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { quote, reasonOf } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { field, textOf } from '../base/json.ts';
import type { Paths } from '../pod/paths.ts';

/** The value that a secret key selector names, untrimmed. Empty if there is no selector. */
export function readSecret(paths: Paths, selector: Json): string {
  if (!namesSecret(selector)) return '';
  const name = textOf(field(selector, 'name'));
  const key = textOf(field(selector, 'key'));
  const subject = `key ${quote(key)} of the secret ${quote(name)}`;
  if (![name, key].every((part) => /^(?!\.\.?$)[\w.-]+$/.test(part))) {
    throw new Error(`${selector.at}: ${subject} is not a valid name`);
  }
  try {
    return readFileSync(join(paths.secrets, name, key), 'utf8');
  } catch (error) {
    throw new Error(`failed to read ${subject}: ${reasonOf(error)}`, { cause: error });
  }
}

export function namesSecret(selector: Json): boolean {
  return textOf(field(selector, 'name')) !== '';
}
