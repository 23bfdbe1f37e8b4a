import { mkdirSync, readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { windowsPod } from './support/pod.ts';

const IN_CLUSTER = { KUBERNETES_SERVICE_HOST: '127.0.0.1' };

describe.concurrent('init', () => {
  test('makes no file that another user would have to write', async (t) => {
    const pod = await windowsPod(t, { outputs: { artifacts: [{ name: 'a', path: 'a' }] } });
    const files = readdirSync(pod.path('var/run/argo'), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ name }) => name);
    expect(files.filter((name) => !/^(argoexec|template|settings)/.test(name))).toEqual([]);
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
