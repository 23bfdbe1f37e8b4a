import { describe, expect, test } from 'vitest';
import { annotated } from '../support/checkpoints.ts';
import { get } from '../support/cluster/api.ts';
import { sharedController } from '../support/cluster/controller.ts';
import { followPod } from '../support/cluster/pods.ts';
import { labStore, shell } from '../support/cluster/step-pod.ts';
import { inputs, NONE, outputs } from '../support/store-step.ts';

const controller = sharedController({
  config: { artifactRepository: { archiveLogs: true, s3: labStore().s3 } },
  // Otherwise it takes 10 s to miss a young pod.
  env: { RECENTLY_STARTED_POD_DURATION: '0s' },
});

/** With no checkpoint it writes its item, and stays. With one, it gives what it found. */
const TRAIN = `mkdir -p /tmp/ckpt; cd /tmp/ckpt
  if [ ! -e state ]; then printf {{inputs.parameters.item}} >state; echo began; sleep 600; fi
  printf +resumed >>state`;

const train = {
  name: 'train',
  ...annotated({ 'ckpt.checkpoint': '1s', 'sync-logs': '1s' }),
  inputs: { parameters: [{ name: 'item' }] },
  retryStrategy: { limit: '2', retryPolicy: 'Always' },
  container: shell(TRAIN, { securityContext: { runAsUser: 1234 } }),
  outputs: {
    artifacts: [{ name: 'ckpt', path: '/tmp/ckpt' }],
    parameters: [{ name: 'state', valueFrom: { path: '/tmp/ckpt/state' } }],
  },
};

describe.concurrent('under the controller', () => {
  test('each item resumes from its own checkpoint after its pod is killed, and the log stays', async (t) => {
    const { space, submit, version } = await controller(t);
    t.skip(version === 3.7, "v3.7 may wait for its task result's time-out of 10 minutes");
    const parameters = [{ name: 'item', value: '{{item}}' }];
    const fanOut = {
      name: 'each',
      template: 'train',
      withItems: ['a', 'b'],
      arguments: { parameters },
    };
    const flow = await submit({ templates: [{ name: 'all', steps: [[fanOut]] }, train] });
    const logged = (workflow) =>
      Object.values(workflow.status?.nodes ?? {}).filter(
        (node) => node.type === 'Pod' && node.outputs?.artifacts,
      );
    await flow.until('both logs to be listed', (workflow) => logged(workflow).length === 2);
    const { items } = await get(
      `${space.core}/pods?labelSelector=workflows.argoproj.io/workflow=${flow.name}`,
    );
    for (const item of items) {
      const pod = followPod(space, item);
      await pod.printed('saved an artifact', 'wait');
      // As when the node vanishes, nothing gets to save.
      for (const name of ['wait', 'main']) await pod.signalFromOutside(name, 'SIGKILL');
    }
    const { phase, node } = await flow.ended();
    expect(phase).toBe('Succeeded');
    for (const [index, item] of ['a', 'b'].entries()) {
      const [lost, resumed] = [0, 1].map((attempt) => node(`each(${index}:${item})(${attempt})`));
      expect(lost.outputs.artifacts).toEqual([
        { name: 'main-logs', s3: { key: expect.stringMatching(/main\.log$/) } },
      ]);
      expect(resumed.outputs.parameters[0].value).toBe(`${item}+resumed`);
    }
  });

  // The controller may make the same attempt's pod again, in place of a new attempt's.
  test('a step resumes after its pod is deleted with no time to save', async (t) => {
    const { submit } = await controller(t);
    const flow = await submit({
      arguments: { parameters: [{ name: 'item', value: 'a' }] },
      templates: [train],
    });
    const pod = await flow.step('train');
    await pod.printed('saved an artifact', 'wait');
    await pod.signalFromOutside('wait', 'SIGKILL');
    await pod.remove(0);
    const { phase, node } = await flow.ended();
    expect([phase, node(flow.name).outputs.parameters[0].value]).toEqual([
      'Succeeded',
      'a+resumed',
    ]);
  });

  test('an output that stored nothing is skipped by an optional input', async (t) => {
    const { submit } = await controller(t);
    const artifacts = [{ name: 'in', from: '{{steps.make.outputs.artifacts.out}}' }];
    const steps = [
      [{ name: 'make', template: 'make' }],
      [{ name: 'use', template: 'use', arguments: { artifacts } }],
    ];
    const flow = await submit({
      templates: [
        { name: 'all', steps },
        {
          name: 'make',
          container: shell('mkdir /tmp/out'),
          ...outputs({ name: 'out', path: '/tmp/out', ...NONE }),
        },
        {
          name: 'use',
          container: shell('test ! -f /in'),
          ...inputs({ name: 'in', path: '/in', optional: true }),
        },
      ],
    });
    const { phase, node } = await flow.ended();
    expect([phase, node('make').outputs.artifacts[0].s3]).toEqual(['Succeeded', undefined]);
  });
});
