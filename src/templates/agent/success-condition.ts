import { messageOf } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, isPresent, itemsOf, textOf } from '../../base/json.ts';
import { canonicalHeaderName } from '../expr/access.ts';
import { compileAsync } from '../expr/expr.ts';
import type { Value } from '../expr/values.ts';
import { asBool, Bytes, HeaderMap } from '../expr/values.ts';
import type { Fetched } from './fetch.ts';

/** Items held at once. A body that fits a result has fewer, and Go allows a million more. */
const BUDGET = 4_000_000;

export function compileCondition(
  condition: string,
  http: Json,
): (response: Fetched, signal: AbortSignal) => Promise<boolean> {
  function explain(error: unknown): never {
    const message = `unable to evaluate expression '${condition}': ${messageOf(error)}`;
    throw new Error(message, { cause: error });
  }
  try {
    const run = compileAsync(condition, ['request', 'response'], { budget: BUDGET });
    return (response, signal) =>
      run({ request: requestValue(http), response: responseValue(response) }, signal)
        .then(asBool)
        .catch(explain);
  } catch (error) {
    return explain(error);
  }
}

function requestValue(http: Json): Value {
  const headers = itemsOf(field(http, 'headers'))
    .filter((header) => !isPresent(field(header, 'valueFrom')))
    .map((header): [Value, Value] => [
      textOf(field(header, 'name')),
      [textOf(field(header, 'value'))],
    ]);
  const bytes = Buffer.from(textOf(field(field(http, 'bodyFrom'), 'bytes')), 'base64');
  return mapOf({
    method: textOf(field(http, 'method')),
    url: textOf(field(http, 'url')),
    body: textOf(field(http, 'body')),
    bodyBytes: Bytes.fromBuffer(bytes),
    headers: new HeaderMap(headers),
  });
}

function responseValue({ status, body, headers }: Fetched): Value {
  const named = Object.entries(headers).map(([name, values = []]): [Value, Value] => [
    canonicalHeaderName(name),
    values.map((value) => Buffer.from(value, 'latin1').toString()),
  ]);
  return mapOf({ statusCode: BigInt(status), body, headers: new HeaderMap(named) });
}

function mapOf(fields: Record<string, Value>): Value {
  return new Map(Object.entries(fields));
}
