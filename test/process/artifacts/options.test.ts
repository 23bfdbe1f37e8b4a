import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { annotated } from '../../support/checkpoints.ts';
import { FOREVER } from '../../support/scripts.ts';
import { artifactNames, inputs, NONE, outputs, storeSteps } from '../../support/store-step.ts';

const step = storeSteps();
const MAKE =
  'mkdir -p a/cache b/empty; for f in 1.pt 1.log a/2.pt a/2.log a/cache/3.pt; do printf x >$f; done';
const filesIn = (folder) => readdirSync(folder, { recursive: true }).sort();

describe.concurrent('include and exclude', () => {
  const globs = (name) => ({
    [`${name}.include`]: '**/*.pt, 1.log',
    [`${name}.exclude`]: 'a/cache',
  });

  test.for(['out', 'volume/out'])('choose what is saved of %s', async (path, t) => {
    const pod = await step(t, (volume) => ({
      ...annotated(globs('out')),
      ...outputs({ name: 'out', path: join(volume, '..', path) }),
    }));
    expect((await pod.runStep(`mkdir ${path}; cd ${path}; ${MAKE}`)).wait.code).toBe(0);
    expect(Object.keys(await pod.untar('step/out.tgz'))).toEqual([
      'out/1.log',
      'out/1.pt',
      'out/a/2.pt',
    ]);
  });

  describe.for(['out', 'volume/out'])('of %s', (path) => {
    async function save(t, options, more) {
      const template = (volume) => ({
        ...annotated(options),
        ...outputs({ name: 'out', path: join(volume, '..', path), ...more }),
      });
      const pod = await step(t, template, { objects: { 'step/out.tgz': 'good' } });
      return { pod, ...(await pod.runStep(`mkdir ${path}; cd ${path}; ${MAKE}`)) };
    }

    test.for([{ 'out.include': '*.cvs' }, { 'out.exclude': '*' }])(
      '%j leaves the good object, and is quoted',
      async (options, t) => {
        const { pod } = await save(t, options);
        expect(pod.message('wait')).toContain(`clude ${Object.values(options)[0]}"`);
        expect(await pod.text('step/out.tgz')).toBe('good');
      },
    );

    test('make an optional output absent if they select nothing', async (t) => {
      const { wait, result } = await save(t, { 'out.include': '*.cvs' }, { optional: true });
      expect([wait.code, artifactNames(result)]).toEqual([0, []]);
    });

    test("may have the folder's own name in front, and warn of a glob that is idle", async (t) => {
      const { pod, wait } = await save(t, { 'out.exclude': 'out/*.{log,pem}, out/a' });
      expect(Object.keys(await pod.untar('step/out.tgz'))).toEqual(['out/1.pt']);
      expect(wait.stderr.match(/matches nothing.*/g)).toEqual([expect.stringContaining('*.pem')]);
    });
  });

  test('choose what is loaded of an archive, and what is fetched of a folder', async (t) => {
    const made = await step(t, () =>
      outputs({ name: 'packed', path: 'd' }, { name: 'loose', path: 'd', ...NONE }),
    );
    await made.runStep(`mkdir d; cd d; ${MAKE}`);
    const input = (name, key) => ({ name, path: `/${name}`, s3: { key } });
    const pod = await step(
      t,
      () => ({
        ...annotated({ ...globs('packed'), ...globs('loose') }),
        ...inputs(input('packed', 'step/packed.tgz'), input('loose', 'step/d')),
      }),
      { beside: made },
    );
    for (const name of ['packed', 'loose']) {
      expect(filesIn(pod.path('argo/inputs/artifacts', name))).toEqual([
        '1.log',
        '1.pt',
        'a',
        'a/2.pt',
      ]);
    }
    expect(pod.proxy.seen.map(({ url }) => url).join()).not.toMatch(/2\.log|3\.pt/);
  });
});

