import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parameterOutputs, valuesOf } from '../support/task-result.ts';
import { windowsPod } from './support/pod.ts';

const IN_CLUSTER = { KUBERNETES_SERVICE_HOST: '127.0.0.1' };
const copySize = (pod) => statSync(pod.path('var/run/argo/argoexec')).size;

describe.concurrent('init', () => {
  test('copies a small program, and makes no file that another user would have to write', async (t) => {
    const pod = await windowsPod(t, { outputs: { artifacts: [{ name: 'a', path: 'a' }] } });
    expect(copySize(pod)).toBeLessThan(5e6);
    const files = readdirSync(pod.path('var/run/argo'), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ name }) => name);
    expect(files.filter((name) => !/^(argoexec|template|settings)/.test(name))).toEqual([]);
  });

  test('copies the whole program if it is told to, and that is an emissary too', async (t) => {
    const pod = await windowsPod(t, {}, { env: { ARGOEXEC_WINDOWS_FULL_COPY: 'true' } });
    expect(copySize(pod)).toBeGreaterThan(2 ** 25);
    const main = pod.emissary(['probe', 'trap', 'saved.txt', '7']);
    await main.ready();
    await pod.kill('main', 15);
    expect(await main.exited()).toBe(7);
  });

  test('refuses a mountPath with a drive, and says what to write', async (t) => {
    const container = {
      volumeMounts: [{ mountPath: '\\\\.\\pipe\\a' }, { mountPath: 'C:\\data' }],
    };
    const pod = await windowsPod(t, { container }, { env: IN_CLUSTER, init: false });
    expect((await pod.init().ended()).stderr).toMatch(
      /mountPath "C:\\\\data" has a drive.* write \/data,/,
    );
  });

  test("writes nothing to the node's disk in a HostProcess pod whose volumes are elsewhere", async (t) => {
    const env = { ...IN_CLUSTER, CONTAINER_SANDBOX_MOUNT_POINT: 'C:\\C\\0123' };
    const pod = await windowsPod(t, {}, { env, init: false });
    expect((await pod.init().ended()).stderr).toContain('needs containerd 1.7');
    expect(pod.has('var')).toBe(false);
    mkdirSync(pod.path('var/run/argo'), { recursive: true });
    expect(await pod.init().ended()).toMatchObject({ code: 0 });
  });
});

test('the small program takes names beyond the code page, and paths beyond 260 characters', async (t) => {
  const file = `${'d深'.repeat(30)}/`.repeat(5).concat('é.txt');
  const pod = await windowsPod(t, { outputs: parameterOutputs({ deep: file }) });
  pod.write(file, 'found');
  pod.write('工具/tool.cmd', '@echo ran');
  const main = pod.emissary(['tool'], { env: { PATH: `${pod.root}\\工具` } });
  expect(await main.ended()).toEqual({ code: 0, stdout: 'ran\r\n', stderr: '' });
  expect(await (await pod.wait()).exited()).toBe(0);
  expect(valuesOf(await pod.result())).toEqual({ deep: 'found' });
});
