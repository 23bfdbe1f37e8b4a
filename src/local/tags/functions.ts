import { jsonpath } from 'json-p3';
import { quote } from '../../base/errors.ts';
import { fromJson, toJson } from '../../templates/expr/format.ts';
import { NUMBER_FUNCTIONS } from '../../templates/expr/numbers.ts';
import type { Builtin } from '../../templates/expr/signature.ts';
import { takes } from '../../templates/expr/signature.ts';
import type { Value } from '../../templates/expr/values.ts';
import { asArray, asString } from '../../templates/expr/values.ts';
import { SPRIG } from './sprig.ts';

/** What the controller adds to Expr within `{{=...}}`. */
export const ARGO_FUNCTIONS: Record<string, Builtin> = {
  asInt: NUMBER_FUNCTIONS.int,
  asFloat: NUMBER_FUNCTIONS.float,
  toJson: takes(1, 1, (value) => toJson(value)),
  jsonpath: takes(2, 2, (text, path) => query(asString(text), asString(path))),
  ...Object.fromEntries(Object.entries(SPRIG).map(([name, each]) => [`sprig.${name}`, each])),
};

/** A path that can match only once gives that value, and any other gives a list. */
function query(text: string, path: string): Value {
  const compiled = jsonpath.compile(path);
  const found = compiled.query(JSON.parse(toJson(fromJson(text)))).values();
  if (!compiled.singularQuery()) return fromJson(JSON.stringify(found));
  // Argo's library has this beyond the standard.
  if (found.length === 0 && path.endsWith('.length'))
    return BigInt(asArray(query(text, path.slice(0, -7))).length);
  if (found.length === 0) throw new Error(`the JSON has nothing at ${quote(path)}`);
  return fromJson(JSON.stringify(found[0]));
}
