import { chmodSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { load } from '../../support/archives.ts';
import { needsRoot } from '../../support/process.ts';
import { waitWithCores } from '../../support/scratch-pod.ts';
import { artifactNames, NONE, outputs, storeSteps } from '../../support/store-step.ts';
import { MIB, noise } from '../../support/stores/context.ts';
import { isComplete } from '../../support/task-result.ts';
import { describeTree, randomTree } from '../../support/trees.ts';

const step = storeSteps();
const PROBED = { container: { readinessProbe: {} } };

describe.concurrent('output artifacts', () => {
  const routes = { 'a pipe': 'out', 'a file': 'out', 'a volume': 'volume/out' };
  test.for(Object.keys(routes))('a random tree comes through %s as it left', async (route, t) => {
    const pod = await step(t, (volume) => ({
      ...(route === 'a file' && PROBED),
      ...outputs({ name: 'tree', path: join(volume, '..', routes[route]) }),
    }));
    randomTree(pod.path(routes[route]), 21);
    expect((await pod.runStep('true')).wait.code).toBe(0);
    const loaded = await load(t, await pod.bytes('step/tree.tgz'));
    expect(describeTree(loaded)).toEqual(describeTree(pod.path(routes[route])));
    expect(pod.read('var/run/argo/handover/main').endsWith('c')).toBe(route !== 'a volume');
    expect(pod.has('var/run/argo/outputs/artifact-0.pipe')).toBe(route === 'a pipe');
  });

  test("are packed by the image's codecs", async (t) => {
    const pod = await step(t, () => outputs({ name: 'rows', path: 'rows' }));
    const rows = Array.from({ length: 50_000 }, (_, row) => `${row},${row ** 2}\n`).join('');
    pod.write('rows', rows);
    const wait = pod.wait();
    const read = (pid, file) => readFileSync(`/proc/${pid}/${file}`, 'utf8').trim();
    let loaded = false;
    pod.proxy.fault = () => {
      loaded ||= read(read(wait.pid, `task/${wait.pid}/children`), 'maps').includes('libdeflate');
    };
    await Promise.all([wait.ended, pod.sh('true').ended]);
    expect([loaded, await pod.untar('step/rows.tgz')]).toEqual([true, { rows }]);
  });

  const deflaters = {
    'the emissary, if only wait is short of CPU': [0.5, Infinity, {}, true],
    'wait, if both are short': [0.5, 0.5, {}, false],
    'wait, if it has a core': [1, Infinity, {}, false],
    'wait, at any other level': [
      0.5,
      Infinity,
      { archive: { tar: { compressionLevel: 9 } } },
      false,
    ],
  };
  test.for(Object.keys(deflaters))('are deflated by %s', async (who, t) => {
    const [ofWait, ofMain, settings, byEmissary] = deflaters[who];
    const pod = await step(t, () => outputs({ name: 'out', path: 'out', ...settings }));
    const rows = Array.from({ length: 200_000 }, (_, row) => `${row},${row ** 2}\n`).join('');
    const files = { 'out/a': 'small', 'out/b': rows, 'out/c': 'small', 'out/d': rows.slice(9) };
    for (const [name, text] of Object.entries(files)) pod.write(name, text);
    const wait = await waitWithCores(pod, ofWait, ofMain);
    const main = await pod.sh('true', { flags: ['--loglevel', 'debug'] }).ended;
    expect([(await wait.ended).code, main.stderr.includes('deflating')]).toEqual([0, byEmissary]);
    expect(await pod.untar('step/out.tgz')).toEqual(files);
  });

  test('are all stored, though there are more of them than descriptors', async (t) => {
    const names = Array.from({ length: 60 }, (_, index) => `out${index}`);
    const pod = await step(t, () => outputs(...names.map((name) => ({ name, path: name }))));
    for (const name of names) pod.write(name, name);
    const wait = pod.wait({ prefix: ['prlimit', '--nofile=64'] });
    expect((await pod.sh('true').ended).code).toBe(0);
    expect(await wait.ended).toMatchObject({ code: 0 });
    expect(artifactNames(pod.api.stored)).toEqual(names);
  });

  test('are stored and reported under the keys that Argo gives them', async (t) => {
    const declared = [
      { name: 'packed', path: 'd', globalName: 'g' },
      { name: 'zipped', path: 'd', archive: { zip: {} } },
      { name: 'folder', path: 'd/', ...NONE },
      { name: 'file', path: 'link', ...NONE },
      { name: 'keyed', path: 'd/a', s3: { key: 'step/my key+é' }, ...NONE },
    ];
    const pod = await step(t, () => outputs(...declared), { archiveLogs: true });
    const script =
      'mkdir -p d/sub d/empty; echo 1 >d/a; : >d/sub/b; mkfifo d/p; ln -s a d/l; ln -s d/a link';
    const { wait, result } = await pod.runStep(
      `${script}; echo out; sleep 0.2; echo err >&2; exit 3`,
    );
    expect(wait.code).toBe(0);
    const keys = ['packed.tgz', 'zipped.zip', 'd', 'link', 'my key+é', 'main.log'];
    expect(result.outputs.artifacts).toEqual(
      [...declared, { name: 'main-logs' }].map((each, index) => ({
        ...each,
        s3: { key: `step/${keys[index]}` },
      })),
    );
    expect(await pod.keys()).toEqual(
      [...keys.toSpliced(2, 1), 'd/a', 'd/sub/b'].map((key) => `step/${key}`).sort(),
    );
    expect(await pod.untar('step/packed.tgz')).toEqual({ 'd/a': '1\n', 'd/sub/b': '' });
    expect(await pod.text('step/link')).toBe('1\n');
    expect(await pod.text('step/main.log')).toMatch(/^(out\nerr|err\nout)\n$/);
    expect(wait.stderr).toContain('left symlinks out');
    expect(wait.stderr).toMatch(
      /msg="saved an artifact".* artifact=file location=s3:\S+step\/link bytes=2B/,
    );
  });

  test('a folder of files of all sizes is stored object by object', async (t) => {
    const pod = await step(t, () => outputs({ name: 'out', path: 'out', ...NONE }));
    randomTree(pod.path('out'), 22, { entries: 80, isPlain: true });
    expect((await pod.runStep('true')).wait.code).toBe(0);
    const template = {
      ...pod.template,
      inputs: { artifacts: [{ name: 'in', path: '/in', s3: { key: 'step/out' } }] },
    };
    expect((await pod.init({ env: { ARGO_TEMPLATE: JSON.stringify(template) } }).ended).code).toBe(
      0,
    );
    const described = ['argo/inputs/artifacts/in', 'out'].map((path) =>
      describeTree(pod.path(path), ['mode', 'time']),
    );
    expect(described[0]).toEqual(described[1]);
  });

  test('each that fails is named with its cause, and the others are saved', async (t) => {
    const pod = await step(t, (volume) =>
      outputs(
        { name: 'missing', path: '/nowhere/x' },
        { name: 'optional', path: `${volume}/x`, optional: true },
        { name: 'fifo', path: 'fifo' },
        { name: 'refused', path: 'big' },
        { name: 'level', path: 'big', archive: { tar: { compressionLevel: 12 } } },
        { name: 'good', path: 'big' },
      ),
    );
    pod.proxy.fault = ({ url }) => (url.includes('refused') ? { status: 403 } : undefined);
    const { wait, main, result } = await pod.runStep(
      'mkfifo fifo; head -c 20000000 /dev/urandom >big',
    );
    expect([wait.code, main.code, isComplete(result)]).toEqual([64, 0, true]);
    expect(artifactNames(result)).toEqual(['level', 'good']);
    const message = pod.message('wait');
    expect(message).toContain('"missing": open /nowhere/x: no such file or directory');
    expect(message).toContain('"fifo": read fifo: is neither a regular file nor a folder');
    expect(message).toMatch(/"refused": failed to save to s3:\S+refused.tgz: .*403/);
    expect(message).not.toContain('optional');
  });

  test('an unreadable folder or file is an error, and no object is left', async (t) => {
    needsRoot(t);
    const pod = await step(t, () => outputs({ name: 'a', path: 'a' }, { name: 'b', path: 'b' }));
    for (const name of ['a/closed/f', 'b/z-closed']) pod.write(name, 'x');
    pod.write('b/large', noise(12 * MIB));
    for (const name of ['a/closed', 'b/z-closed']) chmodSync(pod.path(name), 0o700);
    await pod.runStep('true', { uid: 1234 });
    expect(pod.message('wait')).toContain('read a: "closed": permission denied');
    expect(pod.message('wait')).toContain('read b: "z-closed": permission denied');
    expect(await pod.keys()).toEqual([]);
  });

  test('a folder that is not packed fails on an unreadable one, but for a lost+found', async (t) => {
    needsRoot(t);
    const pod = await step(t, () =>
      outputs({ name: 'a', path: 'a', ...NONE }, { name: 'b', path: 'b', ...NONE }),
    );
    for (const name of ['a/closed/f', 'b/lost+found/f', 'b/f']) pod.write(name, 'x');
    for (const name of ['a/closed', 'b/lost+found']) chmodSync(pod.path(name), 0o700);
    await pod.runStep('true', { uid: 1234 });
    expect(pod.message('wait')).toMatch(
      /^output artifact "a": read a: "closed": permission denied/,
    );
    expect(await pod.keys()).toEqual(['step/b/f']);
  });

  test("a link on a volume is followed in the step's container, never in that of wait", async (t) => {
    const pod = await step(t, (volume) =>
      outputs(
        { name: 'ours', path: `${volume}/ours`, ...NONE },
        { name: 'its', path: `${volume}/its`, ...NONE },
      ),
    );
    // From the volume's place in wait, this leads to the pod's root.
    const climb = '../'.repeat(pod.root.split('/').length + 1);
    const wait = pod.wait();
    await pod.sh('echo own >own; ln -s "$PWD/own" volume/its').ended;
    await wait.ended;
    expect(await pod.text('step/its')).toBe('own\n');
    symlinkSync(`${climb}argo/secret/store/password`, pod.path('volume/ours'));
    expect(pod.read('volume/ours')).toBe('store-password');
    await pod.wait().ended;
    expect(pod.message('wait')).toMatch(
      /"ours": open .*a link leads to \/argo\/secret\/store\/password/,
    );
    expect(await pod.keys()).toEqual(['step/its']);
  });

  test('each is reported once it is stored, and parameters before any', async (t) => {
    const pod = await step(t, () => ({
      outputs: {
        parameters: [{ name: 'p', valueFrom: { path: 'f' } }],
        artifacts: [
          { name: 'slow', path: 'f' },
          { name: 'quick', path: 'f' },
        ],
      },
    }));
    const held = Promise.withResolvers();
    pod.proxy.fault = ({ url }) => (url.includes('slow') ? held.promise : undefined);
    const running = pod.runStep('echo 1 >f');
    const early = await pod.reported((result) => artifactNames(result).length > 0 && result);
    expect([artifactNames(early), early.outputs.parameters[0].value, isComplete(early)]).toEqual([
      ['quick'],
      '1',
      false,
    ]);
    held.resolve();
    expect(artifactNames((await running).result)).toEqual(['slow', 'quick']);
  });
});

describe.concurrent('archived logs', () => {
  test('each member of a containerSet has one, unless it never ran its command', async (t) => {
    const containers = [{ name: 'a' }, { name: 'main', dependencies: ['a'] }];
    const pod = await step(t, () => ({ containerSet: { containers } }), { archiveLogs: true });
    pod.sh('echo from a; exit 1', { name: 'a' });
    const { wait, result } = await pod.runStep('echo never');
    expect([wait.code, artifactNames(result)]).toEqual([0, ['a-logs']]);
    expect(await pod.text('step/a.log')).toBe('from a\n');
  });

  test.for([false, true])(
    "sidecars' and the executor's are there if asked for: %s",
    async (isAsked, t) => {
      const annotations = { 'argoexec-ts/archive-sidecar-logs': String(isAsked) };
      const env = { ARGOEXEC_ARCHIVE_EXECUTOR_LOGS: String(isAsked) };
      const template = {
        metadata: { annotations },
        sidecars: [{ name: 'side' }],
        inputs: { artifacts: [{ name: 'in', path: '/in', raw: { data: 'x' } }] },
      };
      const pod = await step(t, () => template, { archiveLogs: true, env });
      pod.sh('trap "echo bye; exit" TERM; touch up; while :; do sleep 0.1; done', { name: 'side' });
      await pod.made('up');
      const { result } = await pod.runStep('true');
      expect(artifactNames(result)).toEqual(
        isAsked ? ['main-logs', 'side-logs', 'init-logs', 'wait-logs'] : ['main-logs'],
      );
      if (!isAsked) return;
      expect(await pod.text('step/side.log')).toContain('bye\n');
      expect(await pod.text('step/init.log')).toContain('loaded an artifact');
      expect(await pod.text('step/wait.log')).toContain('saved an artifact');
    },
  );

  test.for([
    ['false', 64],
    ['true', 0],
  ])('with ARGOEXEC_IGNORE_LOG_ERRORS=%s a refusal gives exit %i', async ([value, code], t) => {
    const pod = await step(t, () => ({}), {
      archiveLogs: true,
      env: { ARGOEXEC_IGNORE_LOG_ERRORS: value },
    });
    pod.proxy.fault = () => ({ status: 403 });
    const { wait, result } = await pod.runStep('echo hello');
    expect([wait.code, artifactNames(result), isComplete(result)]).toEqual([code, [], true]);
    expect(wait.stderr).toMatch(/main-logs.*failed to save to/);
  });
});
