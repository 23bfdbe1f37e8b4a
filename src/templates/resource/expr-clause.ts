import { messageOf } from '../../base/errors.ts';
import { isObject } from '../../base/json.ts';
import { compileAsync } from '../expr/expr.ts';
import { Missing } from '../expr/missing.ts';
import type { Value } from '../expr/values.ts';
import { asBool } from '../expr/values.ts';
import type { Clause } from './target.ts';

/** Those of nearly all kinds. A list lets a misspelt one be refused, and `$env.NAME` reaches any other. */
const FIELDS =
  'apiVersion kind metadata spec status data binaryData type secrets subsets endpoints ports'.split(
    ' ',
  );
/** Items held at once. An object has fewer than half as many. */
const BUDGET = 2_500_000;

/** A condition in Expr. It doesn't hold while its result depends on a field that is missing. */
export async function compileClause(source: string): Promise<Clause> {
  const run = compileAsync(source, FIELDS, { budget: BUDGET, isPartial: true });
  const obstacleIn = async (object: unknown, signal: AbortSignal): Promise<string | undefined> => {
    const fields = isObject(object) ? Object.entries(object) : [];
    const variables = Object.fromEntries(fields.map(([name, value]) => [name, toValue(value)]));
    try {
      return asBool(await run(variables, signal)) ? undefined : 'the condition is false';
    } catch (error) {
      if (error instanceof Missing) return error.message;
      throw error;
    }
  };
  // Finds the mistakes of type that need no object.
  await obstacleIn({}, new AbortController().signal);
  const text = `expr: ${source}`;
  return {
    text,
    obstacle: ({ state, isSecret }, signal) =>
      obstacleIn(state.value, signal).catch((error: unknown) => {
        const cause = isSecret ? "the cause may quote a Secret's value" : messageOf(error);
        throw new Error(`condition '${text}' failed to evaluate: ${cause}`);
      }),
  };
}

/** Unlike `fromJSON`, it keeps whole numbers as ints, which is what they are to Kubernetes. */
function toValue(value: unknown): Value {
  if (JSON.isRawJSON(value)) {
    return /^-?\d+$/.test(value.rawJSON) ? BigInt(value.rawJSON) : Number(value.rawJSON);
  }
  if (Array.isArray(value)) return value.map(toValue);
  if (isObject(value)) {
    return new Map(Object.entries(value).map(([key, item]) => [key, toValue(item)]));
  }
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  return typeof value === 'string' || typeof value === 'boolean' ? value : null;
}
