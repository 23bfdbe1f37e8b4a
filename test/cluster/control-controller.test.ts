// `argoexec control` on workflows that Argo's own controller runs.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { get, request, tool } from '../support/cluster/api.ts';
import { sharedController, UPSTREAM_NEEDS } from '../support/cluster/controller.ts';
import { EXECUTOR_RULES } from '../support/cluster/namespace.ts';
import { grant, operator } from '../support/cluster/operator.ts';
import { followPod } from '../support/cluster/pods.ts';
import { labStore, shell } from '../support/cluster/step-pod.ts';
import { parameterOutputs, valuesOf } from '../support/task-result.ts';

const ARGO = 'workflows.argoproj.io';
const UPSTREAM = process.env.UPSTREAM_ARGOEXEC_IMAGE;
const env = { RECENTLY_STARTED_POD_DURATION: '1s' };
const controllers = {
  v1: sharedController({ env: { ...env, POD_NAMES: 'v1' } }),
  v2: sharedController({ env: { ...env, POD_NAMES: 'v2' } }),
};
const variable = 'ARGO_V3_CONTROLLER_BIN';
// A v4.1 controller makes a pod again that vanished with its result incomplete, and v3.4 doesn't
// wait for results. So nothing is stuck under those.
const onV3 = {
  v1: sharedController({ variable, since: 3.5, env: { ...env, POD_NAMES: 'v1' } }),
  v2: sharedController({ variable, since: 3.5, env: { ...env, POD_NAMES: 'v2' } }),
};
const onUpstream = sharedController({ image: UPSTREAM, since: UPSTREAM_NEEDS, env });

const LOOP = 'echo up; until [ -e /tmp/finish ]; do sleep 1 & wait; done';
const WORK = {
  name: 'work',
  container: shell(`trap 'echo kept > /tmp/out; exit 3' TERM; ${LOOP}; echo whole > /tmp/out`),
  outputs: parameterOutputs({ out: '/tmp/out' }),
};
const QUICK = { name: 'quick', container: shell('true') };
const inSteps = (...groups) => ({
  name: 'all',
  steps: groups.map((group) => [group].flat().map((name) => ({ name, template: name }))),
});
/** Makes the controller's kill sequence do nothing, as when it may not exec. */
const UNKILLABLE = {
  annotations: {
    [`${ARGO}/kill-cmd-main`]: '["true"]',
    [`${ARGO}/kill-cmd-wait`]: '["argoexec","version"]',
  },
};

test.concurrent(
  'paused lists the last attempt, which alone pauses, and no running step',
  async (t) => {
    const pause = (value) => ({ annotations: { 'argoexec-ts/pause-on-failure': value } });
    const { flow, control } = await begin(t, controllers.v2, {
      templates: [
        inSteps(['work', 'fail']),
        { ...WORK, metadata: pause('10m') },
        {
          name: 'fail',
          metadata: pause("{{= retries == '1' ? '10m' : '0' }}"),
          retryStrategy: { limit: '1' },
          container: shell('exit 7'),
        },
      ],
    });
    await working(flow);
    const rows = await flow.until('a pause', async () => {
      const found = (await sleep(1000).then(() => control('paused', flow.name))).rows;
      return found.length > 0 && found;
    });
    expect(rows).toMatchObject([
      {
        status: 'paused',
        message: expect.stringMatching(/^main is paused until 2\S+Z, after exit code 7$/),
      },
    ]);
    expect((await flow.get()).status.nodes[rows[0].node].displayName).toBe('fail(1)');
    await flow.patch({ spec: { shutdown: 'Terminate' } });
  },
);

async function begin(t, shared, spec) {
  const controller = await shared(t);
  const control = await operator(t, controller.space);
  return { flow: await controller.submit(spec), control, space: controller.space };
}

async function working(flow) {
  const step = await flow.step('work');
  await step.printed('up');
  await step.reported();
  await step.running('wait');
  await flow.until('the node to run', ({ status }) =>
    Object.values(status.nodes).some(
      (node) => node.templateName === 'work' && node.phase === 'Running',
    ),
  );
  return step;
}

/** Waits until sweep sees the problem, checks that the controller doesn't mend it, and fixes it. */
async function sweepAway({ flow, control }, problem, { holdsWorkflow = true } = {}) {
  const sweep = (...more) => control('sweep', flow.name, '--older-than', '0s', ...more);
  const isFound = async () => (await sweep()).rows.some((row) => row.problem === problem);
  await flow.until(problem, () => sleep(1500).then(isFound));
  // Several of the controller's rounds: only time can show that nothing happens.
  await sleep(5000);
  const { metadata } = await flow.get();
  expect(metadata.labels[`${ARGO}/completed`] === 'false' || 'finalizers' in metadata).toBe(
    holdsWorkflow,
  );
  const { code, rows } = await sweep('--fix');
  expect(rows).toContainEqual(expect.objectContaining({ problem, status: 'fixed' }));
  expect(code).toBe(0);
  return rows;
}

