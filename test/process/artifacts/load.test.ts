import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { pack } from '../../support/archives.ts';
import { eventually, run, scratchFolder, start } from '../../support/process.ts';
import { artifactNames, inputs, NONE, outputs, storeSteps } from '../../support/store-step.ts';
import { MIB, noise, sumOf } from '../../support/stores/context.ts';
import { isComplete } from '../../support/task-result.ts';
import { describeTree, randomTree } from '../../support/trees.ts';
import { webServer } from '../../support/web-server.ts';

const step = storeSteps();
const LOADED = 'argo/inputs/artifacts';
const at = (key, more) => ({ s3: { key }, ...more });
const listed = (path) => fs.readdirSync(path, { recursive: true }).sort();

async function sampleTgz(t) {
  const root = join(scratchFolder(t), 'root');
  randomTree(root, 31);
  return { root, tgz: fs.readFileSync(await pack(t, root, 'tar')) };
}

describe.concurrent('init', () => {
  test('loads archives, files, folders and raw text', async (t) => {
    const { root, tgz } = await sampleTgz(t);
    const objects = {
      tgz,
      large: noise(20 * MIB),
      empty: '',
      'dir/': '',
      'dir/a b': 'x',
      'dir/hollow/': '',
      'dir/h_$folder$': '',
      'dir2/no': 'x',
    };
    const each = ['tgz', 'large', 'empty', 'dir'].map((name) => ({
      name,
      path: `/${name}`,
      ...at(name),
    }));
    const more = [
      { name: 'kept', path: '/kept', ...at('tgz', NONE) },
      { name: 'raw', path: '/raw', mode: 0o500, raw: { data: 'text' } },
      { name: 'absent', path: '/absent', optional: true, ...at('absent') },
      { name: 'unset', path: '/unset', optional: true },
    ];
    const pod = await step(t, () => inputs(...each, ...more), { objects });
    const bytesOf = (name) => fs.readFileSync(pod.path(LOADED, name));
    expect(fs.readdirSync(pod.path(LOADED))).toEqual([
      'dir',
      'empty',
      'kept',
      'large',
      'raw',
      'tgz',
    ]);
    expect(describeTree(pod.path(LOADED, 'tgz'))).toEqual(describeTree(root));
    expect(['large', 'kept', 'empty', 'raw'].map(bytesOf).map(sumOf)).toEqual(
      [objects.large, tgz, '', 'text'].map(sumOf),
    );
    expect(listed(pod.path(LOADED, 'dir'))).toEqual(['a b', 'h', 'hollow']);
    expect(
      ['large', 'raw'].map((name) => fs.statSync(pod.path(LOADED, name)).mode & 0o777),
    ).toEqual([0o666, 0o500]);
  });

  test("lands on a mount point and on other inputs, in the template's order, with no litter", async (t) => {
    const pod = await step(
      t,
      (volume) =>
        inputs(
          { name: 'under', path: `${volume}/sub/f`, raw: { data: 'first' } },
          { name: 'whole', path: `${volume}/`, ...at('dir') },
          { name: 'over', path: `${volume}/g`, raw: { data: 'third' } },
        ),
      { objects: { 'dir/sub/f': 'second', 'dir/g': 'second' } },
    );
    expect(listed(pod.path('volume'))).toEqual(['g', 'sub', 'sub/f']);
    expect([pod.read('volume/sub/f'), pod.read('volume/g')]).toEqual(['second', 'third']);
  });

  test('opens private files to a step that the template gives another user', async (t) => {
    const root = join(scratchFolder(t), 'root');
    fs.mkdirSync(root, { mode: 0o700 });
    fs.writeFileSync(join(root, 'f'), '', { mode: 0o600 });
    const objects = { tgz: fs.readFileSync(await pack(t, root, 'tar')) };
    const modesFor = async (runAsUser) => {
      const container = { securityContext: { runAsUser } };
      const pod = await step(
        t,
        () => ({ container, ...inputs({ name: 'a', path: '/a', ...at('tgz') }) }),
        { objects },
      );
      return ['a', 'a/f'].map((name) =>
        (fs.statSync(pod.path(LOADED, name)).mode & 0o777).toString(8),
      );
    };
    const modes = await Promise.all([4321, undefined, process.getuid()].map(modesFor));
    expect(modes).toEqual([
      ['755', '644'],
      ['755', '600'],
      ['755', '600'],
    ]);
  });

  test('asks once for a URL of any size', async (t) => {
    const body = noise(5 * MIB);
    const web = await webServer(t, (_request, response) => response.end(body));
    const pod = await step(t, () =>
      inputs({ name: 'a', path: '/a', http: { url: `${web.url}/a` } }),
    );
    expect(sumOf(fs.readFileSync(pod.path(LOADED, 'a')))).toBe(sumOf(body));
    expect(web.requests.filter(({ method }) => method === 'GET')).toHaveLength(1);
  });

  const failures = {
    'a missing object': [at('absent'), /^artifact a failed to load: s3:\S+absent: not found/],
    'no location': [{}, /^required artifact 'a' not supplied$/],
    'a path that climbs': [
      { path: '/tmp/../etc', ...at('cut.tgz') },
      /Directory traversal is not permitted/,
    ],
    'an archive that is cut short': [at('cut.tgz'), /corrupt or cut short/],
  };
  test.for(Object.keys(failures))('fails on %s, and leaves nothing', async (name, t) => {
    const objects = { 'cut.tgz': (await sampleTgz(t)).tgz.subarray(0, -100) };
    const [artifact, message] = failures[name];
    const pod = await step(t, (volume) => inputs({ name: 'a', path: `${volume}/a`, ...artifact }), {
      objects,
      init: false,
    });
    expect(await pod.init().exited).toBe(64);
    expect(pod.message('init')).toMatch(message);
    expect(listed(pod.path('volume'))).toEqual([]);
  });

  test('writes through no link that an earlier step left on the volume', async (t) => {
    const pod = await step(
      t,
      (volume) => inputs({ name: 'a', path: `${volume}/link/a`, raw: { data: 'x' } }),
      { init: false },
    );
    const outside = scratchFolder(t);
    fs.symlinkSync(outside, pod.path('volume/link'));
    expect(await pod.init().exited).toBe(64);
    expect([pod.message('init'), listed(outside)]).toEqual([
      expect.stringContaining('not on a volume'),
      [],
    ]);
  });

  test('shows how a long download is going, and ends it on TERM with no litter', async (t) => {
    const objects = { large: noise(MIB) };
    const pod = await step(
      t,
      (volume) => inputs({ name: 'a', path: `${volume}/a`, ...at('large') }),
      { objects, init: false },
    );
    pod.proxy.fault = ({ method }) => (method === 'GET' ? { stallAfter: MIB / 2 } : undefined);
    const init = pod.init();
    await init.printed('loading an artifact');
    expect(init.output()).toMatch(/artifact=a bytes=512.0KiB rate=\S+ of=1.0MiB left=\d+s/);
    init.kill('SIGTERM');
    expect([await init.exited, listed(pod.path('volume'))]).toEqual([64, []]);
    expect(pod.message('init')).toContain('told to end');
  });
});

