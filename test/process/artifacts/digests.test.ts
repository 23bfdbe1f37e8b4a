import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { globSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { annotated } from '../../support/checkpoints.ts';
import { folderWith, startRun } from '../../support/local-run.ts';
import { inputs, NONE, storeSteps } from '../../support/store-step.ts';
import { valuesOf } from '../../support/task-result.ts';

const step = storeSteps();
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const MAKE = `mkdir -p d/a d/empty; cd d; echo 1 >a/b; echo 2 >a.b; echo 3 >'é f'; chmod +x a.b; ln -s a/b link
  seq 200000 >long; ln long hard`;
/** Of that folder. Users keep digests, so this value never changes. */
const DIGEST = '422897d839f09bc574eda4d7b1c06ca59a068c4b5b26b8019e93a0ce48e90d6d';
const FORMATS = { tgz: {}, zip: { archive: { zip: {} } }, none: NONE };

/** A template whose output `out` gives the parameters `digest` and `key`. */
const telling = (artifact, options) => ({
  ...annotated({ 'out.digest-to': '/digest', 'out.key-to': '/key', ...options }),
  outputs: {
    artifacts: [{ name: 'out', ...artifact }],
    parameters: ['digest', 'key'].map((name) => ({ name, valueFrom: { path: `/${name}` } })),
  },
});

async function loaded(t, artifact, options, objects, beside) {
  const template = () => ({
    ...annotated(options),
    ...inputs({ name: 'in', path: '/in', ...artifact }),
  });
  const pod = await step(t, template, { objects, beside, init: false });
  const { code } = await pod.init().ended;
  const at = pod.path('argo/inputs/artifacts/in');
  const files = () =>
    globSync('**', { cwd: at, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => `${entry.parentPath}/${entry.name}`)
      .sort()
      .map((path) => `${path.slice(at.length + 1)}:${readFileSync(path)}`);
  return {
    code,
    message: pod.message('init'),
    at,
    files,
    isThere: pod.has('argo/inputs/artifacts/in'),
  };
}

describe.concurrent('digest-to and key-to', () => {
  test("give a file's SHA-256, and the key that it got", async (t) => {
    const pod = await step(t, () => telling({ path: 'f' }));
    const { result } = await pod.runStep('echo hi >f');
    expect(valuesOf(result)).toEqual({ digest: sha256('hi\n'), key: 'step/out.tgz' });
  });

  test.for(Object.keys(FORMATS))(
    "give one digest of a folder as %s, the manual's",
    async (format, t) => {
      const pod = await step(t, () => telling({ path: 'd', ...FORMATS[format] }));
      const { result } = await pod.runStep(MAKE);
      const [, recipe] = /```bash\n(.*?)```/s.exec(readFileSync('docs/reuse.md', 'utf8'));
      const byRecipe = String(execFileSync('bash', ['-c', recipe], { cwd: pod.path('d') }));
      expect([valuesOf(result).digest, byRecipe.slice(0, 64)]).toEqual([DIGEST, DIGEST]);
    },
  );

  test('cover only what is selected', async (t) => {
    const pod = await step(t, () => telling({ path: 'd' }, { 'out.exclude': 'more' }));
    expect(valuesOf((await pod.runStep(`${MAKE}; touch more`)).result).digest).toBe(DIGEST);
  });

  test('are empty if nothing was stored, and have no value if the output is lost', async (t) => {
    const absent = await step(t, () => telling({ path: 'f', optional: true }));
    expect(valuesOf((await absent.runStep('true')).result)).toEqual({ digest: '', key: '' });
    const lost = await (await step(t, () => telling({ path: 'f' }))).runStep('true');
    expect([lost.wait.code, valuesOf(lost.result).digest]).toEqual([64, undefined]);
  });

  test('need a parameter that reads their path', async (t) => {
    const template = () => telling({ path: 'f' }, { 'out.key-to': '/kye' });
    await expect(step(t, template)).rejects.toThrow('valueFrom.path of no output parameter');
  });
});

describe.concurrent('sha256', () => {
  const pin = sha256('pinned\n');
  test.for([pin, pin.toUpperCase(), `sha256:${pin}`, `${pin}  tool\n`])(
    'takes %j',
    async (text, t) => {
      const { code, at } = await loaded(
        t,
        { s3: { key: 'k' } },
        { 'in.sha256': text },
        { k: 'pinned\n' },
      );
      expect([code, String(readFileSync(at))]).toEqual([0, 'pinned\n']);
    },
  );

  test('refuses other content, gives both digests, and leaves nothing', async (t) => {
    const input = await loaded(t, { s3: { key: 'k' } }, { 'in.sha256': pin }, { k: 'other' });
    expect([input.code, input.isThere]).toEqual([64, false]);
    expect(input.message).toContain(`pinned to the SHA-256 ${pin}, but has ${sha256('other')}`);
  });

  test.for(['', 'abc'])('is not switched off by %j', async (text, t) => {
    const input = await loaded(t, { s3: { key: 'k' } }, { 'in.sha256': text }, { k: 'x' });
    expect([input.code, input.message]).toEqual([2, expect.stringContaining('64 hex digits')]);
  });

  test.for(['tgz', 'zip'])(
    "pins a %s by its content's digest, or by its own",
    async (format, t) => {
      const made = await step(t, () => telling({ path: 'd', ...FORMATS[format] }));
      const { key } = valuesOf((await made.runStep(MAKE)).result);
      const load = (digest) =>
        loaded(
          t,
          { s3: { key }, ...FORMATS[format] },
          { 'in.sha256': digest, 'in.include': 'a' },
          {},
          made,
        );
      for (const digest of [DIGEST, sha256(await made.bytes(key))]) {
        expect((await load(digest)).files()).toEqual(['a/b:1\n']);
      }
      expect((await load(pin)).message).toContain(`and unpacked ${DIGEST}`);
    },
  );
});

describe.concurrent('keys', () => {
  const objects = { one: '1', 'two/x': '2', 'a,b': '3' };
  const gathered = (t, keys, more) =>
    loaded(t, { s3: { key: 'unused' }, ...more }, { 'in.keys': keys }, objects);

  test("loads each key under its index in the controller's list", async (t) => {
    const { files } = await gathered(t, '["a,b", "two", ["one", "a,b"]]');
    expect(files()).toEqual(['0:3', '1/x:2', '2:1', '3:3']);
  });

  test('unpacks each, and selects within each', async (t) => {
    const made = await step(t, () => telling({ path: 'd' }));
    const { key } = valuesOf((await made.runStep(MAKE)).result);
    const options = { 'in.keys': `${key}, ${key}`, 'in.include': 'a' };
    expect((await loaded(t, { optional: true }, options, {}, made)).files()).toEqual([
      '0/a/b:1\n',
      '1/a/b:1\n',
    ]);
  });

  test('gives an empty folder for an empty list', async (t) => {
    expect(readdirSync((await gathered(t, '[]')).at)).toEqual([]);
  });

  test.for(['', 'absent'])(
    'leaves the item %j out only if the input is optional',
    async (key, t) => {
      const keys = JSON.stringify([key, 'one']);
      expect((await gathered(t, keys, { optional: true })).files()).toEqual(['1:1']);
      const required = await gathered(t, keys);
      expect([required.isThere, required.message]).toEqual([
        false,
        expect.stringContaining('item 0'),
      ]);
    },
  );

  test('works under run, on the keys that an earlier run gave', async (t) => {
    const sh = (script) => ({ container: { command: ['sh', '-c', script] } });
    const folder = folderWith(t, {
      'make.json': { ...sh('echo 1 >f'), ...telling({ path: 'f' }) },
      'take.json': {
        ...sh('cat in/0 in/1'),
        ...annotated({ 'in.keys': '["out.tgz", "out.tgz"]' }),
        ...inputs({ name: 'in', path: 'in', s3: { key: 'unused' } }),
      },
    });
    expect(valuesOf((await startRun(t, folder, ['make.json']).finished).result).key).toBe(
      'out.tgz',
    );
    expect((await startRun(t, folder, ['take.json']).finished).result.outputs.result).toBe('1\n1');
  });
});