function upstream(t) {
  t.skip(!UPSTREAM, "needs upstream's image: set UPSTREAM_ARGOEXEC_IMAGE");
  return onUpstream(t);
}

describe.concurrent('control, with the controller', () => {
  describe.for(['v1', 'v2'])('and POD_NAMES %s', (names) => {
    test('gives a step a deadline', async (t) => {
      const { flow, control } = await begin(t, controllers[names], {
        templates: [inSteps('work'), WORK],
      });
      const step = await working(flow);
      const { rows } = await control('deadline', flow.name, '+2s');
      expect(rows).toMatchObject([{ pod: step.name, status: 'set' }]);
      expect(rows[0].pod === rows[0].node).toBe(names === 'v1');
      const { phase, node } = await flow.ended();
      expect([phase, valuesOf(node('work'))]).toEqual(['Failed', { out: 'kept' }]);
      expect((await step.ended()).messages.wait).toBe('Step exceeded its deadline');
    });

    test('completes a workflow whose pod vanished, as with a lost node', async (t) => {
      const started = await begin(t, onV3[names], { templates: [inSteps('work'), WORK] });
      const step = await working(started.flow);
      // Frozen, `wait` can't use its last moment to complete the result.
      const id = (await step.status('wait')).containerID.split('//')[1];
      expect(await tool('ctr', 'tasks', 'kill', '--all', '--signal', 'SIGSTOP', id)).toMatchObject({
        code: 0,
      });
      await step.remove(0);
      expect(await sweepAway(started, 'pod-deleted')).toMatchObject([{ phase: 'Error' }]);
      expect((await started.flow.ended()).node('work')).toMatchObject({
        phase: 'Error',
        message: 'pod deleted',
      });
    });
  });

  test("saves a retry's attempt by extending its deadline", async (t) => {
    const work = {
      ...WORK,
      retryStrategy: { limit: 1, backoff: { duration: '1', maxDuration: '45s' } },
      container: shell(`echo > /tmp/out; [ {{retries}} = 1 ] || exit 1; ${LOOP}`),
    };
    const { flow, control, space } = await begin(t, controllers.v2, { templates: [work] });
    await flow.until('the second attempt', ({ status }) =>
      Object.values(status?.nodes ?? {}).some(
        ({ name, phase }) => name.endsWith('(1)') && phase === 'Running',
      ),
    );
    const { rows } = await control('deadline', flow.name, '+1h');
    const [, old] = /^deadline extended from (\S+)/.exec(rows[0].message);
    await sleep(Date.parse(old) + 2000 - Date.now());
    await followPod(space, await get(`${space.core}/pods/${rows[0].pod}`)).exec(
      'main',
      'touch',
      '/tmp/finish',
    );
    expect((await flow.ended()).phase).toBe('Succeeded');
  });

  test('stops a workflow: nothing is retried, and the exit handler runs', async (t) => {
    const { flow, control } = await begin(t, controllers.v2, {
      onExit: 'quick',
      templates: [
        inSteps(['work', 'pending']),
        { ...WORK, retryStrategy: { limit: 3 } },
        { ...QUICK, name: 'pending', nodeSelector: { no: 'node' } },
        QUICK,
      ],
    });
    await working(flow);
    expect(await control('stop', flow.name)).toMatchObject({ code: 0 });
    const { phase, pods } = await flow.ended();
    expect([phase, pods('work').map(valuesOf)]).toEqual(['Failed', [{ out: 'kept' }]]);
    expect(pods('quick')).toMatchObject([{ phase: 'Succeeded' }]);
  });

  test('has nothing to mend after a pod was deleted gracefully', async (t) => {
    const { flow, control } = await begin(t, controllers.v2, { templates: [WORK] });
    await (await working(flow)).remove();
    expect(valuesOf((await flow.ended()).pods('work')[0])).toEqual({ out: 'kept' });
    expect(await control('sweep', flow.name)).toMatchObject({ code: 0, rows: [] });
  });

  test('sees a workflow end whose pod was deleted by force', async (t) => {
    const { flow, control } = await begin(t, onV3.v2, { templates: [WORK] });
    await (await working(flow)).remove(0);
    // `wait` often completes its result in the moment that the API server still takes its token.
    expect(await control('sweep', flow.name, '--fix')).toMatchObject({ stderr: '' });
    expect((await flow.ended()).pods('work')).toMatchObject([
      { phase: 'Error', message: 'pod deleted' },
    ]);
  });

  // From v3.7 on, the controller completes the workflow, and leaves the daemon's pod behind.
  describe.for([
    ['this executor and a v3.5 controller', onV3.v2],
    ["upstream's executor", upstream],
  ])('on %s, sweep completes a workflow', ([, shared]) => {
    test('whose daemon runs on', async (t) => {
      const daemon = { ...WORK, daemon: true, metadata: UNKILLABLE };
      const templates = [inSteps('work', 'quick'), daemon, QUICK];
      const started = await begin(t, shared, {
        templates,
        podSpecPatch: '{"terminationGracePeriodSeconds":2}',
      });
      const { version } = await shared(t);
      await sweepAway(started, 'daemon-outlived', { holdsWorkflow: version < 3.7 });
      expect((await (await started.flow.step('work')).ended()).codes).toMatchObject({ wait: 0 });
      expect((await started.flow.ended()).phase).toBe('Succeeded');
    });

    test('whose wait outlived main', async (t) => {
      // The emissary never starts, and so can't tell `wait` of its end.
      const container = shell('true', { workingDir: '/etc/passwd' });
      const started = await begin(t, shared, {
        templates: [{ name: 'work', metadata: UNKILLABLE, container }],
      });
      await sweepAway(started, 'wait-outlived');
      expect((await started.flow.ended()).phase).toBe('Failed');
    });
  });

  test('sweep completes a workflow whose executor was killed', async (t) => {
    const { space, version } = await upstream(t);
    t.skip(version === 3.7, `v${version} ends such a workflow by itself`);
    const rules = [
      ...EXECUTOR_RULES,
      { apiGroups: [''], resources: ['configmaps'], verbs: ['create', 'get'] },
    ];
    await grant(space, 'maker', rules);
    // The controller notices a killed `wait` by itself, but not the executor of a resource step.
    const manifest = '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"unready"}}';
    const resource = { action: 'create', manifest, successCondition: 'data.ready == yes' };
    const started = await begin(t, upstream, {
      serviceAccountName: 'maker',
      templates: [
        { name: 'work', resource, outputs: parameterOutputs({ out: { jsonPath: '{.data}' } }) },
      ],
    });
    const step = await started.flow.step('work');
    await step.reported();
    await step.running('main');
    await step.signalFromOutside('main', 'SIGKILL');
    await sweepAway(started, 'wait-died');
    expect((await started.flow.ended()).phase).toBe('Failed');
  });

  test('sweep ends a workflow whose agent RBAC refuses', async (t) => {
    const { space } = await upstream(t);
    await request('POST', `${space.core}/secrets`, {
      type: 'kubernetes.io/service-account-token',
      metadata: {
        name: 'default.service-account-token',
        annotations: { 'kubernetes.io/service-account.name': 'default' },
      },
    });
    const started = await begin(t, upstream, {
      templates: [{ name: 'call', http: { url: 'http://127.0.0.1:1' } }],
    });
    await sweepAway(started, 'agent-refused');
    expect(await started.flow.ended()).toMatchObject({
      phase: 'Error',
      message: expect.stringContaining('watch workflowtasksets'),
    });
  });

  test('sweep has artifacts collected again once the GC pod has its role', async (t) => {
    const { space, version } = await upstream(t);
    t.skip(version < 4.1, "this controller's GC pods don't say why they failed");
    const allow = (resources, verbs) => [{ apiGroups: ['argoproj.io'], resources, verbs }];
    await grant(space, 'collector', allow(['workflows'], ['get']));
    const artifacts = [{ name: 'file', path: '/etc/passwd', ...labStore(`${space.name}/gc.tgz`) }];
    const started = await begin(t, upstream, {
      artifactGC: { strategy: 'OnWorkflowCompletion', serviceAccountName: 'collector' },
      templates: [{ ...QUICK, outputs: { artifacts } }],
    });
    const { flow } = started;
    await flow.until('the GC to fail', ({ status }) =>
      status?.conditions?.some(({ type }) => type === 'ArtifactGCError'),
    );
    const tasks = ['workflowartifactgctasks', 'workflowartifactgctasks/status'];
    await grant(space, 'collector', allow(tasks, ['list', 'patch']), { exists: true });
    await sweepAway(started, 'gc-refused');
    await flow.until('the finalizer to go', ({ metadata }) => !metadata.finalizers);
    expect((await flow.ended()).pods('quick')[0].outputs.artifacts[0].deleted).toBe(true);
  });
});
