import { describe, expect, test } from 'vitest';
import { scratchPod } from '../../support/scratch-pod.ts';
import { FOREVER } from '../../support/scripts.ts';
import { isComplete } from '../../support/task-result.ts';

function containerSet(dependencies, retryStrategy) {
  const containers = Object.entries(dependencies).map(([name, on]) => ({ name, dependencies: on }));
  return { containerSet: { containers, retryStrategy } };
}

describe('a member with dependencies', () => {
  test('runs after all of them, and wait ends after all members', async (t) => {
    const pod = await scratchPod(
      t,
      containerSet({ constructor: [], b: ['constructor'], main: ['constructor', 'b'] }),
    );
    const wait = pod.wait();
    for (const name of ['main', 'b', 'constructor']) {
      pod.sh(`echo ${name} >> order`, { name });
      await pod.made(`var/run/argo/ctr/${name}/started`);
    }
    expect(await wait.exited).toBe(0);
    expect(pod.read('order')).toBe('constructor\nb\nmain\n');
  });

  test('fails as soon as one fails, even while an earlier one runs', async (t) => {
    const pod = await scratchPod(t, containerSet({ slow: [], a: [], b: ['slow', 'a'] }));
    pod.sh(FOREVER, { name: 'slow' });
    pod.sh('exit 3', { name: 'a' });
    expect(await pod.sh('touch ran', { name: 'b' }).exited).toBe(64);
    expect([pod.message('b'), pod.has('ran')]).toEqual([
      'dependency "a" exited with non-zero code: 3',
      false,
    ]);
  });

  test('exits 143 on SIGTERM while it waits', async (t) => {
    const pod = await scratchPod(t, containerSet({ a: [], b: ['a'] }));
    const b = pod.sh('touch ran', { name: 'b' });
    await pod.made('var/run/argo/ctr/b/started');
    b.kill('SIGTERM');
    expect([await b.exited, pod.has('ran')]).toEqual([143, false]);
  });

  test('fails if the emissary of one died, even before this member started', async (t) => {
    const pod = await scratchPod(t, containerSet({ a: [], b: ['a'] }));
    const wait = pod.wait();
    await pod.reported();
    await pod.sh('kill -9 $PPID', { name: 'a' }).exited;
    expect(await pod.sh('touch ran', { name: 'b' }).exited).toBe(143);
    expect([pod.message('b'), pod.has('ran')]).toEqual([
      expect.stringContaining('dependency "a" was killed'),
      false,
    ]);
    expect([await wait.exited, isComplete(pod.api.stored)]).toEqual([0, true]);
  });
});

describe('retries', () => {
  test.for([
    [3, 3],
    ['2', 2],
    [1, 1],
    [0, 1],
  ])('%j means %i attempts in all', async ([retries, attempts], t) => {
    const pod = await scratchPod(t, containerSet({ main: [] }, { retries }), {
      env: { ARGO_INCLUDE_SCRIPT_OUTPUT: 'true' },
    });
    const { main, result } = await pod.runStep('printf x; exit 9');
    expect([main.code, result.outputs.result]).toEqual([9, 'x'.repeat(attempts)]);
    expect(main.stderr.match(/capturing logs/g)).toHaveLength(attempts);
  });

  test('end with the first success', async (t) => {
    const pod = await scratchPod(t, containerSet({ main: [] }, { retries: 5, duration: '10ms' }));
    const main = pod.sh('printf x; [ -e tried ] || { touch tried; exit 1; }');
    expect(await main.ended).toMatchObject({ code: 0, stdout: 'xx' });
  });

  test('keep their pause, which SIGTERM ends', async (t) => {
    const pod = await scratchPod(t, containerSet({ main: [] }, { retries: 5, duration: '1h' }));
    const main = pod.sh('printf x; exit 9', { flags: ['--loglevel', 'debug'] });
    await main.printed('the command ended');
    main.kill('SIGTERM');
    expect(await main.ended).toMatchObject({ code: 9, stdout: 'x' });
  });

  test("don't follow a stop", async (t) => {
    const pod = await scratchPod(t, containerSet({ main: [] }, { retries: 5 }));
    const main = pod.sh(`printf x; ${FOREVER}`);
    await pod.made('up');
    main.kill('SIGTERM');
    expect(await main.ended).toMatchObject({ code: 143, stdout: 'x' });
  });

  test("don't follow a failed look-up", async (t) => {
    const pod = await scratchPod(t, containerSet({ main: [] }, { retries: 5, duration: '1h' }));
    expect(await pod.emissary(['absent']).exited).toBe(64);
  });
});

describe('a sidecar', () => {
  const template = { ...containerSet({ a: [], b: [] }), sidecars: [{ name: 'side' }] };

  test('gets SIGTERM once all main containers have ended', async (t) => {
    const pod = await scratchPod(t, template);
    const side = pod.sh(`trap 'cat last; exit 0' TERM; ${FOREVER}`, { name: 'side' });
    await pod.made('up');
    await pod.sh('true', { name: 'a' }).exited;
    pod.sh('sleep 0.3; echo b ended > last', { name: 'b' });
    expect(await side.ended).toMatchObject({ code: 0, stdout: 'b ended\n' });
  });

  test('that ignores it is killed after the grace period', async (t) => {
    const pod = await scratchPod(t, template, {
      env: { ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '1' },
    });
    const side = pod.sh(`trap '' TERM; ${FOREVER}`, { name: 'side' });
    await pod.made('up');
    for (const name of ['a', 'b']) pod.sh('true', { name });
    expect(await side.exited).toBe(137);
  });
});
