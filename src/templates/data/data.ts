import { messageOf } from '../../base/errors.ts';
import { field, isPresent, itemsOf, textOf } from '../../base/json.ts';
import type { Template } from '../../pod/template.ts';
import type { StoreContext } from '../../stores/store.ts';
import type { Outputs } from '../../taskresult/report.ts';
import { compile } from '../expr/expr.ts';
import { toJson } from '../expr/format.ts';
import type { Value } from '../expr/values.ts';
import { listKeys } from './list-keys.ts';

const SOURCE = 'unable to process data template: unable to process data source';
const TRANSFORMATION = 'unable to process data template: unable to process data transformation';

/** Lists the source's keys and transforms them. The result is the last value, as JSON. */
export async function runData({ json }: Template, context: StoreContext): Promise<Outputs> {
  const data = field(json, 'data');
  const artifact = field(field(data, 'source'), 'artifactPaths');
  if (!isPresent(artifact)) throw new Error(`${SOURCE}: no valid source is used for data template`);
  // First, since a listing can take long.
  const steps = itemsOf(field(data, 'transformation')).map((step, index) =>
    compileStep(textOf(field(step, 'expression')), index),
  );
  const keys = await listKeys(artifact, field(json, 'archiveLocation'), context).catch(
    (error: unknown) => {
      throw new Error(`${SOURCE}: unable to source artifact paths: ${messageOf(error)}`, {
        cause: error,
      });
    },
  );
  context.log.info('listed the source', { keys: String(keys.length) });
  return { result: toJson(steps.reduce((value: Value, step) => step(value), keys)) };
}

function compileStep(expression: string, index: number): (data: Value) => Value {
  if (expression === '') return (data) => data;
  const program = inStep(index, () => compile(expression, ['data']));
  return (data) => inStep(index, () => program({ data }));
}

function inStep<T>(index: number, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new Error(`${TRANSFORMATION}: error processing data step ${index}: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