describe.concurrent('supervisor', () => {
  async function initless(t, templateFor, options) {
    const pod = await step(t, templateFor, { ...options, init: false });
    const start = (words, env) => pod.executor(words, { name: 'main', env });
    const supervisor = pod.executor(['supervisor'], {
      env: { ARGO_TEMPLATE: JSON.stringify(pod.template), ARGO_INITLESS_POD: 'true' },
    });
    return {
      pod,
      supervisor,
      sh: (script) =>
        start(['emissary', '--', 'sh', '-c', script], { ARGO_WAIT_FOR_READY: 'true' }),
    };
  }

  test('loads the inputs before the command runs, and saves its outputs', async (t) => {
    const { pod, supervisor, sh } = await initless(
      t,
      (volume) => ({
        ...inputs({ name: 'a', path: join(volume, '../work/a'), ...at('a') }),
        ...outputs({ name: 'out', path: 'work' }),
      }),
      { objects: { a: 'input' } },
    );
    expect([await sh('cp work/a work/b').exited, await supervisor.exited]).toEqual([0, 0]);
    expect(await pod.untar('step/out.tgz')).toEqual({ 'work/a': 'input', 'work/b': 'input' });
    expect(isComplete(pod.api.stored)).toBe(true);
  });

  test('fails main with the reason if an input is missing, and completes the result', async (t) => {
    const { pod, supervisor, sh } = await initless(t, (volume) => ({
      ...inputs({ name: 'a', path: '/a', ...at('absent') }),
      ...outputs({ name: 'out', path: volume }),
    }));
    expect([await sh('touch ran').exited, await supervisor.exited]).toEqual([65, 64]);
    expect(pod.message('main')).toMatch(
      /^supervisor reported pre-main failure: artifact a failed to load/,
    );
    expect(pod.message('supervisor')).toMatch(/^artifact a failed to load[^;]*not found/);
    expect([pod.has('ran'), artifactNames(pod.api.stored), isComplete(pod.api.stored)]).toEqual([
      false,
      [],
      true,
    ]);
  });

  test('ends a download on TERM, and completes the result', async (t) => {
    const pod = await step(t, () => inputs({ name: 'a', path: '/a', ...at('a') }), {
      objects: { a: 'input' },
      init: false,
    });
    pod.proxy.fault = () => new Promise(() => {});
    const supervisor = pod.executor(['supervisor'], {
      env: { ARGO_TEMPLATE: JSON.stringify(pod.template) },
    });
    await eventually('a request', () => pod.proxy.seen.length > 0);
    supervisor.kill('SIGTERM');
    expect([await supervisor.exited, isComplete(pod.api.stored)]).toEqual([0, true]);
    expect(pod.read('var/run/argo/status')).toMatch(/^FAILED\nthe step ended/);
  });

  test('tells main of a template that it cannot read', async (t) => {
    const { pod, supervisor, sh } = await initless(t, () => ({ sidecars: 5 }));
    expect([await sh('true').exited, await supervisor.exited]).toEqual([65, 2]);
    expect(pod.message('main')).toContain('sidecars must be a list');
  });
});

