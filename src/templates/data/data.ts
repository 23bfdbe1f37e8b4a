import { messageOf } from '../../base/errors.ts';
import { field, isPresent, itemsOf, textOf } from '../../base/json.ts';
import type { Template } from '../../pod/template.ts';
import type { StoreContext } from '../../stores/store.ts';
import type { Outputs } from '../../taskresult/report.ts';
import { sizeOf } from '../expr/budget.ts';
import { compileAsync } from '../expr/expr.ts';
import { toJson } from '../expr/format.ts';
import type { Value } from '../expr/values.ts';
import { listKeys } from './list-keys.ts';

const SOURCE = 'unable to process data template: unable to process data source';
const TRANSFORMATION = 'unable to process data template: unable to process data transformation';

/** Items held at once, beside copies of the input. Go allows a million, and counts no text. */
const BUDGET = 2_500_000;
const COPIES_OF_INPUT = 8;

/** Lists the source's keys and transforms them. The result is the last value, as JSON. */
export async function runData({ json }: Template, context: StoreContext): Promise<Outputs> {
  const data = field(json, 'data');
  const artifact = field(field(data, 'source'), 'artifactPaths');
  if (!isPresent(artifact)) throw new Error(`${SOURCE}: no valid source is used for data template`);
  // First, since a listing can take long.
  const steps = itemsOf(field(data, 'transformation')).map((step, index) => {
    try {
      return compileAsync(textOf(field(step, 'expression')) || 'data', ['data']);
    } catch (error) {
      throw failureOf(index, error);
    }
  });
  const keys = await listKeys(artifact, field(json, 'archiveLocation'), context).catch(
    (error: unknown) => {
      throw new Error(`${SOURCE}: unable to source artifact paths: ${messageOf(error)}`, {
        cause: error,
      });
    },
  );
  context.log.info('listed the source', { keys: String(keys.length) });
  const budget = BUDGET + COPIES_OF_INPUT * sizeOf(keys);
  let value: Value = keys;
  for (const [index, step] of steps.entries()) {
    value = await step({ data: value }, context.signal, budget).catch((error: unknown) => {
      throw failureOf(index, error);
    });
  }
  return { result: toJson(value) };
}

function failureOf(index: number, cause: unknown): Error {
  const message = `${TRANSFORMATION}: error processing data step ${index}: ${messageOf(cause)}`;
  return new Error(message, { cause });
}
