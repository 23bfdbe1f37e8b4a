import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { needsLab, NODE_IP, request } from '../support/cluster/api.ts';
import { LOOP, OUTPUTS, startRunning } from '../support/cluster/endings.ts';
import { startStep } from '../support/cluster/pods.ts';
import { containerOf, shell } from '../support/cluster/step-pod.ts';
import { scratchFolder } from '../support/process.ts';
import { NONE, outputs } from '../support/store-step.ts';
import { serve } from '../support/stores/proxy.ts';
import { isComplete, valuesOf } from '../support/task-result.ts';

const CHECKPOINTS = `trap 'sleep 3 && echo late > /tmp/p && echo last; exit 0' TERM; echo early > /tmp/p; ${LOOP}`;
const IGNORES = `trap '' TERM; echo kept > /tmp/p; ${LOOP}`;
const inMs = (ms) => ({ ARGO_DEADLINE: new Date(Date.now() + ms).toISOString() });

function expectSaved(result, p, lastLines) {
  expect([isComplete(result), valuesOf(result).p, result.outputs?.result]).toEqual([
    true,
    p,
    lastLines,
  ]);
}

describe.concurrent('a checkpoint that a TERM handler writes 3 s later is saved', () => {
  test('on a stop or a terminate, with TERM repeated', async (t) => {
    const step = await startRunning(t, CHECKPOINTS);
    await step.killAll(15);
    await step.killAll(15);
    expectSaved((await step.ended()).result, 'late', 'up\nlast');
  });

  test('at the deadline', async (t) => {
    needsLab(t);
    const step = await startRunning(t, CHECKPOINTS, { env: inMs(30_000) });
    const { result, messages } = await step.ended();
    expectSaved(result, 'late', 'up\nlast');
    expect(messages.wait).toBe('Step exceeded its deadline');
  });

  test.for([
    ['the pod is deleted', (step) => step.remove()],
    [
      'the node is drained',
      (step) =>
        request('POST', `${step.path}/eviction`, {
          apiVersion: 'policy/v1',
          kind: 'Eviction',
          metadata: { name: step.name },
        }),
    ],
  ])('when %s', async ([, end], t) => {
    const step = await startRunning(t, CHECKPOINTS);
    await end(step);
    await step.gone();
    expectSaved(await step.result(), 'late', 'up\nlast');
  });
});

describe.concurrent('what ignores TERM is gone after the grace period', () => {
  test.for([
    ['a step or a daemon', IGNORES],
    [
      'a grandchild in its own session',
      `echo kept > /tmp/p; trap : TERM; setsid sh -c "trap '' TERM; ${LOOP}" & while :; do wait; done`,
    ],
  ])('%s', async ([, script], t) => {
    const step = await startRunning(t, script, { grace: 3 });
    await step.killAll(15);
    await sleep(3000);
    await step.killAll(9);
    const { codes, result } = await step.ended();
    expect(codes).toMatchObject({ main: 137, wait: 0 });
    expectSaved(result, 'kept', 'up');
  });

  test('a sidecar', async (t) => {
    const sidecars = [shell("trap '' TERM; touch /var/run/argo/side; sleep 600", { name: 'side' })];
    const container = shell('until [ -e /var/run/argo/side ]; do sleep 0.1; done');
    const step = await startStep(t, { container, sidecars }, { grace: 3 });
    expect((await step.ended()).codes).toMatchObject({ main: 0, side: 137, wait: 0 });
  });

  test('with its outputs reported, when the kubelet kills wait at the same moment', async (t) => {
    const step = await startRunning(t, `trap 'echo told' TERM; echo kept > /tmp/p; ${LOOP}`);
    await step.remove(8);
    await step.gone();
    const result = await step.result();
    expect([valuesOf(result).p, result.outputs?.result]).toEqual(['kept', 'up\ntold']);
  });
});

describe.concurrent('an early TERM', () => {
  test('makes wait complete if main never starts', async (t) => {
    const container = shell('true', { image: 'localhost/absent:1', imagePullPolicy: 'Never' });
    const step = await startStep(t, { container }, { grace: 600 });
    await step.reported();
    await step.kill('wait', 15);
    expect([(await step.terminated('wait')).exitCode, isComplete(await step.result())]).toEqual([
      0,
      true,
    ]);
  });

  test("isn't lost as the containers start", async (t) => {
    const change = (pod) => {
      for (const [name, program] of [
        ['wait', 'argoexec'],
        ['main', '/var/run/argo/argoexec'],
      ]) {
        containerOf(pod, name).lifecycle = {
          postStart: { exec: { command: [program, 'kill', '15', '1'] } },
        };
      }
    };
    // With so little CPU, Node is still starting when the hook's signal comes.
    const executor = { resources: { limits: { cpu: '50m' } } };
    const absent = shell('true', { image: 'localhost/absent:1', imagePullPolicy: 'Never' });
    const [alone, whole] = await Promise.all(
      [absent, shell('sleep 600')].map((container) =>
        startStep(t, { container }, { change, executor, grace: 600 }),
      ),
    );
    expect([(await alone.terminated('wait')).exitCode, isComplete(await alone.result())]).toEqual([
      0,
      true,
    ]);
    expect((await whole.ended()).codes).toMatchObject({ main: 143, wait: 0 });
  });
});

