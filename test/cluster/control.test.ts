// `argoexec control` on real pods, with no controller: nothing but the command can end them.
import { describe, expect, test } from 'vitest';
import { BUSYBOX, get, request } from '../support/cluster/api.ts';
import { EXECUTOR_RULES, testNamespace } from '../support/cluster/namespace.ts';
import { grant, operator } from '../support/cluster/operator.ts';
import { startPod } from '../support/cluster/pods.ts';
import { containerOf, shell, stepPod } from '../support/cluster/step-pod.ts';
import { skipUnder } from '../support/cluster/variants.ts';
import { COMPLETED, isComplete, parameterOutputs, valuesOf } from '../support/task-result.ts';

const ARGO = 'workflows.argoproj.io';
const UPSTREAM = process.env.UPSTREAM_ARGOEXEC_IMAGE;
const LOOP = 'echo up; while :; do sleep 1 & wait; done';
const CHECKPOINT = {
  container: shell(`trap 'echo kept > /tmp/out; exit 3' TERM; ${LOOP}`),
  outputs: parameterOutputs({ checkpoint: '/tmp/out' }),
};
const DEAF = { container: shell(`trap '' TERM; ${LOOP}`) };
const NOW = ['--older-than', '0s'];

/** The step `name` of the workflow `flow`. Its pod's name is not its node's ID. */
async function addStep(space, name, template, { labels, change, env, ...options } = {}) {
  const variables = { ARGO_NODE_ID: `node-${name}`, ARGO_WORKFLOW_NAME: 'flow', ...env };
  const pod = stepPod(template, { name, env: variables, ...options });
  Object.assign(pod.metadata.labels, { [`${ARGO}/workflow`]: 'flow' }, labels);
  pod.metadata.annotations[`${ARGO}/node-id`] = `node-${name}`;
  pod.metadata.ownerReferences[0].name = 'flow';
  change?.(pod);
  return startPod(space, pod);
}

async function setUp(t, rules) {
  const space = await testNamespace(t, rules);
  const flow = `${space.argo}/workflows/flow`;
  const workflow = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', spec: {} };
  await request('POST', `${space.argo}/workflows`, { ...workflow, metadata: { name: 'flow' } });
  return { space, flow, control: await operator(t, space) };
}

async function untilUp(...steps) {
  for (const step of steps) {
    await step.printed('up');
    await step.running('main');
    await step.running('wait');
    await step.reported();
  }
}

const byPod = (rows, key) => Object.fromEntries(rows.map((row) => [row.pod || row.node, row[key]]));

