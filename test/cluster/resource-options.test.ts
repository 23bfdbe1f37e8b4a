// Resource steps as processes, on a custom resource whose status the test moves.
import { beforeAll, describe, expect, test } from 'vitest';
import { apiProxy } from '../support/cluster/api-proxy.ts';
import { BUSYBOX, get, NODE_IP, request } from '../support/cluster/api.ts';
import { EXECUTOR_RULES } from '../support/cluster/namespace.ts';
import { RESOURCE_RULES, resourceRules, workplace } from '../support/cluster/templates.ts';
import { eventually } from '../support/process.ts';
import { isComplete, parameterOutputs, valuesOf } from '../support/task-result.ts';

const GROUP = 'test.argoexec.example';
const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const TRAININGS = { apiGroups: [GROUP], resources: ['trainings'], verbs: ['*'] };
const FAILED = {
  conditions: [{ type: 'Failed', status: 'True', reason: 'NoGPU', message: 'none is free' }],
};
const DONE = { conditions: [{ type: 'Ready', status: 'True' }] };

beforeAll(async () => {
  if (!process.env.LAB_CGROUP || (await get(`${CRDS}/trainings.${GROUP}`))) return;
  const schema = {
    openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  };
  await request('POST', CRDS, {
    metadata: { name: `trainings.${GROUP}` },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: { kind: 'Training', plural: 'trainings' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
  await eventually('the kind', () => get(`/apis/${GROUP}/v1/trainings`), { everyMs: 200 });
});

/** The ID that the controller gives a node of the workflow `flow`. */
function nodeId(name) {
  const hash = Buffer.from(name).reduce(
    (at, byte) => Math.imul(at ^ byte, 0x01000193) >>> 0,
    0x811c9dc5,
  );
  return `flow-${hash}`;
}

async function setUp(t, rules = [...resourceRules(), ...RESOURCE_RULES]) {
  const place = await workplace(t, [...rules, TRAININGS]);
  const path = `/apis/${GROUP}/v1/namespaces/${place.space.name}/trainings`;
  /** Starts a step, and waits until it waits. */
  const train = async ({
    metadata = { name: 'a' },
    action = 'create',
    options = {},
    node,
    ...more
  } = {}) => {
    const annotations = Object.entries(options).map(([name, value]) => [
      `argoexec-ts/${name}`,
      value,
    ]);
    const resource = {
      action,
      manifest: JSON.stringify({ apiVersion: `${GROUP}/v1`, kind: 'Training', metadata }),
      successCondition: 'expr: any(status.conditions, .type == "Ready" && .status == "True")',
      failureCondition: 'expr: any(status.conditions, .type == "Failed")',
    };
    const main = place.step(
      {
        name: 'train',
        resource,
        metadata: { annotations: Object.fromEntries(annotations) },
        ...more,
      },
      {
        RESOURCE_STATE_CHECK_INTERVAL: '100ms',
        ...(node && { ARGO_NODE_ID: nodeId(node), ARGO_WORKFLOW_UID: 'uid' }),
      },
    );
    await Promise.race([main.printed('waiting: ').catch(() => {}), main.ended]);
    return main;
  };
  return {
    ...place,
    path,
    train,
    all: async () => (await get(path)).items.map(({ metadata }) => metadata),
    move: (status, name = 'a') => request('PATCH', `${path}/${name}`, { status }),
  };
}

async function terminate(main) {
  main.kill('SIGTERM');
  return main.ended;
}

describe.concurrent('a step that fails', () => {
  const outputs = parameterOutputs({
    name: { jsonPath: '{.metadata.name}' },
    reason: { jqFilter: '.status.conditions[0].reason', default: 'unknown' },
    broken: { jqFilter: '.metadata.name | tonumber', default: '0' },
  });

  test.for([
    [
      'its failure condition',
      ({ move }) => move(FAILED),
      'NoGPU',
      'evaluated true: NoGPU: none is free\n',
    ],
    ['a deletion', ({ path }) => request('DELETE', `${path}/a`), 'unknown', 'has been deleted'],
    ['a stop', (_place, main) => main.kill('SIGTERM'), 'unknown', 'told to stop'],
  ])('by %s reports the last state seen, or the defaults', async ([, end, reason, message], t) => {
    const place = await setUp(t);
    const main = await place.train({ outputs });
    await end(place, main);
    const { code, stderr, result } = await main.ended;
    expect([code, isComplete(result), valuesOf(result)]).toEqual([
      64,
      true,
      { name: 'a', reason, broken: '0' },
    ]);
    expect(stderr).toContain(message);
  });

  test('leaves the message alone for a retry expression that reads it', async (t) => {
    const { train, move } = await setUp(t);
    const main = await train({
      retryStrategy: { expression: 'lastRetry.message endsWith "true"' },
    });
    await move(FAILED);
    expect((await main.ended).stderr).toMatch(
      /reason="NoGPU: none is free"\nError: .*evaluated true\n$/,
    );
  });
});

describe.concurrent('resource-reattach', () => {
  const attempt = (node, more) => ({
    node,
    options: { 'resource-reattach': 'true' },
    retryStrategy: { limit: '3' },
    ...more,
  });

  test("takes its own running or succeeded object, and never another step's or a failed one", async (t) => {
    const { train, all, move } = await setUp(t);
    const start = (node) => train(attempt(node, { metadata: { generateName: 'a-' } }));
    await terminate(await start('flow.llama-7b(0)'));
    const [first] = await all();
    await terminate(await start('flow.llama-7b(1)'));
    expect(await all()).toHaveLength(1);
    await move(FAILED, first.name);
    await terminate(await start('flow.llama-7b(2)'));
    await move(DONE, (await all()).find(({ uid }) => uid !== first.uid).name);
    expect((await (await start('flow.llama-7b(3)')).ended).code).toBe(0);
    expect(await all()).toHaveLength(2);
    await terminate(await start('flow.llama-3b(0)'));
    expect(await all()).toHaveLength(3);
  });

  test.for(['create', 'apply'])(
    '%s replaces its failed object if the name is fixed',
    async (action, t) => {
      const { train, all, move } = await setUp(t);
      await terminate(await train(attempt('flow.a(0)', { action })));
      const { metadata } = await move(FAILED);
      const main = await train(attempt('flow.a(1)', { action }));
      expect((await all())[0].uid).not.toBe(metadata.uid);
      await move(DONE);
      expect((await main.ended).code).toBe(0);
    },
  );
});

test.concurrent('resource-on-stop spares an object that apply only changed', async (t) => {
  const { space, path, train, all } = await setUp(t);
  const workflow = {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Workflow',
    metadata: { name: 'flow' },
  };
  await request('POST', `${space.argo}/workflows`, {
    ...workflow,
    spec: { shutdown: 'Terminate' },
  });
  await request('POST', path, {
    apiVersion: `${GROUP}/v1`,
    kind: 'Training',
    metadata: { name: 'old' },
  });
  for (const name of ['old', 'new']) {
    await terminate(
      await train({
        action: 'apply',
        metadata: { name },
        options: { 'resource-on-stop': 'delete' },
      }),
    );
  }
  expect((await all()).map(({ name }) => name)).toEqual(['old']);
});

describe.concurrent('resource-logs', () => {
  const options = { 'resource-logs': 'true' };
  const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [
    { apiVersion, kind, name, uid },
  ];
  const addPod = (space, name, owner, container, spec) =>
    request('POST', `${space.core}/pods`, {
      metadata: { name, ownerReferences: owner && ownedBy(owner) },
      spec: {
        containers: [{ name: 'c', image: BUSYBOX, imagePullPolicy: 'Never', ...container }],
        restartPolicy: 'Never',
        ...spec,
      },
    });

  test('shows each line of a grandchild once, through a restart and broken streams', async (t) => {
    const { space, path, config, saveConfig, train, move } = await setUp(t);
    const proxy = await apiProxy(t);
    const port = proxy.executor.env[1].value;
    config.clusters[0].cluster.server = `https://${NODE_IP}:${port}`;
    saveConfig();
    let broken = 0;
    proxy.fault = ({ url }, response) => {
      if (url.includes('follow=true')) setTimeout(() => (broken++, response.destroy()), 400);
    };
    const main = await train({ options });
    const parent = await request('POST', `${space.core}/configmaps`, {
      metadata: { name: 'between', ownerReferences: ownedBy(await get(`${path}/a`)) },
    });
    const script =
      'for n in $(seq 30); do echo same; echo $n; usleep 70000; done; mkdir /v/ran 2>/dev/null && exit 1; echo end';
    const volumeMounts = [{ name: 'v', mountPath: '/v' }];
    await addPod(
      space,
      'own',
      parent,
      { command: ['sh', '-c', script], volumeMounts },
      { restartPolicy: 'OnFailure', volumes: [{ name: 'v', emptyDir: {} }] },
    );
    await addPod(space, 'stranger', undefined, { command: ['echo', 'secret'] });
    await addPod(space, 'stuck', parent, { image: 'localhost/absent:1' });
    const patience = { limitMs: 240_000, everyMs: 400 };
    await eventually(
      'the cause',
      () => main.output().includes("stuck/c can't start: ErrImageNeverPull"),
      patience,
    );
    await eventually(
      'the second run',
      async () => (await get(`${space.core}/pods/own`)).status.phase === 'Succeeded',
      patience,
    );
    await move(DONE);
    const run = Array.from({ length: 30 }, (_, at) => ['same', at + 1]).flat();
    expect((await main.ended).stdout).toBe(
      [...run, ...run, 'end'].map((line) => `[own/c] ${line}\n`).join(''),
    );
    expect(broken).toBeGreaterThan(0);
  });

  test('without the right to read pods, warns once and succeeds', async (t) => {
    const { train, move } = await setUp(t, EXECUTOR_RULES);
    const main = await train({ options });
    await move(DONE);
    const { code, stderr } = await main.ended;
    expect([code, stderr.match(/level=WARN.*/g)]).toEqual([
      0,
      [expect.stringContaining('resources: [pods, pods/log]')],
    ]);
  });
});
