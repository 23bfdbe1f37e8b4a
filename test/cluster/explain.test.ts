import { describe, expect, test } from 'vitest';
import { request } from '../support/cluster/api.ts';
import { sharedController } from '../support/cluster/controller.ts';
import { labStore, shell } from '../support/cluster/step-pod.ts';
import { annotated } from '../support/features.ts';
import { skipUnder, VARIANT } from '../support/cluster/variants.ts';
import { inputs, NONE, outputs } from '../support/store-step.ts';

const controller = sharedController({ config: { artifactRepository: { s3: labStore().s3 } } });
const limited = (limits) => ({ resources: { limits, requests: { cpu: '10m', memory: '16Mi' } } });
const FILL_MEMORY = 'tail /dev/zero';

async function submit(t, template, spec) {
  return (await controller(t)).submit({ templates: [{ name: 'work', ...template }], ...spec });
}

async function nodeOf(flow) {
  return (await flow.ended()).pods('work')[0];
}

describe.concurrent("under the controller, the node's message", () => {
  test.for([
    [
      'names a signal',
      // The kubelet halves each pair of dollars.
      shell('kill -SEGV $$$$'),
      /Error \(exit code 139\): killed by SIGSEGV after [\d.]+s$/,
    ],
    ['is as ever for a plain exit', shell('exit 3'), /^(main: )?Error \(exit code 3\)$/],
    [
      'gives the memory limit that was hit',
      shell(`${FILL_MEMORY}; exit $?`, limited({ memory: '48Mi' })),
      // The second is for cgroup v2, where the kill takes the emissary too.
      /\(exit code 137\): (out of memory at its limit of|killed outright; its memory limit is) 48Mi/,
    ],
  ])('%s', async ([, container, message], t) => {
    if (container.resources) skipUnder(t, ['gvisor'], "gVisor hides the container's cgroup");
    expect((await nodeOf(await submit(t, { container }))).message).toMatch(message);
  });

  test('tells of a stop, and of the outputs', async (t) => {
    const flow = await submit(t, {
      container: shell("trap 'touch /tmp/ckpt; exit 1' TERM; echo up; while :; do sleep 0.2; done"),
      ...outputs({ name: 'ckpt', path: '/tmp/ckpt' }, { name: 'metrics', path: '/metrics' }),
    });
    const step = await flow.step('work');
    await Promise.all([step.printed('up'), step.reported()]);
    await step.kill('main', 15);
    expect((await nodeOf(flow)).message).toMatch(
      /\(exit code 1\): told to stop from outside after \S+; saved ckpt; lost metrics$/,
    );
  });

  test("says so if a template's init container has rewritten the template", async (t) => {
    const rewrite = shell('sed -i s,/tmp/a,/tmp/b, /var/run/argo/template');
    const flow = await submit(t, {
      initContainers: [{ name: 'prepare', ...rewrite }],
      container: shell('sleep 3600'),
      ...outputs({ name: 'a', path: '/tmp/a' }),
    });
    expect((await nodeOf(flow)).message).toContain('is not the template that init saw');
  });

  test('names a wrong bucket before the command runs', async (t) => {
    const s3 = {
      ...labStore().s3,
      bucket: 'absent',
      key: 'model',
      createBucketIfNotPresent: undefined,
    };
    const flow = await submit(t, {
      ...annotated('preflight'),
      container: shell('sleep 3600'),
      ...outputs({ name: 'model', path: '/model', s3 }),
    });
    expect((await nodeOf(flow)).message).toMatch(
      /preflight failed: output artifact "model" can't be saved to s3:\/\/absent\/model: .*check the bucket's name/,
    );
  });
});

