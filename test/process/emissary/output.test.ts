import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { scratchPod } from '../../support/scratch-pod.ts';
import { isComplete } from '../../support/task-result.ts';

const CAPTURED = { env: { ARGO_INCLUDE_SCRIPT_OUTPUT: 'true' } };
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

describe.for([
  ['captured', CAPTURED],
  ['not captured', {}],
])('output that is %s', ([, options]) => {
  test('goes to real pipes, which /dev/stdout opens', async (t) => {
    const pod = await scratchPod(t, {}, options);
    const main = pod.sh(
      '[ -p /dev/stdout ] && [ -p /dev/stderr ] && echo out > /dev/stdout && echo err > /dev/stderr',
    );
    expect(await main.ended).toMatchObject({
      code: 0,
      stdout: 'out\n',
      stderr: expect.stringMatching(/err\n$/),
    });
  });

  test('passes through byte for byte', async (t) => {
    const pod = await scratchPod(t, {}, options);
    const data = Buffer.from(Array.from({ length: 3_000_001 }, (_, i) => (i * 7 + (i >> 9)) & 255));
    pod.write('data', data);
    expect(digest((await pod.emissary(['cat', 'data']).ended).bytes)).toBe(digest(data));
  });

  test("doesn't hold the step when a background child keeps the pipe", async (t) => {
    const pod = await scratchPod(t, {}, options);
    expect(await pod.sh('sleep 600 & yes >&2 & echo done').ended).toMatchObject({
      code: 0,
      stdout: 'done\n',
    });
  });
});

describe('the result', () => {
  test.for([
    ['loses one newline', "printf 'a\\n\\n'", 'a\n'],
    ['keeps a carriage return', "printf 'a\\r\\n'", 'a\r'],
    ['is empty, not missing', 'true', ''],
    ['leaves stderr out', 'echo a; echo b >&2', 'a'],
    ['keeps a byte order mark', "printf '\\357\\273\\277a'", '\uFEFFa'],
    ['has U+FFFD for a stray byte', "printf 'a\\377'", 'a\uFFFD'],
    ['is reported for a failed command', 'echo a; exit 1', 'a'],
  ])('%s', async ([, script, expected], t) => {
    const { result, wait } = await (await scratchPod(t, {}, CAPTURED)).runStep(script);
    expect([wait.code, result.outputs]).toEqual([0, { result: expected }]);
  });

  test('is the last 256 KiB, where a split character becomes U+FFFD', async (t) => {
    const pod = await scratchPod(t, {}, CAPTURED);
    const tail = Array.from({ length: 262143 }, (_, i) => String(i % 10)).join('');
    pod.write('data', `${'x'.repeat(2_000_000)}é${tail}\n`);
    expect(digest((await pod.runStep('cat data')).result.outputs.result)).toBe(
      digest(`\uFFFD${tail}`),
    );
  });

  test('is left out unless the controller asks for it', async (t) => {
    const { result, main } = await (await scratchPod(t)).runStep('echo a');
    expect([result.outputs, main.stderr]).toEqual([undefined, '']);
  });

  test('is announced by one line of ours', async (t) => {
    const { main } = await (await scratchPod(t, {}, CAPTURED)).runStep('true');
    expect(main.stderr).toMatch(/^time=\S+ level=INFO msg="capturing logs" argo=true\n$/);
  });

  test('is reported while the log reader has stalled, which then gets every byte', async (t) => {
    const pod = await scratchPod(t, {}, CAPTURED);
    const wait = pod.wait();
    await pod.reported();
    // A real pipe, as in a container. Its reader starts when the test says so.
    const stalled = ['sh', '-c', '"$@" | { until [ -e read ]; do sleep 0.05; done; wc -c; }', 'sh'];
    pod.write('data', `${'x'.repeat(100_000)}end\n`);
    const main = pod.sh('cat data', { prefix: stalled });
    expect(await wait.exited).toBe(0);
    expect(pod.api.stored.outputs.result).toMatch(/^x{100000}end$/);
    pod.write('read', '');
    expect((await main.ended).stdout.trim()).toBe('100004');
  });

  test('is whole when the log reader has gone', async (t) => {
    const pod = await scratchPod(t, {}, CAPTURED);
    const { result } = await pod.runStep('seq 200000', {
      prefix: ['sh', '-c', '"$@" | true', 'sh'],
    });
    expect(isComplete(result)).toBe(true);
    expect(result.outputs.result).toMatch(/\n199999\n200000$/);
  });
});
