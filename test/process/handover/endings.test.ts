import { readFileSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { COPY_AFTER_MS } from '../../../src/handover/patience.ts';
import { refuse } from '../../support/fake-api.ts';
import { eventually } from '../../support/process.ts';
import { waitWithCores } from '../../support/scratch-pod.ts';
import { FOREVER, untilFile } from '../../support/scripts.ts';
import { artifactNames, NONE, outputs, storeSteps } from '../../support/store-step.ts';
import { MIB, noise, sumOf } from '../../support/stores/context.ts';
import { isComplete } from '../../support/task-result.ts';

const step = storeSteps();
const bothPlaces = (volume) =>
  outputs({ name: 'on', path: `${volume}/on`, ...NONE }, { name: 'off', path: 'off', ...NONE });

/** Makes the store hold every upload back. `reached` resolves at the first. */
function holdUploads(pod) {
  const [reached, held] = [Promise.withResolvers(), Promise.withResolvers()];
  pod.proxy.fault = ({ method }) => {
    if (method !== 'PUT') return undefined;
    reached.resolve();
    return held.promise;
  };
  return { reached: reached.promise, release: held.resolve };
}

async function someBeats(pod) {
  const beats = () => parseInt(pod.read('var/run/argo/ctr/wait/beat'), 10);
  const until = beats() + 3;
  await eventually('some beats', () => beats() >= until);
}

async function stopped(pod, script) {
  const [wait, main] = [pod.wait(), pod.sh(script)];
  await Promise.all([pod.made('up'), pod.reported()]);
  for (const each of [main, wait]) each.kill('SIGTERM');
  return { wait, main };
}

describe.concurrent('a step that is told to end', () => {
  test('has its outputs saved at once, and again with what its TERM handler writes', async (t) => {
    const pod = await step(t, bothPlaces, { archiveLogs: true });
    const handler = `${untilFile('go')}; mv volume/on/draft volume/on/final; echo new >off; echo last; exit 7`;
    const start = 'mkdir volume/on; echo 1 >volume/on/draft; echo old >off; echo first';
    const { wait, main } = await stopped(
      pod,
      `exec 2>/dev/null; trap '${handler}' TERM; ${start}; ${FOREVER}`,
    );
    await pod.reported((result) => artifactNames(result).length === 3);
    expect(await pod.keys()).toEqual(['step/main.log', 'step/off', 'step/on/draft']);
    expect([await pod.text('step/off'), isComplete(pod.api.stored)]).toEqual(['old\n', false]);
    wait.kill('SIGTERM');
    pod.write('go', '');
    expect([await main.exited, await wait.exited]).toEqual([7, 0]);
    expect(await pod.keys()).toEqual(['step/main.log', 'step/off', 'step/on/final']);
    expect([await pod.text('step/off'), await pod.text('step/main.log')]).toEqual([
      'new\n',
      'first\nlast\n',
    ]);
  });

  test('and ignores it has its log kept up in the store, should both containers be killed', async (t) => {
    const pod = await step(t, () => ({}), { archiveLogs: true });
    const { wait } = await stopped(
      pod,
      `trap '' TERM; touch up; ${untilFile('go')}; echo late; ${untilFile('end')}`,
    );
    await pod.reported((result) => artifactNames(result).includes('main-logs'));
    pod.write('go', '');
    await eventually(
      'the late line',
      async () => (await pod.text('step/main.log').catch(() => 'replaced meanwhile')) === 'late\n',
      { everyMs: 200 },
    );
    expect(wait.isRunning()).toBe(true);
    pod.write('end', '');
  });

  test("doesn't have an artifact uploaded again that hasn't changed", async (t) => {
    const pod = await step(t, bothPlaces);
    const script = `echo 1 >volume/on; echo 2 >off; sleep 0.2; trap '' TERM; touch up; ${untilFile('go')}`;
    const { wait } = await stopped(pod, script);
    await pod.reported((result) => artifactNames(result).length === 2);
    pod.write('go', '');
    expect(await wait.exited).toBe(0);
    expect(pod.proxy.seen.filter(({ method }) => method === 'PUT')).toHaveLength(2);
  });

  test('and then killed keeps its last snapshot, and the message says what may be lost', async (t) => {
    const pod = await step(t, bothPlaces);
    const { wait, main } = await stopped(
      pod,
      `echo 1 >volume/on; echo 2 >off; trap '' TERM; touch up; ${untilFile('go')}`,
    );
    await pod.made('var/run/argo/outputs/artifact-1.snapshot');
    main.kill('SIGKILL');
    expect(await wait.exited).toBe(64);
    pod.write('go', '');
    expect([artifactNames(pod.api.stored), await pod.text('step/off')]).toEqual([
      ['on', 'off'],
      '2\n',
    ]);
    expect(pod.message('wait')).toContain('"off": saved as it was shortly before the end');
  });
});

describe.concurrent('an upload', () => {
  test('finishes though TERM reaches wait and main', async (t) => {
    const pod = await step(t, () => outputs({ name: 'big', path: 'big', ...NONE }));
    pod.write('big', noise(60 * MIB));
    const uploads = holdUploads(pod);
    const [wait, main] = [pod.wait(), pod.sh('true')];
    await uploads.reached;
    for (const each of [main, wait, main, wait]) each.kill('SIGTERM');
    uploads.release();
    expect([await main.exited, await wait.exited]).toEqual([0, 0]);
    expect(sumOf(await pod.bytes('step/big'))).toBe(sumOf(noise(60 * MIB)));
  });

  test('keeps main, and so its sidecars, alive until it is stored', async (t) => {
    const pod = await step(t, (volume) => ({
      sidecars: [{ name: 'proxy' }],
      ...bothPlaces(volume),
    }));
    const uploads = holdUploads(pod);
    const wait = pod.wait();
    const proxy = pod.sh(FOREVER, { name: 'proxy' });
    await Promise.all([pod.made('up'), pod.reported()]);
    const main = pod.sh('echo 1 >volume/on; echo 2 >off; exit 5');
    await uploads.reached;
    await someBeats(pod);
    expect([main.isRunning(), proxy.isRunning()]).toEqual([true, true]);
    uploads.release();
    expect([await main.exited, await proxy.exited, await wait.exited]).toEqual([5, 143, 0]);
  });

  test('keeps main alive until the last write of the task result, too', async (t) => {
    const pod = await step(t, () => outputs({ name: 'f', path: 'f' }));
    let refusals = 0;
    pod.api.fault = ({ body }, response) =>
      isComplete({ metadata: { labels: { ...body.metadata?.labels } } }) &&
      ++refusals &&
      refuse(response, 503, 'the proxy is not ready');
    const [wait, main] = [pod.wait(), pod.sh('echo 1 >f')];
    await eventually('a refusal', () => refusals > 0);
    await sleep(COPY_AFTER_MS + 1000);
    expect(main.isRunning()).toBe(true);
    pod.api.fault = undefined;
    expect([await main.exited, await wait.exited]).toEqual([0, 0]);
  });

  test("keeps a containerSet's last member alive, and no earlier one", async (t) => {
    const pod = await step(t, (volume) => ({
      container: undefined,
      containerSet: {
        volumeMounts: [{ name: 'volume', mountPath: volume }],
        containers: [{ name: 'main' }, { name: 'last', dependencies: ['main'] }],
      },
      ...bothPlaces(volume),
    }));
    const uploads = holdUploads(pod);
    const [wait, last] = [pod.wait(), pod.sh(untilFile('go'), { name: 'last' })];
    expect(await pod.sh('echo 1 >volume/on; echo 2 >off').exited).toBe(0);
    pod.write('go', '');
    await uploads.reached;
    await someBeats(pod);
    expect(last.isRunning()).toBe(true);
    uploads.release();
    expect([await last.exited, await wait.exited]).toEqual([0, 0]);
    expect(await pod.keys()).toEqual(['step/off', 'step/on']);
  });

  test('that outlasts the grace period lets main exit 0, and the message names what is unsaved', async (t) => {
    const env = { ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '2' };
    const pod = await step(t, () => outputs({ name: 'f', path: 'f' }), { env });
    const uploads = holdUploads(pod);
    const [wait, main] = [pod.wait(), pod.sh('echo 1 >f')];
    await uploads.reached;
    for (const each of [main, wait]) each.kill('SIGTERM');
    expect(await main.exited).toBe(0);
    await eventually('the message', () => pod.message('wait').includes('last state of "f"'));
    uploads.release();
    expect([await wait.exited, pod.message('wait')]).toEqual([0, '']);
  });

  test("goes through a file if wait can't see the pipe, as under gVisor", async (t) => {
    const pod = await step(t, () => outputs({ name: 'f', path: 'f' }));
    const main = pod.sh('echo 1 >f');
    await pod.made('var/run/argo/outputs/artifact-0.pipe');
    rmSync(pod.path('var/run/argo/outputs/artifact-0.pipe'));
    expect([await pod.wait().exited, await main.exited]).toEqual([0, 0]);
    expect(await pod.untar('step/f.tgz')).toEqual({ f: '1\n' });
  });

  test("doesn't hold a main container that has a probe", async (t) => {
    const pod = await step(t, () => ({
      container: { livenessProbe: {} },
      ...outputs({ name: 'f', path: 'f' }),
    }));
    const uploads = holdUploads(pod);
    const wait = pod.wait();
    expect(await pod.sh('echo 1 >f').exited).toBe(0);
    uploads.release();
    expect([await wait.exited, await pod.untar('step/f.tgz')]).toEqual([0, { f: '1\n' }]);
  });

  test('goes on from a file if wait stalls in the middle, which does not hold main', async (t) => {
    const pod = await step(t, () => outputs({ name: 'big', path: 'big', ...NONE }));
    pod.write('big', noise(100 * MIB));
    const uploads = holdUploads(pod);
    const [wait, main] = [pod.wait(), pod.sh('exit 2')];
    await uploads.reached;
    const node = Number(readFileSync(`/proc/${wait.pid}/task/${wait.pid}/children`, 'utf8'));
    process.kill(node, 'SIGSTOP');
    expect(await main.exited).toBe(2);
    expect(pod.has('var/run/argo/outputs/artifact-0')).toBe(true);
    process.kill(node, 'SIGCONT');
    uploads.release();
    expect(await wait.exited).toBe(0);
    expect(sumOf(await pod.bytes('step/big'))).toBe(sumOf(noise(100 * MIB)));
  });

  test('does the same while the emissary deflates for wait', async (t) => {
    const pod = await step(t, () => outputs({ name: 'big', path: 'big' }));
    const text = noise(60 * MIB).toString('hex');
    pod.write('big', text);
    const uploads = holdUploads(pod);
    const wait = await waitWithCores(pod, 0.5, Infinity);
    const main = pod.sh('true', { flags: ['--loglevel', 'debug'] });
    await uploads.reached;
    const node = Number(readFileSync(`/proc/${wait.pid}/task/${wait.pid}/children`, 'utf8'));
    process.kill(node, 'SIGSTOP');
    expect((await main.ended).stderr).toContain('deflating');
    expect(pod.has('var/run/argo/outputs/artifact-0')).toBe(true);
    process.kill(node, 'SIGCONT');
    uploads.release();
    expect(await wait.exited).toBe(0);
    expect(sumOf((await pod.untar('step/big.tgz')).big)).toBe(sumOf(text));
  });

  test('goes through a file if wait starts only after main has given it up', async (t) => {
    const pod = await step(t, () => outputs({ name: 'f', path: 'f' }));
    expect(await pod.sh('echo 1 >f').exited).toBe(0);
    expect([await pod.wait().exited, await pod.untar('step/f.tgz')]).toEqual([0, { f: '1\n' }]);
    expect(pod.has('var/run/argo/outputs/artifact-0')).toBe(false);
  });

  test('whose wait dies lets main exit with its own code', async (t) => {
    const pod = await step(t, () => outputs({ name: 'f', path: 'f' }));
    const uploads = holdUploads(pod);
    const [wait, main] = [pod.wait(), pod.sh('echo 1 >f; exit 4')];
    await uploads.reached;
    wait.kill('SIGKILL');
    expect(await main.exited).toBe(4);
  });

  test('whose emissary dies in the middle leaves no object, and says so', async (t) => {
    const pod = await step(t, () => outputs({ name: 'big', path: 'big', ...NONE }));
    pod.write('big', noise(100 * MIB));
    const uploads = holdUploads(pod);
    const wait = pod.wait();
    await pod.reported();
    const main = pod.sh('true');
    await uploads.reached;
    main.kill('SIGKILL');
    await main.exited;
    uploads.release();
    expect([await wait.exited, await pod.keys(), isComplete(pod.api.stored)]).toEqual([
      64,
      [],
      true,
    ]);
    expect(pod.message('wait')).toContain(
      '"big": read big: the main container failed to hand it over',
    );
  });
});

test.concurrent('a killed emissary loses only what was off the volumes', async (t) => {
  const pod = await step(t, bothPlaces, { archiveLogs: true });
  const wait = pod.wait();
  await pod.reported();
  const main = pod.sh(`echo 1 >volume/on; echo 2 >off; echo line; ${untilFile('go')}`);
  await main.printed('line\n');
  main.kill('SIGKILL');
  expect(await wait.exited).toBe(64);
  pod.write('go', '');
  expect(artifactNames(pod.api.stored)).toEqual(['on', 'main-logs']);
  expect(pod.message('wait')).toContain(
    '"off": read off: lost, because the main container was killed',
  );
});

test.concurrent(
  'a main container that never starts leaves no artifact, and no error',
  async (t) => {
    const pod = await step(t, bothPlaces, { archiveLogs: true });
    const wait = pod.wait();
    await pod.reported();
    wait.kill('SIGTERM');
    expect([await wait.exited, isComplete(pod.api.stored), await pod.keys()]).toEqual([
      0,
      true,
      [],
    ]);
  },
);
