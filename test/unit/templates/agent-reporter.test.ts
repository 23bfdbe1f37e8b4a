import { expect, test } from 'vitest';
import { createLog } from '../../../src/base/log.ts';
import { ApiError } from '../../../src/kube/api.ts';
import { Reporter } from '../../../src/templates/agent/reporter.ts';
import { eventually } from '../../support/process.ts';

const success = (result) => ({ phase: 'Succeeded', outputs: { result } });

/** `fault` may throw in the server's place. */
function reporting(fault) {
  const stored = {};
  const patch = async (nodes) => {
    fault(nodes);
    Object.assign(stored, nodes);
  };
  const phases = (count) =>
    eventually('the results', () => Object.keys(stored).length === count).then(() =>
      Object.fromEntries(Object.entries(stored).map(([id, { phase }]) => [id, phase])),
    );
  return { reporter: new Reporter(patch, 0, createLog('error', 'text')), stored, phases };
}

test('a result that the server finds invalid fails alone', async () => {
  const { reporter, stored, phases } = reporting((nodes) => {
    if (nodes.c?.outputs) throw new ApiError(422, 'c is invalid');
  });
  for (const id of 'abcde') reporter.report(id, success(id));
  expect(await phases(5)).toEqual({
    a: 'Succeeded',
    b: 'Succeeded',
    c: 'Error',
    d: 'Succeeded',
    e: 'Succeeded',
  });
  expect(stored.c.message).toContain('an error occurred when patching its result: c is invalid');
});

test.for([503, 401, 403, 404])('a result outlasts a spell of %i', async (status) => {
  let faults = 4;
  const { reporter, phases } = reporting(() => {
    if (faults-- > 0) throw new ApiError(status, 'not now');
  });
  reporter.report('a', success('a'));
  expect(await phases(1)).toEqual({ a: 'Succeeded' });
});

test('a result that never finds room ends as an error, and holds up no other', async () => {
  const { reporter, stored, phases } = reporting((nodes) => {
    if (nodes.stuck?.outputs) throw new ApiError(500, 'etcdserver: request is too large');
  });
  reporter.report('stuck', success('x'.repeat(100_000)));
  reporter.report('small', success('x'));
  expect(await phases(2)).toEqual({ small: 'Succeeded', stuck: 'Error' });
  expect(Object.keys(stored)).toEqual(['small', 'stuck']);
});
