import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { bytesSent } from '../../support/checkpoint-steps.ts';
import { annotated } from '../../support/checkpoints.ts';
import { folderWith, startRun } from '../../support/local-run.ts';
import { outputs, storeSteps } from '../../support/store-step.ts';
import { keysUnder, put } from '../../support/stores/context.ts';

const step = storeSteps();
const SHOW = 'echo $ARGOEXEC_CACHE_MY_DEPS $(cat deps/version 2>/dev/null)';
const INSTALL = `${SHOW}; mkdir -p deps; seq 50000 >deps/blob; cp src/lock deps/version`;

async function pod(t, lock, { beside, folders = 'caches/main', options, image = 'node:24' } = {}) {
  const template = {
    container: { image },
    ...annotated({
      'my-deps.cache': folders,
      'my-deps.cache-files': 'src/lock, src/**/*.txt',
      ...options,
    }),
    ...outputs({ name: 'my-deps', path: 'deps' }),
  };
  const made = await step(t, () => template, { beside });
  made.write('src/lock', lock);
  made.write('src/sub/needs.txt', '');
  return made;
}

/** Gives a function that runs one step in the same bucket, and gives what that found at its start. */
async function builds(t) {
  const first = await pod(t, '');
  const build = async (lock, options, script = INSTALL) =>
    (await (await pod(t, lock, { beside: first, ...options })).runStep(script)).main.stdout.trim();
  return Object.assign(build, { first, keys: () => keysUnder(first.store, 'caches') });
}

describe.concurrent('a cache', () => {
  test('is a hit the second time, which sends nothing, and is stored as no output', async (t) => {
    const build = await builds(t);
    expect(await build('v1')).toBe('miss');
    const second = await pod(t, 'v1', { beside: build.first });
    const { wait, main, result } = await second.runStep(INSTALL);
    expect([wait.code, main.stdout, bytesSent(second), await second.keys()]).toEqual([
      0,
      'hit v1\n',
      0,
      [],
    ]);
    expect(result.outputs.artifacts).toEqual([{ name: 'my-deps', path: 'deps', optional: true }]);
  });

  test('starts from the newest entry for another lock file or image, and keeps as many as it is told', async (t) => {
    const build = await builds(t);
    const options = { 'my-deps.cache-keep': '2' };
    const found = [];
    for (const [lock, image] of [['v1'], ['v2'], ['v1'], ['v2', 'node:26'], ['v1']])
      found.push(await build(lock, { options, image }));
    expect(found).toEqual(['miss', 'partial v1', 'hit v1', 'partial v2', 'partial v2']);
    expect(await build.keys()).toHaveLength(2);
  });

  test("prefers any folder's exact entry, and writes only to the first", async (t) => {
    const build = await builds(t);
    const folders = 'caches/main/topic, caches/main';
    const found = [
      await build('v1'),
      await build('v2', { folders }),
      await build('v1', { folders }),
      await build('v2'),
    ];
    expect(found).toEqual(['miss', 'partial v1', 'hit v1', 'partial v1']);
  });

  test.for([`${INSTALL}; exit 1`, 'mkdir deps', 'true'])(
    'is not written by a step that runs: %s',
    async (script, t) => {
      const only = await pod(t, 'v1');
      expect((await only.runStep(script)).wait.code).toBe(0);
      expect(await keysUnder(only.store, 'caches')).toEqual([]);
    },
  );

  test('may be written by several steps at once', async (t) => {
    const build = await builds(t);
    await Promise.all([1, 2, 3, 4].map(() => build('v1')));
    expect([await build('v1'), (await build.keys()).length]).toEqual(['hit v1', 1]);
  });

  test('that is damaged is a miss, leaves no half tree, and is written anew', async (t) => {
    const build = await builds(t);
    await build('v1');
    const [key] = await build.keys();
    await put(build.first.store, key, (await build.first.bytes(key)).subarray(0, -20));
    expect(await build('v1', {}, `ls -A | grep deps; ${INSTALL}`)).toBe('miss');
    expect(await build('v1')).toBe('hit v1');
  });

  test.for(['refuses', 'is down', 'never answers'])(
    'whose store %s is a miss, and fails no step',
    async (fault, t) => {
      const only = await pod(t, 'v1');
      if (fault === 'is down') only.proxy.goDown();
      only.proxy.fault = () => (fault === 'refuses' ? { status: 403 } : new Promise(() => {}));
      const { wait, main } = await only.runStep(INSTALL);
      expect([wait.code, main.code, main.stdout]).toEqual([0, 0, 'miss\n']);
    },
  );

  test('fails the step before its command if a glob matches nothing', async (t) => {
    const only = await pod(t, 'v1', { options: { 'my-deps.cache-files': 'src/lock, src/*.json' } });
    const { main } = await only.runStep('touch ran');
    expect([main.code, only.has('ran')]).toEqual([64, false]);
    expect(only.message('main')).toContain('"src/*.json" matches no file');
  });

  test('works in argoexec run', async (t) => {
    const template = {
      name: 'build',
      ...annotated({ 'my-deps.cache': 'web', 'my-deps.cache-files': 'src/lock' }),
      container: { image: 'busybox', command: ['sh', '-c', `${INSTALL}`] },
      ...outputs({ name: 'my-deps', path: 'deps' }),
    };
    const workflow = { kind: 'Workflow', spec: { entrypoint: 'build', templates: [template] } };
    const folder = folderWith(t, { 'step.yaml': JSON.stringify(workflow), 'src/lock': 'v1' });
    const run = async () => (await startRun(t, folder, ['step.yaml']).finished).stderr;
    expect(await run()).toContain('miss\n');
    expect(await run()).toContain('hit v1\n');
    expect(readdirSync(`${folder}/artifacts`)).toEqual(['caches']);
  });
});
