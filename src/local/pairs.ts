import { quote } from '../base/errors.ts';

/** The two halves of a flag's `name=value`. */
export function splitPair(flag: string, text: string): [string, string] {
  const equals = text.indexOf('=');
  if (equals < 1) throw new Error(`${flag}: ${quote(text)} is not of the form name=value`);
  return [text.slice(0, equals), text.slice(equals + 1)];
}