describe.concurrent('under the controller', () => {
  test('stats tell memory from page cache, and a later step can read them', async (t) => {
    skipUnder(t, ['gvisor'], "gVisor hides the container's cgroup");
    const script = `head -c 100m /dev/zero >/tmp/file; sync /tmp/file; head -c 40m /dev/zero >/dev/shm/held
      timeout 3 sh -c 'while :; do :; done'; sleep 2`;
    const work = {
      name: 'work',
      ...annotated('stats'),
      archiveLocation: { ...labStore(), archiveLogs: true },
      container: shell(script, limited({ memory: '256Mi', cpu: '100m' })),
    };
    const flow = await (await controller(t)).submit({ templates: [work] });
    const { artifacts } = (await nodeOf(flow)).outputs;
    const { key } = artifacts.find(({ name }) => name === 'main-stats').s3;
    const reader = await submit(t, {
      container: shell('true'),
      ...inputs({ name: 'stats', path: '/stats', s3: { ...labStore().s3, key }, ...NONE }),
      outputs: { parameters: [{ name: 'stats', valueFrom: { path: '/stats' } }] },
    });
    const stats = JSON.parse((await nodeOf(reader)).outputs.parameters[0].value);
    expect(stats).toMatchObject({ memoryLimitBytes: 256 * 2 ** 20, cpuLimitCores: 0.1 });
    expect(stats.peakMemoryBytes / 2 ** 20).toBeGreaterThanOrEqual(40);
    expect(stats.peakMemoryBytes / 2 ** 20).toBeLessThan(60);
    expect(stats.peakCacheBytes / 2 ** 20).toBeGreaterThan(60);
    expect(stats.throttledSeconds).toBeLessThanOrEqual(stats.runningSeconds);
    expect(stats.cpuSeconds).toBeGreaterThan(0.05);
    expect(stats.cpuSeconds).toBeLessThan(stats.runningSeconds * 0.2);
  });

  test("Secrets are masked however they come, and a ConfigMap isn't", async (t) => {
    const { core } = (await controller(t)).space;
    for (const name of ['one', 'two', 'three', 'four']) {
      await request('POST', `${core}/secrets`, {
        metadata: { name },
        stringData: { [name]: `secret-${name}` },
      });
    }
    await request('POST', `${core}/configmaps`, {
      metadata: { name: 'five' },
      data: { five: 'plain-five' },
    });
    const container = shell(
      'echo $ONE $two $(cat /three/three) $(cat /four) $(cat /five/five) $HOME $PATH',
      {
        env: [{ name: 'ONE', valueFrom: { secretKeyRef: { name: 'one', key: 'one' } } }],
        envFrom: [{ secretRef: { name: 'two' } }],
        volumeMounts: [
          { name: 'three', mountPath: '/three' },
          { name: 'four', mountPath: '/four', subPath: 'four' },
          { name: 'five', mountPath: '/five' },
        ],
      },
    );
    const volumes = [
      ...['three', 'four'].map((name) => ({ name, secret: { secretName: name } })),
      { name: 'five', configMap: { name: 'five' } },
    ];
    const flow = await submit(t, { ...annotated('mask-secrets'), container }, { volumes });
    await flow.ended();
    const log = await (await flow.step('work')).log();
    expect(log).toMatch(/^(\*\*\* ){4}\S+ \/\w* \/\S+\n$/);
    expect(log.split(' ')[4]).toBe(VARIANT === 'gvisor' ? '***' : 'plain-five');
  });

  test('a failed container can be entered, and released as its log says', async (t) => {
    const flow = await submit(t, {
      ...annotated('pause-on-failure', '10m'),
      container: shell('echo clue >/tmp/clue; exit 7'),
    });
    const step = await flow.step('work');
    await step.printed('its container stays');
    const [, pod, release] = /release="kubectl exec -n \S+ (\S+) -c main -- (.*?)"/.exec(
      await step.log(),
    );
    expect(pod).toBe(step.name);
    expect(JSON.stringify(await step.exec('main', 'cat', '/tmp/clue'))).toContain('clue');
    // The container may end before the exec has answered.
    await step.exec('main', ...release.split(' ')).catch(() => {});
    expect((await nodeOf(flow)).message).toMatch(/Error \(exit code 7\)$/);
  });
});
