// What must be saved, and at what cost.
import { appendFileSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  bytesSent,
  checkpointedSteps,
  holdPieces,
  writeState,
} from '../../support/checkpoint-steps.ts';
import {
  checkpointHolds,
  checkpointKeys,
  newestCheckpoint,
  storedCheckpoints,
} from '../../support/checkpoints.ts';
import { eventually } from '../../support/process.ts';
import { FOREVER, untilFile } from '../../support/scripts.ts';
import { artifactNames } from '../../support/store-step.ts';
import { MIB, noise } from '../../support/stores/context.ts';

const attempt = checkpointedSteps();
const saves = (wait) => wait.output().split('saved an artifact').length - 1;
const saved = (wait, count) => eventually(`save ${count}`, () => saves(wait) >= count);

/** Starts a step whose files the test writes, under `new`, and then renames into place. */
async function idleStep(t, files, options) {
  const pod = await attempt(t, 'flow(0)', options);
  const [wait, main] = [pod.wait(), pod.sh(FOREVER)];
  for (const [name, content] of Object.entries(files)) pod.write(`new/${name}`, content);
  await pod.made('up');
  return { pod, wait, main, begin: () => renameSync(pod.path('new'), pod.path('ckpt')) };
}

describe.concurrent('a checkpoint', () => {
  const LINES = 'while :; do echo step; sleep 0.02; done';
  const logs = {
    'open for appending': [`${LINES} >>ckpt/out`, 'out'],
    'that is the standard output': [`${LINES} >ckpt/train.log`, 'train.log'],
    'held open with "w"': [`${LINES} >ckpt/metrics.csv`, 'metrics.csv'],
    'opened for each line': ['while :; do echo step >>ckpt/out; sleep 0.02; done', 'out'],
  };
  test.for(Object.keys(logs))(
    'is saved beside a busy log %s, and again by the retry',
    async (kind, t) => {
      const [script, name] = logs[kind];
      let pod;
      for (const number of [0, 1]) {
        pod = await attempt(t, `flow(${number})`, { beside: pod });
        const containers = [pod.wait(), pod.sh(`${writeState(number)}; ${script}`)];
        await saved(containers[0], 3);
        for (const each of containers) each.kill('SIGTERM');
        await Promise.all(containers.map((each) => each.ended));
        const files = await newestCheckpoint(pod);
        expect([files.state, files[name].slice(0, 5)]).toEqual([String(number), 'step\n']);
      }
      expect((await storedCheckpoints(pod)).map(({ state }) => state)).toContain('0');
    },
  );

  test('is saved while excluded files come and go, which stay in the output', async (t) => {
    const pod = await attempt(t, 'flow(0)', { options: { 'ckpt.checkpoint-exclude': '*.tmp' } });
    const churn = 'until [ -e go ]; do echo x >ckpt/a.tmp; sleep 0.01; rm ckpt/a.tmp; done';
    const running = pod.runStep(`${writeState('whole')}; printf b >ckpt/b.tmp; ${churn}`);
    await checkpointHolds(pod, 'state', 'whole');
    expect(await newestCheckpoint(pod)).toEqual({ state: 'whole' });
    pod.write('go', '');
    await running;
    expect(await pod.untar('step/ckpt.tgz')).toEqual({ 'ckpt/state': 'whole', 'ckpt/b.tmp': 'b' });
  });

  test('may hold only empty files, but those replace none that has bytes', async (t) => {
    const pod = await attempt(t, 'flow(0)');
    const steps = [
      'mkdir ckpt; touch ckpt/done',
      untilFile('a'),
      writeState(1),
      untilFile('b'),
      ': >ckpt/state',
    ];
    const running = pod.runStep(`${steps.join('; ')}; sleep 0.5; exit 1`);
    await checkpointHolds(pod, 'done', '');
    pod.write('a', '');
    await checkpointHolds(pod, 'state', '1');
    pod.write('b', '');
    await running;
    expect(await newestCheckpoint(pod)).toEqual({ done: '', state: '1' });
  });

  test('is whole though its files are deleted during the upload', async (t) => {
    const files = { a: noise(52 * MIB), z: noise(2 * MIB, 2) };
    const { pod, wait, begin } = await idleStep(t, files);
    const { isHeld, release } = holdPieces(pod);
    begin();
    await isHeld;
    rmSync(pod.path('ckpt'), { recursive: true });
    release();
    await saved(wait, 1);
    const { a, z } = await newestCheckpoint(pod);
    expect([a === files.a.toString('latin1'), z === files.z.toString('latin1')]).toEqual([
      true,
      true,
    ]);
  });

  test('is dropped if a file is written over before it is read, and keeps the pieces that were sent', async (t) => {
    const { pod, wait, begin } = await idleStep(t, {
      a: noise(52 * MIB),
      y: '1',
      z: noise(2 * MIB, 2),
    });
    const { isHeld, release } = holdPieces(pod);
    begin();
    await isHeld;
    for (const name of ['y', 'z']) pod.write(`ckpt/${name}`, '2');
    release();
    await saved(wait, 1);
    expect((await storedCheckpoints(pod)).map(({ y, z }) => [y, z])).toEqual([['2', '2']]);
    expect(bytesSent(pod)).toBeLessThan(53 * MIB);
  });

  test('sends only what changed, and reads no other file', async (t) => {
    const { pod, wait, main, begin } = await idleStep(t, {
      weights: noise(9 * MIB),
      head: noise(MIB, 2),
      'a.log': noise(MIB, 3),
    });
    const bytesRead = () =>
      Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${main.pid}/io`, 'utf8'))[1]);
    begin();
    await saved(wait, 1);
    const [sent, read] = [bytesSent(pod), bytesRead()];
    appendFileSync(pod.path('ckpt/a.log'), 'more');
    pod.write('head', noise(MIB, 4));
    renameSync(pod.path('head'), pod.path('ckpt/head'));
    await checkpointHolds(pod, 'head', noise(MIB, 4).toString('latin1'));
    expect(bytesSent(pod) - sent).toBeLessThan(1.2 * MIB);
    expect(bytesRead() - read).toBeLessThan(statSync(pod.path('ckpt/weights')).size);
    const files = await newestCheckpoint(pod);
    expect([files.weights.length, files['a.log'].slice(MIB)]).toEqual([9 * MIB, 'more']);
  });

  test('puts small files together', async (t) => {
    const names = Array.from({ length: 600 }, (_, index) => `${index % 7}/file-${index}`);
    const files = Object.fromEntries(names.map((name) => [name, name]));
    const { pod, wait, begin } = await idleStep(t, files);
    begin();
    await saved(wait, 1);
    expect(pod.proxy.seen.filter(({ method }) => method === 'PUT')).toHaveLength(3);
    expect(await newestCheckpoint(pod)).toEqual(files);
  });

  test('keeps three generations and only their pieces, however often a log grows', async (t) => {
    const { pod, wait, begin } = await idleStep(t, { state: '1', 'a.log': '' });
    begin();
    await saved(wait, 1);
    for (const text of ['2', '3', '4']) {
      pod.write('next', text);
      renameSync(pod.path('next'), pod.path('ckpt/state'));
      await checkpointHolds(pod, 'state', text);
    }
    for (const text of ['x', 'xx', 'xxx']) {
      appendFileSync(pod.path('ckpt/a.log'), 'x');
      await checkpointHolds(pod, 'a.log', text);
    }
    await eventually('the deletions', async () => (await checkpointKeys(pod)).length === 1 + 3 + 4);
    expect((await storedCheckpoints(pod)).map(({ state }) => state)).toEqual(['2', '3', '4']);
  });

  test('is sent again if the store has lost a piece of a file that has not changed', async (t) => {
    const { pod, wait, begin } = await idleStep(t, { weights: 'w' });
    begin();
    await saved(wait, 1);
    await pod.store.remove((await checkpointKeys(pod)).find((key) => key.endsWith('.piece')));
    pod.write('ckpt/state', '2');
    await checkpointHolds(pod, 'state', '2');
    expect(await newestCheckpoint(pod)).toEqual({ weights: 'w', state: '2' });
  });

  test('is saved for a command that never pauses for long', async (t) => {
    const pod = await attempt(t, 'flow(0)', { every: '2s' });
    const wait = pod.wait();
    pod.sh('mkdir ckpt; while :; do date +%N >ckpt/state; sleep 0.4; done');
    await saved(wait, 1);
    expect((await newestCheckpoint(pod)).state).toMatch(/^\d+\n$/);
  });

  test('holds the quiet files of a command that crashes within the interval, while it writes the next', async (t) => {
    const pod = await attempt(t, 'flow(0)', { every: '1h' });
    await pod.runStep(`${writeState('whole')}; sleep 6; exec 3>ckpt/next; printf ha >&3; exit 1`);
    expect(await newestCheckpoint(pod)).toEqual({ state: 'whole' });
    expect(pod.message('main')).toMatch(
      /the checkpoint of "ckpt" is [\d.]+s old: .* writing "next"/,
    );
  });

  test.for([403, 503])(
    'that the store answers with %i fails no step, and holds none up',
    async (status, t) => {
      const pod = await attempt(t, 'flow(0)');
      const isSave = ({ method, url }) => method === 'PUT' && url.includes('.piece');
      pod.proxy.fault = (request) => (isSave(request) ? { status } : undefined);
      const running = pod.runStep(`${writeState(1)}; ${untilFile('go')}`);
      await eventually('two tries', () => pod.proxy.seen.filter(isSave).length >= 2);
      pod.write('go', '');
      const { wait, main, result } = await running;
      expect([wait.code, main.code, artifactNames(result)]).toEqual([0, 0, ['ckpt']]);
      expect(await checkpointKeys(pod)).toEqual([]);
    },
  );

  test('stays if the command succeeds but its output is refused', async (t) => {
    const pod = await attempt(t, 'flow(0)');
    pod.proxy.fault = ({ url }) => (url.includes('ckpt.tgz') ? { status: 403 } : undefined);
    const running = pod.runStep(`${writeState(1)}; ${untilFile('go')}`);
    await checkpointHolds(pod, 'state', '1');
    pod.write('go', '');
    expect((await running).wait.code).toBe(64);
    expect(await newestCheckpoint(pod)).toEqual({ state: '1' });
  });
});
