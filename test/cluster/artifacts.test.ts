import { resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { testNamespace } from '../support/cluster/namespace.ts';
import { fixturePod, startPod, startStep } from '../support/cluster/pods.ts';
import { containerOf, labStore, shell, stepPod } from '../support/cluster/step-pod.ts';
import { FOREVER } from '../support/scripts.ts';
import { skipUnder } from '../support/cluster/variants.ts';
import { artifactNames, inputs, NONE, outputs } from '../support/store-step.ts';
import { fetchText, storePod } from '../support/stores/context.ts';
import { isComplete } from '../support/task-result.ts';

const DATA = [{ name: 'work', mountPath: '/data' }];
const IMAGE_ROOT = resolve('build/image', process.arch === 'arm64' ? 'arm64' : 'amd64');
const unique = (name) => `${name}-${crypto.randomUUID()}`;
const limitedTo = (memory) => ({ resources: { limits: { memory } } });

async function storedText(t, key) {
  const pod = storePod(t);
  pod.secret('user', process.env.LAB_S3_ACCESS_KEY);
  pod.secret('password', process.env.LAB_S3_SECRET_KEY);
  return fetchText(await pod.open(labStore(key)), key);
}

describe.concurrent('artifacts in real pods', () => {
  test.for(['v4.1/artifacts', 'v3.5/artifacts', 'v4.1/initless'])(
    'the pod %s loads and saves, within 64Mi',
    async (name, t) => {
      const space = await testNamespace(t);
      const key = unique('fixture');
      const pod = JSON.parse(
        JSON.stringify(fixturePod(name)).replaceAll(/(artifacts|initless)\/\1/g, key),
      );
      for (const container of [...(pod.spec.initContainers ?? []), ...pod.spec.containers]) {
        Object.assign(container, limitedTo('64Mi'));
      }
      if (name.endsWith('initless')) {
        // The lab has no image volumes.
        pod.spec.volumes.push({ name: 'bin', hostPath: { path: IMAGE_ROOT } });
        pod.spec.containers[1].volumeMounts.push({
          name: 'bin',
          mountPath: '/argo-bin',
          readOnly: true,
        });
      }
      const { phase, messages, result } = await (await startPod(space, pod)).ended();
      expect([phase, Object.values(messages).filter(Boolean), isComplete(result)]).toEqual([
        'Succeeded',
        [],
        true,
      ]);
      expect(result.outputs.artifacts).toEqual([
        { name: 'file', path: '/tmp/out', s3: { key: `${key}/file.tgz` } },
        { name: 'folder', path: '/data/out', s3: { key: `${key}/out` }, ...NONE },
        { name: 'main-logs', s3: { key: `${key}/main.log` } },
      ]);
      expect(await storedText(t, `${key}/out/a`)).toBe('one\ntwo\n');
      expect(await storedText(t, `${key}/main.log`)).toBe('copied\n');
    },
  );

  test('an output larger than the 128Mi limit goes up, and comes down on a mount point for another user', async (t) => {
    const location = labStore(unique('large'));
    const executor = limitedTo('128Mi');
    const make =
      'mkdir -m 700 /tmp/out; cd /tmp/out; head -c 200m /dev/urandom >f; md5sum f >sum; chmod 600 f';
    const up = await startStep(
      t,
      { container: shell(make), ...outputs({ name: 'a', path: '/tmp/out', ...location }) },
      { executor },
    );
    expect((await up.ended()).codes).toEqual({ init: 0, wait: 0, main: 0 });
    const reader = { volumeMounts: DATA, securityContext: { runAsUser: 1234 } };
    const check = shell('cd /data; md5sum -c sum && test "$(ls -A | xargs)" = "f sum"', reader);
    const down = await startStep(
      t,
      { container: check, ...inputs({ name: 'a', path: '/data', ...location }) },
      { executor },
    );
    const { codes, messages } = await down.ended();
    expect(codes, messages.init).toEqual({ init: 0, wait: 0, main: 0 });
  });

  test('the emissary deflates for a wait that has half a core, and the next step loads that', async (t) => {
    skipUnder(t, ['gvisor'], "a pipe doesn't cross between containers");
    const artifact = { name: 'a', path: '/tmp/rows', ...labStore(unique('rows')) };
    const pod = stepPod(
      { container: shell('seq 3000000 >/tmp/rows'), ...outputs(artifact) },
      { executor: { resources: { limits: { cpu: '500m', memory: '128Mi' } } } },
    );
    const main = containerOf(pod, 'main');
    main.command = main.command.map((word) => (word === 'info' ? 'debug' : word));
    const up = await startPod(await testNamespace(t), pod);
    expect((await up.ended()).codes).toEqual({ init: 0, wait: 0, main: 0 });
    expect(await up.log('main')).toContain('deflating an artifact for wait');
    const down = await startStep(t, {
      container: shell('seq 3000000 | cmp - /tmp/rows'),
      ...inputs(artifact),
    });
    expect((await down.ended()).codes).toEqual({ init: 0, wait: 0, main: 0 });
  });

  test("a deleted pod saves its TERM handler's checkpoint and last line, with wait as another user", async (t) => {
    const key = unique('deleted');
    const script = `trap 'sleep 3; echo late | tee /tmp/c >/data/c; echo last; exit 1' TERM; cd /tmp; echo first; ${FOREVER}`;
    const template = {
      container: shell(`exec 2>&-; ${script}`, {
        volumeMounts: DATA,
        securityContext: { runAsUser: 1234 },
      }),
      archiveLocation: { archiveLogs: true, ...labStore(key) },
      ...outputs(
        ...['tmp', 'data'].map((name) => ({
          name,
          path: `/${name}/c`,
          s3: { key: `${key}/${name}` },
          ...NONE,
        })),
      ),
    };
    const step = await startStep(t, template, {
      grace: 60,
      executor: { securityContext: { runAsUser: 8737 } },
    });
    await Promise.all([step.printed('first'), step.reported()]);
    await step.remove();
    expect(artifactNames(await step.reported(isComplete))).toEqual(['tmp', 'data', 'main-logs']);
    const texts = await Promise.all(
      ['tmp', 'data', 'main.log'].map((name) => storedText(t, `${key}/${name}`)),
    );
    expect(texts).toEqual(['late\n', 'late\n', 'first\nlast\n']);
  });

  test('a command that ignores TERM has its outputs saved after `kill 9 1`', async (t) => {
    const key = unique('killed');
    const template = {
      container: shell(`trap '' TERM; cd /tmp; echo state >c; echo first; ${FOREVER}`),
      archiveLocation: { archiveLogs: true, ...labStore(key) },
      ...outputs({ name: 'c', path: '/tmp/c', ...NONE }),
    };
    const step = await startStep(t, template, { grace: 300 });
    await Promise.all([step.printed('first'), step.reported()]);
    await step.killAll(15);
    await step.reported((result) => artifactNames(result).length === 2);
    await step.killAll(9);
    const { codes, result } = await step.ended();
    expect([codes, isComplete(result)]).toEqual([{ init: 0, wait: 0, main: 137 }, true]);
    expect([await storedText(t, `${key}/c`), await storedText(t, `${key}/main.log`)]).toEqual([
      'state\n',
      'first\n',
    ]);
  });

  test('a full shared volume costs the end of the log, says so, and spares the artifacts', async (t) => {
    skipUnder(t, ['gvisor'], 'under gVisor an artifact travels as a copy on that volume');
    const key = unique('full');
    const template = {
      container: shell(`yes $(seq -s, 999) | head -c 3m; head -c 8m /dev/zero >/tmp/f`),
      archiveLocation: { archiveLogs: true, ...labStore(key) },
      ...outputs({ name: 'f', path: '/tmp/f' }),
    };
    const volumes = [{ name: 'var-run-argo', emptyDir: { medium: 'Memory', sizeLimit: '2Mi' } }];
    const env = { ARGO_INCLUDE_SCRIPT_OUTPUT: 'false' };
    const { codes, messages, result } = await (
      await startStep(t, template, { volumes, env })
    ).ended();
    expect([codes, artifactNames(result)]).toEqual([
      { init: 0, wait: 64, main: 0 },
      ['f', 'main-logs'],
    ]);
    expect(messages.wait).toMatch(/"main-logs": its end is lost: .*no space left on device$/i);
  });
});
