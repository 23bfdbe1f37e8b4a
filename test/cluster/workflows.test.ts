import { describe, expect, test } from 'vitest';
import { BUSYBOX } from '../support/cluster/api.ts';
import { CONTROLLER_VARIABLES, sharedController } from '../support/cluster/controller.ts';
import { LOOP, OUTPUTS } from '../support/cluster/endings.ts';
import { shell } from '../support/cluster/step-pod.ts';
import { untilFile } from '../support/scripts.ts';
import { valuesOf } from '../support/task-result.ts';

const script = (source) => ({ image: BUSYBOX, command: ['sh'], source });
const takes = (name) => ({ parameters: [{ name }] });
const gives = (name, value) => ({ parameters: [{ name, value }] });
const CHECKPOINTS = {
  name: 'work',
  container: shell(`trap 'sleep 3; echo late > /tmp/p; exit 1' TERM; ${LOOP}`),
  outputs: OUTPUTS,
};

describe.concurrent.for(CONTROLLER_VARIABLES)('under %s', (variable) => {
  const controllerFor = sharedController({ variable });
  const submit = async (t, spec) => (await controllerFor(t)).submit(spec);
  const skipUnderHasty = async (t) => {
    const { version } = await controllerFor(t);
    t.skip(
      [3.4, 3.7].includes(version),
      `v${version} ends the workflow before its pod's last outputs`,
    );
  };
  const finish = async (t, ...templates) => (await submit(t, { templates })).ended();

  test('parameters pass along a DAG', async (t) => {
    const tasks = [
      { name: 'a', template: 'add', arguments: gives('text', 'zoë') },
      {
        name: 'b',
        template: 'add',
        depends: 'a',
        arguments: gives('text', '{{tasks.a.outputs.parameters.p}}'),
      },
    ];
    const add = {
      name: 'add',
      inputs: takes('text'),
      container: shell('echo "{{inputs.parameters.text}}!" > /tmp/p'),
      outputs: OUTPUTS,
    };
    const end = await finish(t, { name: 'all', dag: { tasks } }, add);
    expect([end.phase, valuesOf(end.node('b')).p]).toEqual(['Succeeded', 'zoë!!']);
  });

  test("withParam fans out over a script's result", async (t) => {
    const steps = [
      [{ name: 'list', template: 'list' }],
      [
        {
          name: 'each',
          template: 'each',
          withParam: '{{steps.list.outputs.result}}',
          arguments: gives('n', '{{item}}'),
        },
      ],
    ];
    const each = {
      name: 'each',
      inputs: takes('n'),
      script: script('echo $(({{inputs.parameters.n}} * 2)) > /tmp/p'),
      outputs: OUTPUTS,
    };
    const end = await finish(
      t,
      { name: 'all', steps },
      { name: 'list', script: script('echo "[1, 2]"') },
      each,
    );
    expect([
      end.phase,
      end
        .pods('each')
        .map((node) => valuesOf(node).p)
        .sort(),
    ]).toEqual(['Succeeded', ['2', '4']]);
  });

  test('a failing step is retried', async (t) => {
    const end = await finish(t, {
      name: 'flaky',
      retryStrategy: { limit: 2 },
      container: shell('exit $((1 - {{retries}}))'),
    });
    expect([
      end.phase,
      end
        .pods('flaky')
        .map((node) => node.phase)
        .sort(),
    ]).toEqual(['Succeeded', ['Failed', 'Succeeded']]);
  });

  test('a daemon serves a step, and then ends though it ignores TERM', async (t) => {
    const steps = [
      [{ name: 'web', template: 'web' }],
      [{ name: 'get', template: 'get', arguments: gives('ip', '{{steps.web.ip}}') }],
    ];
    const web = shell("trap '' TERM; echo served > /tmp/index.html; httpd -f -p 8080 -h /tmp", {
      readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
    });
    const flow = await submit(t, {
      podSpecPatch: '{"terminationGracePeriodSeconds": 3}',
      templates: [
        { name: 'all', steps },
        { name: 'web', daemon: true, container: web },
        {
          name: 'get',
          inputs: takes('ip'),
          container: shell(
            `ip={{inputs.parameters.ip}}; case $ip in *:*) ip=[$ip];; esac; wget -qO /tmp/p http://$ip:8080/`,
          ),
          outputs: OUTPUTS,
        },
      ],
    });
    const end = await flow.ended();
    expect([end.phase, valuesOf(end.node('get')).p]).toEqual(['Succeeded', 'served']);
    expect((await (await flow.step('web')).ended()).codes).toMatchObject({ main: 137, wait: 0 });
  });

  test('a sidecar ends with its step', async (t) => {
    const end = await finish(t, {
      name: 'work',
      container: shell('sleep 1'),
      sidecars: [shell(LOOP, { name: 'side' })],
    });
    expect(end.phase).toBe('Succeeded');
  });

  test('containers that podSpecPatch adds run, and end with the step', async (t) => {
    const volumeMounts = [{ name: 'work', mountPath: '/work' }];
    const containers = ['one', 'two'].map((name) =>
      shell(`touch /work/${name}; ${LOOP}`, { name, volumeMounts }),
    );
    const end = await finish(t, {
      name: 'work',
      podSpecPatch: JSON.stringify({ containers }),
      volumes: [{ name: 'work', emptyDir: {} }],
      container: shell(`${untilFile('/work/one')}; ${untilFile('/work/two')}`, { volumeMounts }),
    });
    expect(end.phase, end.message).toBe('Succeeded');
  });

  test('the dependent of a containerSet member that is killed outright is Failed, not Error', async (t) => {
    const containers = [
      shell(LOOP, { name: 'a' }),
      shell('true', { name: 'main', dependencies: ['a'] }),
    ];
    const flow = await submit(t, { templates: [{ name: 'set', containerSet: { containers } }] });
    const step = await flow.step('set');
    await step.printed('up\n', 'a');
    await step.reported();
    await step.signalFromOutside('a', 'KILL');
    const end = await flow.ended();
    expect([end.phase, end.node('a').phase, end.node('main').phase]).toEqual([
      'Failed',
      'Failed',
      'Failed',
    ]);
  });

  test('a containerSet runs in order', async (t) => {
    const containers = [
      shell('sleep 1; printf a > /work/p', { name: 'a' }),
      shell('printf b >> /work/p', { name: 'main', dependencies: ['a'] }),
    ];
    const template = {
      name: 'set',
      volumes: [{ name: 'work', emptyDir: {} }],
      containerSet: { containers, volumeMounts: [{ name: 'work', mountPath: '/work' }] },
      outputs: { parameters: [{ name: 'p', valueFrom: { path: '/work/p' } }] },
    };
    const end = await finish(t, template);
    expect([end.phase, valuesOf(end.pods('set')[0]).p]).toEqual(['Succeeded', 'ab']);
  });

  test.for(['Stop', 'Terminate'])(
    '%s ends a step with its checkpoint saved',
    async (shutdown, t) => {
      await skipUnderHasty(t);
      const flow = await submit(t, { templates: [CHECKPOINTS] });
      const step = await flow.step('work');
      await step.printed('up\n');
      await step.reported();
      await flow.until(
        'a running node',
        ({ status }) => status.nodes[flow.name].phase === 'Running',
      );
      await flow.patch({ spec: { shutdown } });
      const end = await flow.ended();
      expect([end.phase, valuesOf(end.node(flow.name)).p]).toEqual(['Failed', 'late']);
    },
  );

  test('a deadline ends a step with its checkpoint saved', async (t) => {
    await skipUnderHasty(t);
    const flow = await submit(t, { activeDeadlineSeconds: 30, templates: [CHECKPOINTS] });
    const end = await flow.ended();
    expect([end.phase, valuesOf(end.node(flow.name)).p]).toEqual(['Failed', 'late']);
    expect(end.node(flow.name).message).toMatch(/deadline/);
  });

  test('progress reaches the node', async (t) => {
    const env = [{ name: 'ARGO_PROGRESS_PATCH_TICK_DURATION', value: '1s' }];
    const podSpecPatch = JSON.stringify({ containers: [{ name: 'wait', env }] });
    const flow = await submit(t, {
      podSpecPatch,
      templates: [{ name: 'work', container: shell(`echo 3/7 > $ARGO_PROGRESS_FILE; ${LOOP}`) }],
    });
    const progress = await flow.until(
      'progress',
      ({ status }) => status?.progress?.endsWith('/7') && status.progress,
    );
    expect(progress).toBe('3/7');
  });

  test('a workflow completes though wait is SIGKILLed', async (t) => {
    const { version } = await controllerFor(t);
    t.skip(version === 3.7, "v3.7 may wait for its task result's time-out of 10 minutes");
    const flow = await submit(t, {
      templates: [
        { name: 'work', container: shell('echo up; until [ -e /tmp/go ]; do sleep 0.2; done') },
      ],
    });
    const step = await flow.step('work');
    await step.printed('up\n');
    await step.reported();
    await step.signalFromOutside('wait', 'KILL');
    await step.exec('main', 'touch', '/tmp/go');
    expect((await flow.ended()).phase).toBe('Error');
  });
});