describe.concurrent('when', () => {
  const make = (t, more) =>
    step(
      t,
      (volume) => ({
        ...annotated({
          'good.when': 'success',
          'near.when': 'success',
          'bad.when': 'failure',
          ...more,
        }),
        ...outputs(
          { name: 'good', path: 'good', ...NONE },
          { name: 'near', path: join(volume, 'near'), ...NONE },
          { name: 'bad', path: 'bad', ...NONE },
          { name: 'any', path: join(volume, 'any'), ...NONE },
        ),
      }),
      { objects: { 'step/good': 'old', 'step/near': 'old' } },
    );
  const located = (result) =>
    result.outputs.artifacts.filter(({ s3 }) => s3).map(({ name }) => name);
  const WRITE = 'printf new | tee good volume/near bad volume/any';
  const stored = (pod) =>
    Promise.all(['good', 'near', 'bad'].map((name) => pod.text(`step/${name}`)));

  test.for([
    [0, ['good', 'near', 'any'], ['new', 'new', '']],
    [1, ['bad', 'any'], ['old', 'old', 'new']],
  ])('follows the exit code %i', async ([code, names, texts], t) => {
    const pod = await make(t);
    const { wait, result } = await pod.runStep(`${WRITE}; exit ${code}`);
    expect([wait.code, located(result), await stored(pod)]).toEqual([0, names, texts]);
    // The controller waits for every required artifact to be listed.
    expect(artifactNames(result)).toEqual(['good', 'near', 'bad', 'any']);
  });

  test('takes a stop for a failure, and makes no early save over the old object', async (t) => {
    const pod = await make(t);
    const script = `trap 'until [ -e go ]; do sleep 0.1; done; exit 0' TERM; ${WRITE}; ${FOREVER}`;
    const [wait, main] = [pod.wait(), pod.sh(script)];
    await pod.made('up');
    await pod.reported();
    for (const each of [wait, main]) each.kill('SIGTERM');
    await pod.reported((result) => artifactNames(result).length >= 2);
    pod.write('go', '');
    expect([await main.exited, await wait.exited]).toEqual([143, 0]);
    expect([located(pod.api.stored), await stored(pod)]).toEqual([
      ['bad', 'any'],
      ['old', 'old', 'new'],
    ]);
  });

  test('takes it for a success if the command finishes on a stop', async (t) => {
    const pod = await make(t, { 'finishes-on-stop': 'true' });
    const [wait, main] = [pod.wait(), pod.sh(`trap 'exit 0' TERM; ${WRITE}; ${FOREVER}`)];
    await Promise.all([pod.made('up'), pod.reported()]);
    for (const each of [wait, main]) each.kill('SIGTERM');
    expect([await main.exited, await wait.exited]).toEqual([0, 0]);
    expect(await stored(pod)).toEqual(['new', 'new', '']);
  });
});

describe.concurrent('empty folders', () => {
  test('are kept as markers on request, and load again', async (t) => {
    const made = await step(t, () => ({
      ...annotated({ 'd.empty-folders': 'true', 'e.empty-folders': 'true' }),
      ...outputs({ name: 'd', path: 'd', ...NONE }, { name: 'e', path: 'e', ...NONE }),
    }));
    await made.runStep('mkdir -p d/a d/ab d/b/c d/z e; touch d/ab/file');
    expect(await made.keys()).toEqual(
      ['d/a/', 'd/ab/file', 'd/b/c/', 'd/z/', 'e/'].map((key) => `step/${key}`),
    );
    const input = (name) => ({ name, path: `/${name}`, s3: { key: `step/${name}` } });
    const pod = await step(t, () => inputs(input('d'), input('e')), { beside: made });
    expect(filesIn(pod.path('argo/inputs/artifacts/d'))).toEqual(filesIn(made.path('d')));
    expect(existsSync(pod.path('argo/inputs/artifacts/e'))).toBe(true);
  });

  test('are otherwise reported without a location, unless the key holds other objects', async (t) => {
    const pod = await step(
      t,
      () =>
        outputs(
          { name: 'none', path: 'd', ...NONE },
          { name: 'shared', path: 'd', s3: { key: 'all' }, ...NONE },
        ),
      { objects: { 'all/earlier': 'x' } },
    );
    const { wait, result } = await pod.runStep('mkdir -p d/empty; ln -s x d/link');
    expect(wait.code).toBe(0);
    expect(result.outputs.artifacts.map(({ name, s3 }) => [name, s3])).toEqual([
      ['none', undefined],
      ['shared', { key: 'all' }],
    ]);
    expect(wait.stderr).toMatch(/stored nothing.* artifact=none/);
  });
});