describe.concurrent('argoexec run', () => {
  const runIn = (t, cwd, template, ...flags) =>
    run(t, [inject('install').alone, 'run', '-', ...flags], {
      cwd,
      input: JSON.stringify(template),
    });
  const shell = (script) => ({ container: { command: ['sh', '-c', script] } });

  test('takes inputs from this machine, keeps outputs in a folder, and removes the inputs', async (t) => {
    const cwd = scratchFolder(t);
    fs.writeFileSync(join(cwd, 'given'), 'one ');
    const template = {
      ...shell('cat in/a in/b >out'),
      ...inputs({ name: 'a', path: 'in/a' }, { name: 'b', path: 'in/b', raw: { data: 'two' } }),
      ...outputs({ name: 'out', path: 'out', ...NONE }),
    };
    for (const round of [1, 2]) {
      const { code, stdout } = await runIn(t, cwd, template, '--artifact', 'a=given');
      expect([round, code, artifactNames(JSON.parse(stdout))]).toEqual([round, 0, ['out']]);
    }
    expect(listed(cwd)).toEqual(['artifacts', 'artifacts/2-out', 'artifacts/out', 'given', 'out']);
    expect(fs.readFileSync(join(cwd, 'artifacts/out'), 'utf8')).toBe('one two');
  });

  test('replaces no file of this machine with an input', async (t) => {
    const cwd = scratchFolder(t);
    fs.writeFileSync(join(cwd, 'mine'), 'kept');
    const { code, stderr } = await runIn(t, cwd, {
      ...shell('true'),
      ...inputs({ name: 'a', path: 'mine', raw: { data: 'x' } }),
    });
    expect([code, fs.readFileSync(join(cwd, 'mine'), 'utf8')]).toEqual([64, 'kept']);
    expect(stderr).toContain('would replace');
  });

  test('uses a store with secrets from a folder, and draws a bar on a terminal', async (t) => {
    const pod = await step(t, () => ({}), { objects: { a: 'input' } });
    const template = {
      ...shell('cp in out'),
      archiveLocation: pod.template.archiveLocation,
      ...inputs({ name: 'a', path: 'in', ...at('a') }),
      ...outputs({ name: 'out', path: 'out' }),
    };
    pod.write('step.json', JSON.stringify(template));
    const held = Promise.withResolvers();
    pod.proxy.fault = () => held.promise;
    const command = `${inject('install').alone} run step.json --secrets-dir argo/secret`;
    const running = start(t, ['script', '-qec', command, '/dev/null'], { cwd: pod.root });
    await running.printed('a [------');
    held.resolve();
    expect([await running.exited, await pod.untar('step/out.tgz')]).toEqual([0, { out: 'input' }]);
  });
});
