import { statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  annotated,
  asNode,
  checkpointHolds,
  checkpointKeys,
  newestCheckpoint,
} from '../../support/checkpoints.ts';
import { CONTAINER, eventually, needsRoot } from '../../support/process.ts';
import { FOREVER, untilFile } from '../../support/scripts.ts';
import { artifactNames, outputs, storeSteps } from '../../support/store-step.ts';
import { MIB, noise, put } from '../../support/stores/context.ts';
import { describeTree, randomTree } from '../../support/trees.ts';

const step = storeSteps();

/** A pod of the node `name`. `beside` is another pod of the same workflow. */
function attempt(t, name, { beside, every = '200ms', path = 'ckpt', options, more, env } = {}) {
  const templateFor = (volume) => ({
    name: 'train',
    retryStrategy: { limit: '12' },
    ...annotated({ 'ckpt.checkpoint': every, ...options }),
    ...outputs({ name: 'ckpt', path: path.startsWith('volume') ? join(volume, '..', path) : path }),
    ...more,
  });
  return step(t, templateFor, { beside, env: { ...asNode(name), ...env } });
}

const write = (text) => `mkdir -p ckpt; printf ${text} >ckpt/state`;
const SHOW = 'mkdir -p ckpt; cat ckpt/state 2>/dev/null || printf nothing';

/** Runs until `text` is in a checkpoint, and then fails. */
async function saveAndFail(pod, text, folder) {
  const running = pod.runStep(`${SHOW}; ${write(text)}; ${untilFile('go')}; exit 1`);
  await eventually(
    'the save',
    async () => {
      const keys = (await checkpointKeys(pod, folder)).filter((key) => key.endsWith('.tgz'));
      const all = await Promise.all(keys.map((key) => pod.untar(key).catch(() => ({}))));
      return all.some((files) => files['checkpoint/state'] === text);
    },
    { everyMs: 100 },
  );
  pod.write('go', '');
  return (await running).main.stdout;
}

async function stopOnceUp(pod, script) {
  const [wait, main] = [pod.wait(), pod.sh(script)];
  await pod.made('up');
  for (const each of [wait, main]) each.kill('SIGTERM');
  return { wait: await wait.ended, main: await main.ended };
}

