import * as fs from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { atPlugin } from '../../../src/artifacts/plugin/plugin.ts';
import { podPaths } from '../../../src/pod/paths.ts';
import { load, pack } from '../../support/archives.ts';
import { scratchFolder, start } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { FOREVER } from '../../support/scripts.ts';
import { artifactNames, inputs, NONE, outputs } from '../../support/store-step.ts';
import { locationOf } from '../../support/stores/context.ts';
import { describeTree, randomTree } from '../../support/trees.ts';

const SERVER = [process.execPath, resolve('test/support/plugin-server.cjs')];
const SIDECAR = 'artifact-plugin-files';
const at = (key, more) => ({ plugin: { key }, ...more });

async function pluginPod(t, template, archiveLogs) {
  const kept = scratchFolder(t);
  const archiveLocation = {
    archiveLogs,
    plugin: { name: 'files', configuration: kept, key: 'step' },
  };
  const env = { ARGO_ARTIFACT_PLUGIN_NAMES: SIDECAR };
  const pod = await scratchPod(t, { archiveLocation, ...template }, { env });
  const socket = pod.path('tmp/artifact-plugins/files/socket');
  // The copy that `init` made is all that a plugin's image has of ours.
  const wrap = (name, words, server) =>
    start(t, [pod.shim, ...words, '--root', pod.root, '--', ...server, socket], {
      env: { ARGO_CONTAINER_NAME: name },
    });
  return Object.assign(pod, {
    kept,
    archiveLocation,
    pluginInit: (server = SERVER) =>
      wrap('plugin-init', ['artifact-plugin-init', '--plugin-name', 'files'], server),
    sidecar(server = SERVER) {
      fs.mkdirSync(join(socket, '..'), { recursive: true });
      return wrap(SIDECAR, ['artifact-plugin-sidecar'], server);
    },
  });
}

describe.concurrent('artifact-plugin-init', () => {
  test("loads and unpacks its plugin's inputs, which init leaves to it", async (t) => {
    const pod = await pluginPod(
      t,
      inputs(
        { name: 'tree', path: '/tree', ...at('tree.tgz') },
        { name: 'file', path: '/file', mode: 0o640, ...at('dir/f') },
        { name: 'dir', path: '/dir', ...at('dir') },
        { name: 'raw', path: '/raw', raw: { data: 'x' } },
      ),
    );
    const loaded = (...parts) => pod.path('argo/inputs/artifacts', ...parts);
    expect(fs.readdirSync(loaded())).toEqual(['raw']);
    randomTree(pod.path('tree'), 41);
    fs.copyFileSync(await pack(t, pod.path('tree'), 'tar'), join(pod.kept, 'tree.tgz'));
    fs.mkdirSync(join(pod.kept, 'dir'));
    fs.writeFileSync(join(pod.kept, 'dir/f'), 'text');
    const { code, stdout } = await pod.pluginInit().ended;
    expect([code, fs.readdirSync(loaded())]).toEqual([0, ['dir', 'file', 'raw', 'tree']]);
    expect(describeTree(loaded('tree'))).toEqual(describeTree(pod.path('tree')));
    expect(['file', 'dir/f'].map((name) => fs.readFileSync(loaded(name), 'utf8'))).toEqual([
      'text',
      'text',
    ]);
    expect(stdout).toContain('{"name":"file","path":"/file","mode":416,"plugin":{"name":"files"');
  });

  test("fails at once with the plugin's error, or if its server ends", async (t) => {
    const pod = await pluginPod(t, inputs({ name: 'a', path: '/a', ...at('absent') }));
    expect(await pod.pluginInit(['sh', '-c', 'exit 3']).exited).toBe(64);
    expect(pod.message('plugin-init')).toContain('its server "sh" ended with exit code 3');
    expect(await pod.pluginInit().exited).toBe(64);
    expect(pod.message('plugin-init')).toBe(
      'artifact a failed to load: files:absent: plugin files load failed: ENOENT',
    );
  });
});

describe.concurrent('artifact-plugin-sidecar', () => {
  test('saves outputs and logs though it got TERM, and is stopped by wait', async (t) => {
    const declared = [
      { name: 'a', path: 'd' },
      { name: 'b', path: 'd', ...NONE },
      { name: 'c', path: 'd', ...at('denied') },
    ];
    const pod = await pluginPod(t, outputs(...declared), true);
    const [sidecar, wait] = [pod.sidecar(), pod.wait()];
    await Promise.all([sidecar.printed('listening'), pod.reported()]);
    sidecar.kill('SIGTERM');
    await pod.sh('mkdir d; echo 1 >d/f; echo line').ended;
    expect([await wait.exited, await sidecar.exited]).toEqual([64, 0]);
    expect(pod.message('wait')).toMatch(
      /^output artifact "c": .* plugin files save failed: accès refusé/,
    );
    expect(artifactNames(pod.api.stored)).toEqual(['a', 'b', 'main-logs']);
    expect(pod.api.stored.outputs.artifacts[0].plugin).toEqual({ key: 'step/a.tgz' });
    const files = [
      join(await load(t, join(pod.kept, 'step/a.tgz')), 'f'),
      join(pod.kept, 'step/d/f'),
      join(pod.kept, 'step/main.log'),
    ];
    expect(files.map((file) => fs.readFileSync(file, 'utf8'))).toEqual(['1\n', '1\n', 'line\n']);
    expect(fs.readdirSync(pod.path('tmp/argo/outputs'))).toEqual([]);
  });

  test('exits 0 if its server fails, and wait then fails at once', async (t) => {
    const pod = await pluginPod(t, {}, true);
    expect(await pod.sidecar(['false']).exited).toBe(0);
    expect((await pod.runStep('true')).wait.code).toBe(64);
    expect(pod.message('wait')).toContain(`its server has ended; see the log of ${SIDECAR}`);
  });

  test('obeys TERM once wait is dead', async (t) => {
    const pod = await pluginPod(t, {}, true);
    const wait = pod.wait();
    await pod.reported();
    const sidecar = pod.sidecar(['sh', '-c', `cd ${pod.root}; ${FOREVER}`]);
    await pod.made('up');
    wait.kill('SIGKILL');
    sidecar.kill('SIGTERM');
    expect(await sidecar.exited).toBe(0);
  });

  test('deletes', async (t) => {
    const pod = await pluginPod(t, {});
    pod.sidecar();
    for (const name of ['a', 'é']) fs.writeFileSync(join(pod.kept, name), '');
    const context = { paths: podPaths(pod.root, 'main'), signal: new AbortController().signal };
    const remote = (key) =>
      atPlugin(locationOf(at(key), pod.archiveLocation), { value: {}, at: '' }, context);
    await remote('a').remove();
    expect(fs.readdirSync(pod.kept)).toEqual(['é']);
    await expect(remote('a').remove()).rejects.toThrow('plugin files delete failed: ENOENT');
  });
});