describe.concurrent('annotations', () => {
  test.for([
    ['through the pipe', 'f', {}],
    ['from a volume', 'volume/f', {}],
    ['from a copy', 'f', { container: { livenessProbe: {} } }],
  ])(
    'that the store refuses are left out, and the output is stored %s',
    async ([, path, more], t) => {
      const pod = await step(t, (volume) => ({
        ...annotated({ 'f.storage-class': 'STANDARD_IA', 'f.tags': 'team=vision' }),
        ...outputs({ name: 'f', path: join(volume, '..', path), ...NONE }),
        ...more,
      }));
      const { wait } = await pod.runStep(`echo model >${path}`);
      expect([wait.code, await pod.text('step/f')]).toEqual([0, 'model\n']);
      expect(pod.message('wait')).toContain('"f" is stored without the storage class STANDARD_IA');
      const put = pod.proxy.seen.findLast(({ method }) => method === 'PUT');
      expect(put.headers['x-amz-tagging']).toBe('team=vision');
    },
  );

  test('set the class, tags and type of each object', async (t) => {
    const options = (name) => ({
      [`${name}.storage-class`]: 'REDUCED_REDUNDANCY',
      [`${name}.tags`]: 'team=vision, run=a b',
      [`${name}.content-type`]: 'text/html; charset=utf-8',
    });
    const pod = await step(t, () => ({
      ...annotated({ ...options('file'), ...options('folder') }),
      ...outputs({ name: 'file', path: 'd/f', ...NONE }, { name: 'folder', path: 'd', ...NONE }),
    }));
    expect((await pod.runStep('mkdir d; echo x >d/f')).wait.code).toBe(0);
    const sent = pod.proxy.seen
      .filter(({ method }) => method === 'PUT')
      .map(({ headers }) => [
        headers['x-amz-storage-class'],
        Object.fromEntries(new URLSearchParams(headers['x-amz-tagging'])),
        headers['content-type'],
      ]);
    const wanted = [
      'REDUCED_REDUNDANCY',
      { team: 'vision', run: 'a b' },
      'text/html; charset=utf-8',
    ];
    expect(sent).toEqual([wanted, wanted]);
  });

  test('that are known and have no effect are each named in a warning', async (t) => {
    const keys = ['sync-logs', 'out.checkpoint-key'];
    const pod = await step(t, () => ({
      ...annotated({ ...Object.fromEntries(keys.map((key) => [key, '1s'])), 'out.when': 'always' }),
      ...outputs({ name: 'out', path: 'f' }),
    }));
    const { wait } = await pod.runStep('touch f');
    expect(wait.code).toBe(0);
    expect(
      [...wait.stderr.matchAll(/has no effect.* annotation=argoexec-ts\/(\S+)/g)].map(
        ([, key]) => key,
      ),
    ).toEqual(keys);
  });

  test('that are misspelt fail init, which suggests the nearest', async (t) => {
    const templateFor = () => ({
      ...annotated({ 'out.exlude': '*.pem' }),
      ...outputs({ name: 'out', path: 'f' }),
    });
    const pod = await step(t, templateFor, { init: false });
    expect([await pod.init().exited, pod.message('init')]).toEqual([
      2,
      'annotation "argoexec-ts/out.exlude" is unknown; did you mean argoexec-ts/out.exclude?',
    ]);
  });

  test('with a bad value fail init', async (t) => {
    const templateFor = () => ({
      ...annotated({ 'out.checkpoint': '5' }),
      ...outputs({ name: 'out', path: 'f' }),
    });
    const pod = await step(t, templateFor, { init: false });
    expect((await pod.init().ended).code).not.toBe(0);
    expect(pod.message('init')).toContain(
      'annotation argoexec-ts/out.checkpoint: "5" is not a duration',
    );
  });
});