describe.concurrent('a checkpoint', () => {
  test.for(['ckpt', 'volume/ckpt'])(
    'at %s outlives a pod that is killed outright',
    async (path, t) => {
      needsRoot(t);
      const first = await attempt(t, 'flow(0)', { path });
      randomTree(first.path('tree'), 31, { entries: 15, isPlain: true });
      first.write('tree/large', noise(9 * MIB));
      const script = `ln -s nowhere tree/link; mkdir tree/empty; cp -a tree new; mv new ${path}; ${FOREVER}`;
      const containers = [
        first.wait({ prefix: CONTAINER }),
        first.sh(script, { prefix: CONTAINER }),
      ];
      await containers[0].printed('saved an artifact');
      for (const each of containers) each.kill('SIGKILL');

      const second = await attempt(t, 'flow(1)', { path, beside: first });
      second.write(`${path}/left-by-the-image`, '');
      const { wait, main, result } = await second.runStep(`cp -a ${path} seen`);
      expect([wait.code, main.code]).toEqual([0, 0]);
      const lines = (root) =>
        describeTree(root)
          .slice(1)
          .filter((line) => !line.includes('->'));
      expect(lines(second.path('seen'))).toEqual(lines(first.path(path)));
      expect(describeTree(second.path('seen'), ['time', 'mode'])).toEqual(
        describeTree(first.path(path), ['time', 'mode']),
      );
      expect(result.outputs.artifacts).toMatchObject([
        { name: 'ckpt', s3: { key: 'step/ckpt.tgz' } },
      ]);
      expect(await checkpointKeys(second)).toEqual([]);
    },
  );

  test('is saved only when it has changed, and replaces the one before', async (t) => {
    const pod = await attempt(t, 'flow(0)');
    const running = pod.runStep(
      `${write(1)}; ${untilFile('a')}; sleep 1; ${write(2)}; ${untilFile('b')}; exit 1`,
    );
    await checkpointHolds(pod, 'state', '1');
    pod.write('a', '');
    await checkpointHolds(pod, 'state', '2');
    pod.write('b', '');
    await running;
    expect(
      pod.proxy.seen.filter(({ method, url }) => method === 'PUT' && /\d\.tgz/.test(url)),
    ).toHaveLength(2);
    expect(await checkpointKeys(pod)).toEqual([
      expect.stringMatching(/2\.tgz$/),
      expect.stringMatching(/claim$/),
    ]);
  });

  test('belongs to one item of a fan-out, also from its tenth retry on', async (t) => {
    const first = await attempt(t, 'flow[0].a(0:x)(9)');
    const run = async (name, text) => saveAndFail(await attempt(t, name, { beside: first }), text);
    expect(await saveAndFail(first, 'x9')).toBe('nothing');
    expect(await run('flow[0].a(1:y)(0)', 'y0')).toBe('nothing');
    expect(await run('flow[0].a(0:x)(10)', 'x10')).toBe('x9');
    expect(await run('flow[0].a(0:x)(12)', 'x12')).toBe('x10');
    expect(await run('flow[0].a(1:y)(1)', 'y1')).toBe('y0');
  });

  test('passes to another workflow only by a key', async (t) => {
    const options = { 'ckpt.checkpoint-key': 'models/mine' };
    const first = await attempt(t, 'flow(0)', { options });
    await saveAndFail(first, 'kept', 'models');
    await put(first.store, 'models/mine/notes.txt', 'not ours');
    const second = await attempt(t, 'other(0)', { options, beside: first });
    expect((await second.runStep(SHOW)).main.stdout).toBe('kept');
    expect(await checkpointKeys(second, 'models')).toEqual(['models/mine/notes.txt']);

    await saveAndFail(await attempt(t, 'flow(0)', { beside: first }), 'own');
    const stranger = await attempt(t, 'flow(0)', { beside: first });
    const wait = stranger.wait({ env: { ARGO_WORKFLOW_UID: 'another-uid' } });
    expect((await stranger.sh(SHOW).ended).stdout).toBe('nothing');
    await wait.ended;
  });

  const endings = {
    'what a handler writes': [`trap '${write('last')}; exit 143' TERM; ${write('first')}`, 'last'],
    'what a handler writes before it exits with 0': [
      `trap '${write('last')}; exit 0' TERM`,
      'last',
    ],
    'what a command without a handler wrote': [write('first'), 'first'],
    'no file that the signal cut off': [
      'mkdir ckpt; exec 3>ckpt/state; printf half >&3; sleep 0.4',
      undefined,
    ],
  };
  test.for(Object.keys(endings))('of a step that is told to end holds %s', async (name, t) => {
    const [script, state] = endings[name];
    const pod = await attempt(t, 'flow(0)', { every: '1h' });
    const { wait } = await stopOnceUp(pod, `${script}; ${FOREVER}`);
    expect((await newestCheckpoint(pod)).state).toBe(state);
    expect(wait.stderr.includes('may have been writing')).toBe(state === undefined);
    expect(artifactNames(pod.api.stored)).toEqual(['ckpt']);
  });

  test('never holds a file that is open for writing, and says so', async (t) => {
    const pod = await attempt(t, 'flow(0)');
    const wait = pod.wait();
    pod.sh(`${write('whole')}; ${untilFile('go')}; exec 3>ckpt/state; printf half >&3; ${FOREVER}`);
    await checkpointHolds(pod, 'state', 'whole');
    pod.write('go', '');
    await wait.printed('is open for writing');
    expect(await newestCheckpoint(pod)).toEqual({ state: 'whole' });
  });

  test('is dropped if a file that was sent already changes before the end', async (t) => {
    const pod = await attempt(t, 'flow(0)');
    const isHeld = Promise.withResolvers();
    const mayGoOn = Promise.withResolvers();
    pod.proxy.fault = async ({ url }) => {
      if (!/1\.tgz/.test(url)) return;
      isHeld.resolve();
      await mayGoOn.promise;
    };
    const wait = pod.wait();
    pod.sh(
      `mkdir new; printf 1 >new/a; truncate -s 150M new/large; printf 1 >new/z; mv new ckpt; ${FOREVER}`,
    );
    await isHeld.promise;
    for (const name of ['a', 'large', 'z']) pod.write(`ckpt/${name}`, '2');
    mayGoOn.resolve();
    await wait.printed('saved an artifact');
    expect(await newestCheckpoint(pod)).toEqual({ a: '2', large: '2', z: '2' });
    expect((await checkpointKeys(pod)).join()).not.toMatch(/1\.tgz/);
  });

  test('is saved for a command that never pauses for long', async (t) => {
    const pod = await attempt(t, 'flow(0)', { every: '2s' });
    const wait = pod.wait();
    pod.sh('mkdir ckpt; while :; do date +%N >ckpt/state; sleep 0.4; done');
    await wait.printed('saved an artifact');
    expect((await newestCheckpoint(pod)).state).toMatch(/^\d+\n$/);
  });

  test('is not replaced by a pod that was presumed dead', async (t) => {
    const first = await attempt(t, 'flow(0)');
    const wait = first.wait();
    const main = first.sh(
      `${write('old')}; ${untilFile('a')}; ${write('stale')}; ${untilFile('b')}`,
    );
    await checkpointHolds(first, 'state', 'old');
    expect(await saveAndFail(await attempt(t, 'flow(1)', { beside: first }), 'new')).toBe('old');
    first.write('a', '');
    await wait.printed('a later attempt has taken the checkpoint over');
    first.write('b', '');
    expect([await main.exited, await wait.exited]).toEqual([0, 0]);
    expect(await newestCheckpoint(first)).toEqual({ state: 'new' });
  });

  test.for([403, 503])(
    'that the store answers with %i fails no step, and holds none up',
    async (status, t) => {
      const pod = await attempt(t, 'flow(0)');
      const isSave = ({ method, url }) => method === 'PUT' && /\d\.tgz/.test(url);
      pod.proxy.fault = (request) => (isSave(request) ? { status } : undefined);
      const running = pod.runStep(`${write(1)}; ${untilFile('go')}`);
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
    const running = pod.runStep(`${write(1)}; ${untilFile('go')}`);
    await checkpointHolds(pod, 'state', '1');
    pod.write('go', '');
    expect((await running).wait.code).toBe(64);
    expect(await newestCheckpoint(pod)).toEqual({ state: '1' });
  });

  test('that is cut short keeps the command from starting, and is named', async (t) => {
    const first = await attempt(t, 'flow(0)');
    await saveAndFail(first, 'whole');
    const [key] = await checkpointKeys(first);
    await put(first.store, key, (await first.bytes(key)).subarray(0, -12));
    const second = await attempt(t, 'flow(1)', { beside: first });
    const { main } = await second.runStep('touch ran');
    expect(main.code).toBe(64);
    expect(second.message('main')).toMatch(
      /failed to restore the checkpoint "ckpt".*1\.tgz: .*cut short/,
    );
    expect([second.has('ran'), second.has('ckpt/state')]).toEqual([false, false]);
  });

  test("is restored as the step's own user, who can write to it", async (t) => {
    needsRoot(t);
    const first = await attempt(t, 'flow(0)');
    await saveAndFail(first, 'root');
    const second = await attempt(t, 'flow(1)', { beside: first });
    const script = 'printf + >>ckpt/state && touch ckpt/more && cat ckpt/state';
    const { main } = await second.runStep(script, { uid: 1234, gid: 1234 });
    expect([main.stdout, statSync(second.path('ckpt/state')).uid]).toEqual(['root+', 1234]);
  });

  test('needs a store that can list', async (t) => {
    const more = { archiveLocation: { http: { url: 'http://127.0.0.1:9/x' } } };
    const pod = await attempt(t, 'flow(0)', { more });
    expect((await pod.runStep('true')).main.code).toBe(64);
    expect(pod.message('main')).toContain("a store that can list and delete, which http can't");
  });
});