describe.concurrent('control', () => {
  test('deadline moves the deadline, and refuses what could not hold', async (t) => {
    const { space, flow, control } = await setUp(t);
    const env = { ARGO_DEADLINE: '2090-01-01T00:00:00Z' };
    const free = await addStep(space, 'free', CHECKPOINT, { env });
    const capped = await addStep(space, 'capped', CHECKPOINT, {
      spec: { activeDeadlineSeconds: 900 },
    });
    await untilUp(free, capped);

    const { code, rows } = await control('deadline', 'flow', '2091-01-01T00:00:00Z');
    expect([code, byPod(rows, 'status')]).toEqual([1, { free: 'set', capped: 'refused' }]);
    expect(byPod(rows, 'message')).toEqual({
      free: 'deadline extended from 2090-01-01T00:00:00Z to 2091-01-01T00:00:00Z',
      capped: expect.stringContaining('the kubelet stops the pod at'),
    });
    const annotationOf = async (step) =>
      (await step.pod()).metadata.annotations[`${ARGO}/execution`];
    expect(await annotationOf(free)).toBe('{"deadline":"2091-01-01T00:00:00Z"}');
    expect(await annotationOf(capped)).toBeUndefined();

    await request('PATCH', flow, { spec: { activeDeadlineSeconds: 3600 } });
    const table = await control.table('deadline', '--pod', 'free', '+2h');
    expect(table.stdout).toMatch(
      /^WORKFLOW +POD +STATUS +MESSAGE\nflow +free +refused +the controller stops the workflow at .*\n$/,
    );
    const unable = await operator(t, space, { without: 'pods/exec' });
    for (const words of [['deadline', 'flow', '+1s'], ['terminate']]) {
      expect(await unable(...words, '--pod', 'free')).toMatchObject({
        code: 1,
        rows: [
          { status: 'failed', message: expect.stringContaining('get and create on pods/exec') },
        ],
      });
    }
    expect((await control('stop', 'other')).stderr).toContain('there is no workflow "other"');
    expect((await control('stop', 'flow', '--pod', 'node-free')).stderr).toContain(
      'has a pod "node-free"',
    );

    expect(await control('deadline', 'flow', '+2s', '--pod', 'free')).toMatchObject({ code: 0 });
    const { codes, messages, result } = await free.ended();
    expect([codes.main, messages.wait]).toEqual([3, 'Step exceeded its deadline']);
    expect(valuesOf(result)).toEqual({ checkpoint: 'kept' });
    expect((await capped.pod()).status.phase).toBe('Running');
  });

  test('wait follows the annotation through the downward API, and on SIGUSR2', async (t) => {
    const rules = [...EXECUTOR_RULES, { apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
    const { space } = await setUp(t, rules);
    const items = [{ path: 'annotations', fieldRef: { fieldPath: 'metadata.annotations' } }];
    const mounted = await addStep(space, 'mounted', CHECKPOINT, {
      volumes: [{ name: 'podmetadata', downwardAPI: { items } }],
      executor: { volumeMounts: [{ name: 'podmetadata', mountPath: '/argo/podmetadata' }] },
    });
    const signalled = await addStep(space, 'signalled', CHECKPOINT);
    await untilUp(mounted, signalled);
    const annotations = { [`${ARGO}/execution`]: '{"deadline":"0001-01-01T00:00:00Z"}' };
    for (const step of [mounted, signalled])
      await request('PATCH', step.path, { metadata: { annotations } });
    await signalled.kill('wait', 'USR2');
    for (const step of [mounted, signalled])
      expect(await step.ended()).toMatchObject({
        codes: { main: 3, wait: 0 },
        messages: { wait: 'terminated' },
      });
  });

  test('stop saves outputs, deletes only what is Pending and spares the exit handler', async (t) => {
    const { space, flow, control } = await setUp(t);
    const work = await addStep(space, 'work', CHECKPOINT);
    const handler = await addStep(space, 'handler', DEAF, {
      grace: 1,
      labels: { [`${ARGO}/on-exit`]: 'true' },
    });
    const pending = await addStep(space, 'pending', DEAF, {
      spec: { nodeSelector: { no: 'node' } },
    });
    // Its phase is Pending, but its command runs and has outputs to save.
    const half = await addStep(space, 'half', CHECKPOINT, {
      change: (pod) =>
        pod.spec.containers.push({
          name: 'absent',
          image: 'localhost/absent:1',
          imagePullPolicy: 'Never',
        }),
    });
    await untilUp(work, handler, half);

    const { code, rows } = await control('stop', 'flow');
    expect([code, byPod(rows, 'status')]).toEqual([
      0,
      { work: 'ended', handler: 'spared', pending: 'deleted', half: 'deleted' },
    ]);
    expect(await pending.pod()).toBeUndefined();
    expect((await work.pod()).status.phase).toBe('Failed');
    expect((await work.ended()).messages.wait).toBe('terminated');
    for (const result of [await work.result(), await half.result()])
      expect([isComplete(result), valuesOf(result)]).toEqual([true, { checkpoint: 'kept' }]);
    expect((await get(flow)).spec.shutdown).toBe('Stop');
    expect((await handler.pod()).status.phase).toBe('Running');

    expect(await control('terminate', 'flow')).toMatchObject({
      code: 0,
      rows: [{ pod: 'handler', message: 'main exited with 137, wait exited with 0' }],
    });
    expect(await control('stop', 'flow')).toMatchObject({ code: 0, rows: [] });
    expect((await get(flow)).spec.shutdown).toBe('Terminate');
  });

  test("serves pods of upstream's executor, and says what it can't do there", async (t) => {
    t.skip(!UPSTREAM, "needs upstream's image: set UPSTREAM_ARGOEXEC_IMAGE");
    skipUnder(t, ['gvisor'], "upstream's executor takes signals in another way under gVisor");
    const { space, control } = await setUp(t);
    const work = await addStep(space, 'work', CHECKPOINT, { image: UPSTREAM });
    const deaf = await addStep(space, 'deaf', DEAF, { image: UPSTREAM, grace: 2 });
    await untilUp(work, deaf);
    expect(await control('deadline', '--pod', 'work', '+1h')).toMatchObject({
      code: 1,
      rows: [{ status: 'refused', message: expect.stringContaining("upstream's executor") }],
    });
    const { code, rows } = await control('terminate', 'flow');
    expect([code, byPod(rows, 'message').deaf]).toEqual([
      0,
      expect.stringContaining('the kubelet had to stop it'),
    ]);
    const { result, messages } = await work.ended();
    expect([valuesOf(result), messages.wait]).toEqual([{ checkpoint: 'kept' }, undefined]);
  });

  test('sweep explains stuck steps, mends them only with --fix, and leaves healthy ones', async (t) => {
    const { space, flow, control } = await setUp(t);
    const healthy = await addStep(space, 'healthy', CHECKPOINT);
    const daemon = await addStep(space, 'daemon', CHECKPOINT);
    const killed = await addStep(space, 'killed', CHECKPOINT);
    const gone = await addStep(space, 'gone', DEAF);
    // With no emissary, nothing tells `wait` that the command has ended.
    const outlived = await addStep(space, 'outlived', DEAF, {
      change: (pod) => (containerOf(pod, 'main').command = ['true']),
    });
    const sidecar = await addStep(
      space,
      'sidecar',
      { container: shell('true') },
      {
        change: (pod) =>
          pod.spec.containers.push({
            name: 'injected',
            image: BUSYBOX,
            command: CHECKPOINT.container.command,
          }),
      },
    );
    await untilUp(healthy, daemon, killed, gone);
    for (const step of [killed, gone]) {
      await step.signalFromOutside('wait', 'SIGKILL');
      await step.terminated('wait');
    }
    await gone.remove(0);
    await outlived.terminated('main');
    await outlived.reported();
    await sidecar.terminated('wait');
    await sidecar.terminated('main');
    const nodes = {
      over: { phase: 'Succeeded', finishedAt: new Date().toISOString() },
      going: { phase: 'Running' },
      'node-daemon': { phase: 'Succeeded', boundaryID: 'over' },
      'node-healthy': {
        phase: 'Running',
        daemoned: true,
        boundaryID: 'going',
        finishedAt: new Date().toISOString(),
      },
    };
    await request('PATCH', flow, { status: { nodes } });

    const young = await control('sweep', '--older-than', '1h');
    expect(byPod(young.rows, 'problem')).toEqual({
      killed: 'wait-died',
      'node-gone': 'pod-deleted',
    });
    const found = await control('sweep', 'flow', ...NOW);
    expect([found.code, byPod(found.rows, 'problem')]).toEqual([
      0,
      {
        daemon: 'daemon-outlived',
        killed: 'wait-died',
        'node-gone': 'pod-deleted',
        outlived: 'wait-outlived',
        sidecar: 'sidecar-outlived',
      },
    ]);
    expect(byPod(found.rows, 'phase')['node-gone']).toBe('Error');
    expect((await control('sweep', ...NOW)).rows).toEqual(found.rows);
    expect((await control('sweep', '--pod', 'killed', ...NOW)).rows).toMatchObject([
      { pod: 'killed' },
    ]);

    const versions = async () => [(await healthy.pod()).metadata, await healthy.result()];
    const before = await versions();
    const fixed = await control('sweep', '--fix', ...NOW);
    expect([fixed.code, fixed.rows.map(({ status }) => status)]).toEqual([
      0,
      Array(5).fill('fixed'),
    ]);
    for (const step of [daemon, killed, gone, outlived])
      expect(isComplete(await step.result())).toBe(true);
    expect(await gone.result()).toMatchObject({ phase: 'Error', message: 'pod deleted' });
    expect(valuesOf(await daemon.result())).toEqual({ checkpoint: 'kept' });
    expect((await sidecar.ended()).codes.injected).toBe(3);
    expect((await control.table('sweep', '--fix', ...NOW)).stdout).toBe('Nothing is stuck.\n');
    expect(await versions()).toEqual(before);
  });

  test('sweep finds an agent and a GC pod that RBAC refuses', async (t) => {
    const { space, flow, control } = await setUp(t);
    const finalizers = [`${ARGO}/artifact-gc`];
    await request('PATCH', flow, { metadata: { finalizers } });
    const helper = (component, spec) => (pod) => {
      pod.metadata.labels[`${ARGO}/component`] = component;
      pod.spec = {
        restartPolicy: 'Never',
        containers: [{ name: 'main', ...shell('exit 64') }],
        ...spec,
      };
    };
    const unscheduled = { nodeSelector: { no: 'node' } };
    await grant(space, 'able', [
      {
        apiGroups: ['argoproj.io'],
        resources: ['workflowtasksets', 'workflowtasksets/status'],
        verbs: ['watch', 'patch'],
      },
    ]);
    await addStep(space, 'agent', DEAF, { change: helper('agent', unscheduled) });
    await addStep(space, 'able', DEAF, {
      change: helper('agent', { ...unscheduled, serviceAccountName: 'able' }),
    });
    await (await addStep(space, 'gc', DEAF, { change: helper('artifact-gc') })).ended();
    await request('POST', `${space.argo}/workflowtasksets`, {
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'WorkflowTaskSet',
      metadata: { name: 'flow' },
      spec: { tasks: { call: { name: 'call' } } },
    });

    const { code, rows } = await control('sweep', '--fix', ...NOW);
    expect([code, byPod(rows, 'status')]).toEqual([1, { agent: 'fixed', gc: 'failed' }]);
    expect(byPod(rows, 'message').gc).toContain('default may not list workflowartifactgctasks');
    expect((await get(`${space.argo}/workflowtasksets/flow`)).status.nodes.call).toEqual({
      phase: 'Error',
      message: expect.stringContaining('service account default may not watch workflowtasksets'),
    });
    await request('DELETE', flow);
    expect((await get(flow)).metadata.finalizers).toEqual(finalizers);
    expect(await control('sweep', '--fix', ...NOW)).toMatchObject({
      code: 0,
      rows: [{ pod: 'gc' }],
    });
    expect(await get(flow)).toBeUndefined();
  });

  // More than two pages. ARGOEXEC_MANY_RESULTS=5000 tries a large workflow.
  test('sweep reads every page of task results', async (t) => {
    const { space, control } = await setUp(t);
    const count = Number(process.env.ARGOEXEC_MANY_RESULTS ?? 1010);
    const labels = { [`${ARGO}/workflow`]: 'flow', [COMPLETED]: 'false' };
    const object = { apiVersion: 'argoproj.io/v1alpha1', kind: 'WorkflowTaskResult' };
    let made = 0;
    const make = async () => {
      while (made < count) {
        const metadata = { name: `node-${made++}`, labels };
        await request('POST', `${space.argo}/workflowtaskresults`, { ...object, metadata });
      }
    };
    await Promise.all(Array.from({ length: 8 }, make));
    const { code, rows } = await control('sweep', '--fix');
    expect([code, new Set(rows.map(({ node }) => node)).size]).toEqual([0, count]);
    expect((await control('sweep')).rows).toEqual([]);
  });
});
