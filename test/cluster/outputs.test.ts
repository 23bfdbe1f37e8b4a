// What becomes of a node, and of the next step, depends on the controller's reading of the outputs.
import { describe, expect, test } from 'vitest';
import { BUSYBOX } from '../support/cluster/api.ts';
import { sharedController } from '../support/cluster/controller.ts';
import { labStore, shell } from '../support/cluster/step-pod.ts';
import { skipUnder } from '../support/cluster/variants.ts';
import { annotated } from '../support/features.ts';
import { inputs, outputs } from '../support/store-step.ts';

const controller = sharedController({ config: { artifactRepository: { s3: labStore().s3 } } });
const submit = async (t, ...templates) => (await controller(t)).submit({ templates });

describe.concurrent('under the controller', () => {
  test('a step whose only artifact is skipped ends, and an optional input of it is absent', async (t) => {
    const passed = { artifacts: [{ name: 'dump', from: '{{steps.a.outputs.artifacts.dump}}' }] };
    const steps = [
      [{ name: 'a', template: 'a' }],
      [{ name: 'b', template: 'b', arguments: passed }],
    ];
    const flow = await submit(
      t,
      { name: 'all', steps },
      {
        name: 'a',
        container: shell('touch /tmp/core'),
        ...annotated('dump.when', 'failure'),
        ...outputs({ name: 'dump', path: '/tmp/core' }),
      },
      {
        name: 'b',
        container: shell('test ! -f /tmp/core'),
        ...inputs({ name: 'dump', path: '/tmp/core', optional: true }),
      },
    );
    expect((await flow.ended()).phase).toBe('Succeeded');
  });

  test("a folder on a volume is saved while a sidecar's log grows in it", async (t) => {
    const volumeMounts = [{ name: 'data', mountPath: '/data' }];
    const log = 'seq 3000000 >/data/log; touch /data/up; while :; do echo hit; done >>/data/log';
    const flow = await submit(t, {
      name: 'work',
      container: shell('until [ -e /data/up ]; do sleep 0.1; done', { volumeMounts }),
      sidecars: [{ name: 'side', ...shell(log, { volumeMounts }) }],
      volumes: [{ name: 'data', emptyDir: {} }],
      ...outputs({ name: 'data', path: '/data' }),
    });
    expect((await flow.ended()).phase).toBe('Succeeded');
  });

  test('a stopped step that exits 0 fails with its outputs saved, and says why', async (t) => {
    const flow = await submit(t, {
      name: 'work',
      container: shell("trap 'exit 0' TERM; echo half >/tmp/model; echo up; sleep 600 & wait"),
      ...outputs({ name: 'model', path: '/tmp/model' }),
    });
    const step = await flow.step('work');
    await Promise.all([step.printed('up'), step.reported()]);
    await step.kill('main', 15);
    const [node] = (await flow.ended()).pods('work');
    expect(node.message).toMatch(/\(exit code 143\): told to stop from outside.*; saved model$/);
  });

  test('a retry expression sees the message that it would under Argo', async (t) => {
    const expression = 'lastRetry.message endsWith "(exit code 137)"';
    const flow = await submit(t, {
      name: 'work',
      container: shell('test {{retries}} = 1 || kill -9 $$$$'),
      retryStrategy: { limit: '1', retryPolicy: 'Always', expression },
    });
    t.skip((await controller(t)).version < 3.5, 'needs a controller of v3.5 or later');
    expect((await flow.ended()).phase).toBe('Succeeded');
  });

  test('the dependent of a member that ran out of memory is Failed, with 143', async (t) => {
    skipUnder(t, ['gvisor'], "gVisor hides the container's cgroup");
    const containers = [
      {
        name: 'one',
        image: BUSYBOX,
        command: ['dd', 'if=/dev/zero', 'of=/dev/null', 'bs=512M', 'count=1'],
        resources: { limits: { memory: '50Mi' } },
      },
      { name: 'two', ...shell('true'), dependencies: ['one'] },
    ];
    const flow = await submit(t, { name: 'work', containerSet: { containers } });
    expect((await flow.ended()).node('two')).toMatchObject({
      phase: 'Failed',
      message: expect.stringContaining('(exit code 143)'),
    });
  });
});
