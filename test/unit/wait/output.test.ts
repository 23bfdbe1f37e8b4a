import { expect, test } from 'vitest';
import { Truncated } from '../../../src/tree/byte-reader.ts';
import { Changed, Missing } from '../../../src/tree/decoder.ts';
import { describeFaults, reportOf } from '../../../src/wait/outputs/outcome.ts';
import { Output } from '../../../src/wait/outputs/output.ts';

const treeOf = (version) => ({
  version,
  survey: { entries: 1, bytes: 1, changedMs: version },
  async [Symbol.asyncDispose]() {},
});
const failing = (error) => () => Promise.reject(error);

/** `save` stands for the store, and gets each tree's version. Time passes only in `pauses`. */
function outputWith({ ways, current, save = () => {}, plan, destination = {} }) {
  const [stored, pauses] = [[], []];
  const output = new Output(
    {
      kind: 'artifact',
      name: 'a',
      path: '/a',
      options: { digestTo: '' },
      place: { kind: 'store' },
      packing: { format: 'none' },
      reported: { name: 'a', s3: { key: 'k' } },
      ...plan,
    },
    { current, final: () => ({ ways, shortfall: () => '', [Symbol.dispose]() {} }) },
    {
      log: { debug() {}, info() {}, warn() {} },
      sleep: async (ms) => void pauses.push(ms),
      open: async () => destination,
      save: async ({ version }, _destination, _packing, options) => {
        await save(version, options);
        stored.push(version);
      },
      admit: async () => new DisposableStack(),
      onOutcome() {},
    },
  );
  return { output, stored, pauses, end: () => output.close('exited')() };
}

function counting() {
  let version = 0;
  return async () => treeOf(++version);
}

test('a state that was saved early is not saved again', async () => {
  const read = async () => treeOf(1);
  const { output, stored, end } = outputWith({ current: read, ways: [read] });
  await output.saveEarly();
  await end();
  expect([stored, output.outcome.kind]).toEqual([[1], 'stored']);
});

test('an early upload of an older state has ended before the last one starts', async () => {
  const [begun, events] = [Promise.withResolvers(), []];
  const save = (version, { signal }) => {
    events.push(`start ${version}`);
    if (version > 1) return undefined;
    begun.resolve();
    const cancelled = Promise.withResolvers();
    signal.onabort = () => setImmediate(() => cancelled.reject(events.push('end 1')));
    return cancelled.promise;
  };
  const read = counting();
  const { output, stored, end } = outputWith({ current: read, ways: [read], save });
  void output.saveEarly();
  await begun.promise;
  await end();
  expect([events, stored]).toEqual([['start 1', 'end 1', 'start 2'], [2]]);
});

test('a source that changed is read again after a pause, and then may lose passing files', async () => {
  const save = (_version, { tolerates }) => {
    if (!tolerates.includes('vanished')) throw new Changed('gone');
  };
  const { stored, pauses, end } = outputWith({ ways: [counting()], save });
  await end();
  expect([stored, pauses]).toEqual([[2], [1000]]);
});

test('one that keeps changing is lost after four readings', async () => {
  const { output, pauses, end } = outputWith({
    ways: [counting()],
    save: failing(new Changed('x')),
  });
  await end();
  expect([pauses.length, reportOf(output.outcome)]).toEqual([3, undefined]);
  expect(describeFaults([output.outcome])).toEqual(['output artifact "a": read /a: x']);
});

test('a way that breaks off gives way to the next', async () => {
  const { stored, end } = outputWith({ ways: [failing(new Truncated('cut')), counting()] });
  await end();
  expect(stored).toEqual([1]);
});

test('an early save stays listed if the last fails, but not if the path is gone', async () => {
  const listedAfter = async (error) => {
    const { output, end } = outputWith({ current: counting(), ways: [failing(error)] });
    await output.saveEarly();
    await end();
    return [output.outcome.kind, reportOf(output.outcome)?.name];
  };
  expect(await listedAfter(new Truncated('cut'))).toEqual(['lost', 'a']);
  expect(await listedAfter(new Missing('no such file'))).toEqual(['lost', undefined]);
});

test('a skipped one is listed without a location, and a missing optional one not at all', async () => {
  const skipped = outputWith({ ways: [] }).output;
  await skipped.skip('exited');
  expect(reportOf(skipped.outcome)).toEqual({ name: 'a', path: '/a', optional: true });
  const missing = outputWith({ ways: [failing(new Missing('x'))], plan: { isOptional: true } });
  await missing.end();
  expect([missing.output.outcome.kind, reportOf(missing.output.outcome)]).toEqual([
    'absent',
    undefined,
  ]);
});
