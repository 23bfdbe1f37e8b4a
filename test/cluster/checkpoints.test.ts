import { describe, expect, test } from 'vitest';
import { annotated } from '../support/checkpoints.ts';
import { get } from '../support/cluster/api.ts';
import { sharedController } from '../support/cluster/controller.ts';
import { EXECUTOR_RULES } from '../support/cluster/namespace.ts';
import { followPod } from '../support/cluster/pods.ts';
import { labStore, shell } from '../support/cluster/step-pod.ts';
import { inputs, NONE, outputs } from '../support/store-step.ts';
import { keysUnder, storePod } from '../support/stores/context.ts';

const controller = sharedController({
  rules: [
    ...EXECUTOR_RULES,
    {
      apiGroups: ['argoproj.io'],
      resources: ['workflowartifactgctasks'],
      verbs: ['list', 'watch'],
    },
    { apiGroups: ['argoproj.io'], resources: ['workflowartifactgctasks/status'], verbs: ['patch'] },
  ],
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

  test("a retry of the workflow's gets what the command changed of the image and an input, and nothing else", async (t) => {
    const { submit } = await controller(t);
    const script = `cd /etc
      if [ -e state ]; then echo $(cat state in/changed in/kept) $(stat -c %u state) $(ls passwd) >/tmp/saw; exit; fi
      echo whole >state; chown 1234 state; echo new >in/changed; rm passwd; sleep 4; exit 1`;
    const input = (name) => ({ name, path: `/etc/in/${name}`, raw: { data: 'given\n' } });
    const flow = await submit({
      retryStrategy: { limit: '1' },
      templates: [
        {
          name: 'train',
          ...annotated({ 'ckpt.checkpoint': '1s' }),
          ...inputs(input('changed'), input('kept')),
          container: shell(`test -e /etc/state || test -e /etc/passwd || exit 2; ${script}`),
          outputs: {
            artifacts: [{ name: 'ckpt', path: '/etc' }],
            parameters: [{ name: 'saw', valueFrom: { path: '/tmp/saw', default: '' } }],
          },
        },
      ],
    });
    const { node } = await flow.ended();
    expect(node(`${flow.name}(0)`).message).toMatch(/the checkpoint of "ckpt" is [\d.]+s old/);
    expect(node(flow.name).outputs.parameters[0].value).toBe('whole new given 1234');
  });

  test("Artifact GC deletes a failed step's checkpoints with their outputs", async (t) => {
    const { space, submit } = await controller(t);
    const output = (name, more) => ({ name, path: `/tmp/${name}`, ...more });
    const flow = await submit({
      artifactGC: { strategy: 'OnWorkflowCompletion' },
      templates: [
        {
          name: 'train',
          ...annotated({
            'a.checkpoint': '1s',
            'b.checkpoint': '1s',
            'b.checkpoint-key': space.name,
            'c.checkpoint': '1s',
          }),
          retryStrategy: { limit: '0' },
          container: shell('cd /tmp; echo 1 | tee a b c; sleep 3; exit 1'),
          ...outputs(output('a'), output('b'), output('c', { artifactGC: { strategy: 'Never' } })),
        },
      ],
    });
    await flow.until('two deleted artifacts', ({ status }) =>
      Object.values(status?.nodes ?? {}).some(
        ({ outputs: reported }) =>
          reported?.artifacts?.filter(({ name, deleted }) => deleted && name.length === 1)
            .length === 2,
      ),
    );
    const own = storePod(t);
    own.secret('user', process.env.LAB_S3_ACCESS_KEY);
    own.secret('password', process.env.LAB_S3_SECRET_KEY);
    const store = await own.open(labStore('any'));
    const left = [
      ...(await keysUnder(store, `${flow.name}/argoexec-checkpoints`)),
      ...(await keysUnder(store, `${space.name}/`)),
    ];
    expect(left).toEqual(Array(3).fill(expect.stringContaining('/train/c/')));
  });

  test('a cache is a hit in the next step, for a user who may write to its files', async (t) => {
    const { space, submit } = await controller(t);
    const build = (name, script, runAsUser) => ({
      name,
      ...annotated({ 'deps.cache': `${space.name}-cache`, 'deps.cache-files': '/tmp/lock' }),
      ...inputs({ name: 'lock', path: '/tmp/lock', raw: { data: 'v1' } }),
      container: shell(script, { securityContext: { runAsUser } }),
      ...outputs({ name: 'deps', path: '/tmp/deps' }),
    });
    const flow = await submit({
      templates: [
        { name: 'all', steps: ['cold', 'warm'].map((name) => [{ name, template: name }]) },
        build(
          'cold',
          'test $ARGOEXEC_CACHE_DEPS = miss && mkdir /tmp/deps && echo 1 >/tmp/deps/a',
          1000,
        ),
        build(
          'warm',
          'test $ARGOEXEC_CACHE_DEPS = hit && echo 2 >>/tmp/deps/a && grep 1 /tmp/deps/a',
          1234,
        ),
      ],
    });
    expect((await flow.ended()).phase).toBe('Succeeded');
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
