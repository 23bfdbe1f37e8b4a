// Resource steps with real Jobs, under Argo's controller, with only the shipped Roles.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { BUSYBOX, get, onNode, request, tool } from '../support/cluster/api.ts';
import { sharedController } from '../support/cluster/controller.ts';
import { shell } from '../support/cluster/step-pod.ts';
import { configMap, RESOURCE_RULES, resourceRules } from '../support/cluster/templates.ts';
import { parameterOutputs, valuesOf } from '../support/task-result.ts';

const controllerFor = sharedController({
  rules: [...resourceRules('watch'), ...RESOURCE_RULES],
  config: { executor: { env: [{ name: 'RESOURCE_STATE_CHECK_INTERVAL', value: '500ms' }] } },
});
const SAY = {
  name: 'say',
  inputs: { parameters: [{ name: 'text' }] },
  container: shell('echo got {{inputs.parameters.text}}'),
};
const say = (value) => ({ template: 'say', arguments: { parameters: [{ name: 'text', value }] } });
const asks = (options) => ({
  annotations: Object.fromEntries(
    Object.entries(options).map(([name, value]) => [`argoexec-ts/${name}`, value]),
  ),
});

/** A step that waits until the test changes its ConfigMap. */
function waiter(name, more) {
  const manifest = configMap(name, { why: 'quota' });
  return {
    name: 'make',
    resource: { action: 'create', manifest, successCondition: 'data.done' },
    ...more,
  };
}

async function waiting(flow, template = 'make') {
  const step = await flow.step(template);
  await step.printed('waiting: ');
  await flow.until('the node to run', ({ status }) =>
    Object.values(status.nodes).some(({ type, phase }) => type === 'Pod' && phase === 'Running'),
  );
  return step;
}

/** The workflow of docs/resources.md, with another script. */
function example(name, script) {
  const { spec } = parse(readFileSync('examples/job.yaml', 'utf8'));
  const { resource } = spec.templates[0];
  const job = parse(resource.manifest);
  job.metadata.labels = { test: name };
  job.spec.template.spec.terminationGracePeriodSeconds = 1;
  Object.assign(job.spec.template.spec.containers[0], {
    image: BUSYBOX,
    command: ['sh', '-c', script],
  });
  resource.manifest = JSON.stringify(job);
  return spec;
}

async function jobsOf(space, name) {
  return (await get(`/apis/batch/v1/namespaces/${space.name}/jobs?labelSelector=test=${name}`))
    .items;
}

describe.concurrent('a resource step', () => {
  test("shows a failed Job's log and reason, and reports its outputs", async (t) => {
    const { space, submit } = await controllerFor(t);
    const spec = example('fails', 'seq 3; printf last; exit 3');
    delete spec.templates[0].retryStrategy;
    const flow = await submit(spec);
    const [node] = (await flow.ended()).pods('train');
    const [job] = await jobsOf(space, 'fails');
    expect(node.message).toMatch(/evaluated true: BackoffLimitExceeded: Job has reached/);
    expect(valuesOf(node)).toEqual({ job: job.metadata.name });
    const log = await (await flow.step('train')).log();
    expect(log.match(/(?<=^\[train-\S+\/train\] ).*/gm)).toEqual(['1', '2', '3', 'last']);
    expect(log).toContain('/train exited with 3');
  });

  test('keeps its Job when evicted, finds it again, and deletes it on a stop', async (t) => {
    const { space, submit } = await controllerFor(t);
    const flow = await submit(example('again', 'echo working; sleep 600'));
    const first = await waiting(flow, 'train');
    await first.printed('] working');
    await first.remove();
    await first.gone();
    const second = await waiting(flow, 'train');
    const [job, ...others] = await jobsOf(space, 'again');
    expect([await second.log(), others]).toEqual([
      expect.stringContaining(`reattaching to job.batch/${job.metadata.name}`),
      [],
    ]);
    await flow.patch({ spec: { shutdown: 'Stop' } });
    const pods = `${space.core}/pods?labelSelector=job-name=${job.metadata.name}`;
    await flow.until("the Job's pod to go", async () => (await get(pods)).items.length === 0);
    expect(await jobsOf(space, 'again')).toEqual([]);
  });

  test("deletes its object at the template's deadline, which the kubelet enforces", async (t) => {
    const { space, submit } = await controllerFor(t);
    const flow = await submit({
      templates: [waiter('late', { metadata: asks({ 'resource-on-stop': 'delete' }) })],
    });
    const step = await waiting(flow);
    await request('PATCH', step.path, { spec: { activeDeadlineSeconds: 1 } });
    expect((await step.ended()).messages.main).toContain('configmap./late was deleted');
    expect(await get(`${space.core}/configmaps/late`)).toBeUndefined();
  });

  test('gives its outputs to the exit hook of a stopped workflow', async (t) => {
    const { submit, version } = await controllerFor(t);
    t.skip(version < 4, 'before v4 a stopped step may end without its outputs');
    const hooks = { exit: say('{{steps.make.outputs.parameters.why}}') };
    const flow = await submit({
      templates: [
        { name: 'all', steps: [[{ name: 'make', template: 'make', hooks }]] },
        waiter('hooked', { outputs: parameterOutputs({ why: { jsonPath: '{.data.why}' } }) }),
        SAY,
      ],
    });
    await waiting(flow);
    await flow.patch({ spec: { shutdown: 'Stop' } });
    await flow.ended();
    expect(await (await flow.step('say')).log()).toBe('got quota\n');
  });

  const killProcess = async (step) => {
    const id = (await step.status('main')).containerID.split('//')[1];
    const pids = (await tool('ctr', 'tasks', 'ps', id)).stdout.match(/^\d+/gm);
    // The PIDs are the node's own.
    const script =
      'for pid; do if grep -q /libexec/ /proc/$pid/cmdline; then kill -9 $pid; fi; done';
    expect((await onNode('sh', '-c', script, 'sh', ...pids)).code).toBe(0);
  };
  test.for([
    [
      'container',
      (step) => step.signalFromOutside('main', 'SIGKILL'),
      '{.metadata.name}',
      'container',
    ],
    ['process', killProcess, '{.data.done}', 'unknown'],
  ])(
    'lets the workflow go on with its outputs when its %s is killed',
    async ([name, kill, jsonPath, value], t) => {
      const { submit } = await controllerFor(t);
      const flow = await submit({
        templates: [
          {
            name: 'all',
            steps: [
              [{ name: 'make', template: 'make', continueOn: { failed: true } }],
              [{ name: 'say', ...say('{{steps.make.outputs.parameters.out}}') }],
            ],
          },
          waiter(name, { outputs: parameterOutputs({ out: { jsonPath, default: 'unknown' } }) }),
          SAY,
        ],
      });
      const step = await waiting(flow);
      await step.reported();
      await kill(step);
      const { phase, node } = await flow.ended();
      expect([phase, node('make').outputs.exitCode]).toEqual(['Succeeded', '137']);
      expect(await (await flow.step('say')).log()).toBe(`got ${value}\n`);
    },
  );
});