describe.concurrent.for(['shareProcessNamespace', 'hostPID'])('with %s', (setting) => {
  test("kill reaches this container's executor and no other process", async (t) => {
    const template = {
      sidecars: ['one', 'two'].map((name) => shell(`trap '' TERM; ${LOOP}`, { name })),
    };
    const step = await startRunning(t, `trap 'echo told > /tmp/p; exit 7' TERM; ${LOOP}`, {
      template,
      spec: { [setting]: true },
    });
    await step.printed('up\n', 'two');
    await step.kill('two', 9);
    expect((await step.terminated('two')).exitCode).toBe(137);
    for (const name of ['wait', 'main', 'one'])
      expect((await step.status(name)).state).toHaveProperty('running');
    await step.kill('main', 15);
    await step.terminated('main');
    await step.kill('one', 9);
    const { codes, result } = await step.ended();
    expect([codes, valuesOf(result).p]).toEqual([
      { init: 0, wait: 0, main: 7, one: 137, two: 137 },
      'told',
    ]);
  });
});

describe.concurrent('a deadline', () => {
  test('that is past at the start acts at once', async (t) => {
    const step = await startStep(
      t,
      { container: shell('sleep 600') },
      { env: inMs(-60_000), grace: 600 },
    );
    const { codes, messages, result } = await step.ended();
    expect([codes.main, codes.wait, messages.wait, isComplete(result)]).toEqual([
      143,
      0,
      'Step exceeded its deadline',
      true,
    ]);
  });

  test("that passes during the upload leaves the command's exit code, and names what was lost", async (t) => {
    needsLab(t);
    const uploading = Promise.withResolvers();
    const { url } = await serve(t, uploading.resolve, { host: NODE_IP });
    const template = {
      container: shell('head -c 64m /dev/zero > /tmp/model'),
      ...outputs({ name: 'model', path: '/tmp/model', http: { url: `${url}/model` }, ...NONE }),
    };
    const step = await startStep(t, template, { grace: 10 });
    await uploading.promise;
    await request('PATCH', step.path, { spec: { activeDeadlineSeconds: 1 } });
    const [main, wait] = [await step.terminated('main'), await step.terminated('wait')];
    expect([main.exitCode, wait.message]).toEqual([0, expect.stringContaining('"model"')]);
  });

  test("that is months away doesn't fire", async (t) => {
    const step = await startStep(
      t,
      { container: shell('sleep 2; echo 1 > /tmp/p'), outputs: OUTPUTS },
      { env: inMs(2 ** 33) },
    );
    expect((await step.ended()).phase).toBe('Succeeded');
  });

  test('follows the clock when it jumps', async (t) => {
    needsLab(t);
    const clock = scratchFolder(t);
    writeFileSync(`${clock}/offset`, '+0\n');
    const variables = {
      LD_PRELOAD: '/faketime/libfaketimeMT.so.1',
      FAKETIME_TIMESTAMP_FILE: '/clock/offset',
      FAKETIME_NO_CACHE: '1',
      FAKETIME_DONT_FAKE_MONOTONIC: '1',
    };
    const library = `/usr/lib/${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu/faketime`;
    const step = await startRunning(t, `echo 1 > /tmp/p; ${LOOP}`, {
      env: inMs(3_600_000),
      volumes: [
        { name: 'faketime', hostPath: { path: library } },
        { name: 'clock', hostPath: { path: clock } },
      ],
      executor: {
        env: Object.entries(variables).map(([name, value]) => ({ name, value })),
        volumeMounts: ['faketime', 'clock'].map((name) => ({ name, mountPath: `/${name}` })),
      },
    });
    writeFileSync(`${clock}/offset`, '+50m\n', { flag: 'r+' });
    await sleep(2000);
    expect((await step.status('main')).state).toHaveProperty('running');
    writeFileSync(`${clock}/offset`, '+70m\n', { flag: 'r+' });
    expect(await step.ended()).toMatchObject({
      codes: { main: 143, wait: 0 },
      messages: { wait: 'Step exceeded its deadline' },
    });
  });
});
