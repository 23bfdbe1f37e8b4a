// `argoexec doctor` against the real API server, as an account that has only the shipped ClusterRole.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { request } from '../support/cluster/api.ts';
import { EXECUTOR_RULES, testNamespace } from '../support/cluster/namespace.ts';
import { grant, programAs } from '../support/cluster/operator.ts';
import { RESOURCE_RULES } from '../support/cluster/templates.ts';
import { imageRegistry } from '../support/image-registry.ts';
import { eventually, start } from '../support/process.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const { rules: READ_RULES } = parse(readFileSync('platform/kubernetes/doctor-role.yaml', 'utf8'));
const CONFIG = 'workflow-controller-configmap';
/** No check asks a registry about it: those that would, name an image of the test's own registry. */
const PRESENT = 'localhost/argoexec:old';
const LINUX = { os: 'linux', architecture: 'amd64' };
const secret = (key, name = 'store') => ({ name, key });
const S3 = {
  endpoint: 'minio:9000',
  bucket: 'b',
  accessKeySecret: secret('user'),
  secretKeySecret: secret('password'),
};
const SETTINGS = { executor: { image: PRESENT }, artifactRepository: { s3: S3 } };

const LAYOUTS = {
  'one key': (settings) => ({ config: stringify(settings) }),
  'a key a setting': (settings) =>
    Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, stringify(value)])),
};

async function create(t, path, object) {
  const { metadata } = await request('POST', path, object);
  t.onTestFinished(() => request('DELETE', `${path}/${metadata.name}`));
}

async function isAllowed(space, account, resourceAttributes) {
  const spec = {
    user: `system:serviceaccount:${space.name}:${account}`,
    groups: ['system:serviceaccounts', `system:serviceaccounts:${space.name}`],
    resourceAttributes: { namespace: space.name, ...resourceAttributes },
  };
  const review = await request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', {
    spec,
  });
  return review.status.allowed;
}

/** A namespace with Argo's ConfigMap and its Deployment, which has no replica. */
async function setUp(
  t,
  { data = LAYOUTS['one key'](SETTINGS), version = 'v4.1.2', args = [], rules, without = [] } = {},
) {
  // A variant's labels would change the findings.
  const space = await testNamespace(t, rules, 'plain');
  const labels = { app: 'controller' };
  const container = {
    name: 'c',
    image: `localhost/workflow-controller:${version}`,
    args: ['--namespaced', ...args],
  };
  await request('POST', `/apis/apps/v1/namespaces/${space.name}/deployments`, {
    metadata: { name: 'argo' },
    spec: {
      replicas: 0,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
    },
  });
  await request('POST', `${space.core}/configmaps`, { metadata: { name: CONFIG }, data });

  const metadata = { name: `doctor-${space.name}` };
  await request('POST', `${space.core}/serviceaccounts`, { metadata: { name: 'doctor' } });
  await create(t, `${RBAC}/clusterroles`, {
    metadata,
    rules: READ_RULES.map((rule) => ({
      ...rule,
      resources: rule.resources.filter((each) => !without.includes(each)),
    })).filter(({ resources }) => resources.length > 0),
  });
  await create(t, `${RBAC}/clusterrolebindings`, {
    metadata,
    roleRef: { kind: 'ClusterRole', ...metadata },
    subjects: [{ kind: 'ServiceAccount', name: 'doctor', namespace: space.name }],
  });
  await eventually('the role to hold', () =>
    isAllowed(space, 'doctor', { resource: 'configmaps', verb: 'get' }),
  );

  const argoexec = await programAs(t, space, 'doctor');
  /** `of` gives a check's lines, each as `status: message; fix`. */
  const doctor = async (...flags) => {
    const { code, stdout, stderr } = await argoexec('doctor', '-o', 'json', ...flags);
    // A busy API server makes it ask again.
    expect(stderr.replaceAll(/^.*level=WARN msg="failed to GET .*timeout"\n/gm, '')).toBe('');
    const rows = JSON.parse(stdout);
    const of = (name) =>
      rows
        .filter(({ check }) => check === name)
        .map(({ status, message, fix }) => `${status}: ${message}; ${fix}`)
        .join('\n');
    return { code, rows, of };
  };
  const configure = async (settings) =>
    request('PATCH', `${space.core}/configmaps/${CONFIG}`, {
      data: LAYOUTS['one key']({ ...SETTINGS, ...settings }),
    });
  return { space, argoexec, doctor, configure };
}

describe.concurrent('doctor', () => {
  test.for([
    ['one key', 'executor.image inside data.config'],
    ['a key a setting', 'image inside data.executor'],
  ])(
    'passes a sound namespace whose ConfigMap has %s, and says where the image goes',
    async ([layout, place], t) => {
      const { argoexec, doctor } = await setUp(t, { data: LAYOUTS[layout](SETTINGS) });
      const { code, rows, of } = await doctor();
      const checks = [
        'controller',
        'config',
        'image',
        'rights',
        'artifacts',
        'pod-security',
        'nodes',
        'masking',
        'retries',
        'switch-back',
      ];
      expect([code, rows]).toMatchObject([0, checks.map((check) => ({ check, status: 'ok' }))]);
      expect(of('image')).toContain(`to switch, set ${place}`);
      expect(of('artifacts')).toContain('s3 bucket "b"');
      const { stdout } = await argoexec('doctor');
      expect(
        stdout
          .trimEnd()
          .split('\n')
          .map((line) => line.split(' ')[0]),
      ).toEqual(['CHECK', ...checks]);
      expect(new Set(READ_RULES.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list']));
    },
  );

  const BROKEN = [
    [
      { config: 'parallelism: 3\n', executor: `image: ${PRESENT}\n` },
      'has "executor" beside "config"',
    ],
    [{ executor: `image: ${PRESENT}` }, "can't read data.executor"],
  ];
  test.for(BROKEN)('fails a ConfigMap that stops the controller (%#)', async ([data, cause], t) => {
    const { code, of } = await (await setUp(t, { data })).doctor();
    expect([code, of('config').split(':')[0]]).toEqual([1, 'fail']);
    expect(of('config')).toContain(cause);
  });

  test.for(BROKEN)('the real controller does exit on it (%#)', async ([data], t) => {
    const program = process.env.ARGO_CONTROLLER_BIN;
    t.skip(!program, "needs Argo's controller: set ARGO_CONTROLLER_BIN");
    const { space } = await setUp(t, { data });
    const env = { KUBECONFIG: process.env.KUBECONFIG, LEADER_ELECTION_DISABLE: 'true' };
    const { code, stderr } = await start(t, [program, '--namespaced', '-n', space.name], { env })
      .ended;
    expect([code, stderr]).toEqual([1, expect.stringMatching(/only have one item|mapping values/)]);
  });

  test('fails an old controller, and a flag that overrides the ConfigMap', async (t) => {
    const args = ['--executor-image', 'localhost/helm:1'];
    const { of } = await (await setUp(t, { version: 'v3.3.10', args })).doctor();
    expect(of('controller')).toMatch(/^fail: .* is v3.3.10; upgrade/);
    expect(of('image')).toMatch(/^fail: .*steps get localhost\/helm:1.*; set --executor-image/);
  });

  test("agrees with the API server on each account's rights", async (t) => {
    const { space, doctor } = await setUp(t);
    const [rule] = EXECUTOR_RULES;
    const user = (name) => ({ kind: 'User', name: `system:serviceaccount:${space.name}:${name}` });
    const accounts = {
      'create-only': [{ ...rule, verbs: ['create'] }],
      'by-name': [{ ...rule, resourceNames: ['one'] }],
      'other-group': [{ ...rule, apiGroups: [''] }],
      'two-rules': [
        { ...rule, verbs: ['create'] },
        { ...rule, verbs: ['patch'] },
      ],
      stars: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
    };
    for (const [name, rules] of Object.entries(accounts)) {
      const [metadata, rbac] = [{ name }, `${RBAC}/namespaces/${space.name}`];
      await request('POST', `${space.core}/serviceaccounts`, { metadata });
      await request('POST', `${rbac}/roles`, { metadata, rules });
      const subjects = [name === 'stars' ? user(name) : { kind: 'ServiceAccount', name }];
      await request('POST', `${rbac}/rolebindings`, {
        metadata,
        roleRef: { kind: 'Role', name },
        subjects,
      });
    }
    const names = [...Object.keys(accounts), 'absent'];
    await request('POST', `${space.argo}/workflows`, {
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'Workflow',
      metadata: { name: 'flow' },
      spec: { templates: names.map((name) => ({ name, serviceAccountName: name, container: {} })) },
    });
    const may = (name, verb) =>
      isAllowed(space, name, { group: 'argoproj.io', resource: 'workflowtaskresults', verb });
    await eventually('the last role to hold', () => may('stars', 'patch'));
    const wanted = [];
    for (const name of names) {
      const status = (await may(name, 'create')) && (await may(name, 'patch')) ? 'ok' : 'fail';
      wanted.push(expect.stringContaining(`${status}: service account ${name} `));
    }
    const { code, of } = await doctor();
    expect([code, of('rights').split('\n')]).toEqual([1, wanted]);
    expect(of('rights')).toContain('create-only may not patch workflowtaskresults; apply');
    expect((await doctor('--service-account', 'default')).code).toBe(0);
  });

  test("names a missing Secret or key, in the namespace's own repository too", async (t) => {
    const { space, doctor, configure } = await setUp(t);
    await configure({ artifactRepository: { s3: { ...S3, secretKeySecret: secret('pasword') } } });
    expect((await doctor()).of('artifacts')).toMatch(/^fail: .*store has no key "pasword"/);
    await request('POST', `${space.core}/configmaps`, {
      metadata: {
        name: 'artifact-repositories',
        annotations: { 'workflows.argoproj.io/default-artifact-repository': 'own' },
      },
      data: {
        own: stringify({ gcs: { bucket: 'g', serviceAccountKeySecret: secret('json', 'gcs') } }),
      },
    });
    expect((await doctor()).of('artifacts')).toContain(
      `fail: there is no Secret ${space.name}/gcs`,
    );
  });

  test('says "unknown" of what it may not read, and goes on', async (t) => {
    const { code, rows, of } = await (
      await setUp(t, { without: ['secrets', 'nodes', 'roles'] })
    ).doctor();
    const unknown = new Set(
      rows.filter(({ status }) => status === 'unknown').map(({ check }) => check),
    );
    expect([code, [...unknown]]).toEqual([0, ['rights', 'artifacts', 'nodes']]);
    expect(of('nodes')).toContain('doctor-role.yaml');
  });

  test("says ok of nothing that depends on a controller or on workflows that it didn't see", async (t) => {
    const { space, doctor } = await setUp(t, { without: ['workflows'] });
    await request('DELETE', `/apis/apps/v1/namespaces/${space.name}/deployments/argo`);
    const { code, rows } = await doctor('--controller-namespace', space.name);
    const unknown = rows.filter(({ status }) => status === 'unknown').map(({ check }) => check);
    expect([code, unknown]).toEqual([
      0,
      ['controller', 'config', 'image', 'rights', 'resources', 'retries', 'switch-back'],
    ]);
  });

  test("names the controller's Secrets until mask-variables covers them", async (t) => {
    const { doctor, configure } = await setUp(t);
    const mainContainer = {
      env: [
        { name: 'TOKEN', valueFrom: { secretKeyRef: secret('password') } },
        { name: 'PLAIN', value: 'x' },
      ],
      envFrom: [{ prefix: 'S3_', secretRef: { name: 'store' } }],
    };
    await configure({ mainContainer });
    expect((await doctor()).of('masking')).toMatch(
      /^warn: .*mask-variables: "TOKEN,S3_password,S3_user"/,
    );
    const env = [{ name: 'ARGOEXEC_MASK_VARIABLES', value: 'TOKEN, S3_*' }];
    await configure({ mainContainer, executor: { image: PRESENT, env } });
    expect((await doctor()).of('masking')).toMatch(/^ok/);
  });

  test("lists the templates that rely on this executor, and the rights that a resource's options lack", async (t) => {
    const { space, doctor } = await setUp(t);
    const annotations = {
      'argoexec-ts/resource-logs': 'true',
      'argoexec-ts/resource-on-stop': 'delete',
      'argoexec-ts/resource-reattach': 'True',
    };
    const manifest =
      'metadata:\n  name: {{workflow.name}}\n  ownerReferences:\n  - name: a\n    kind: Other\napiVersion: batch/v1\nkind: Job\n';
    await request('POST', `${space.argo}/workflowtemplates`, {
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'WorkflowTemplate',
      metadata: { name: 'jobs' },
      spec: {
        retryStrategy: { expression: 'lastRetry.message endsWith "(exit code 1)"' },
        templates: [
          { name: 'plain', container: {} },
          {
            name: 'job',
            metadata: { annotations },
            resource: { action: 'create', manifest, successCondition: 'expr: status.ready > 0' },
          },
        ],
      },
    });
    const { code, of } = await doctor();
    expect([
      code,
      of('resources')
        .split('\n')
        .map((line) => /^fail: .* may not (.*), which/.exec(line)?.[1]),
    ]).toEqual([
      1,
      ['list pods or get pods/log', 'get pods or get workflows or delete jobs', 'list jobs'],
    ]);
    expect(of('retries')).toMatch(/^warn: .*workflowtemplate\/jobs/);
    expect(of('switch-back')).toMatch(
      /^warn: workflowtemplate\/jobs: template job uses argoexec-ts\/resource-logs, .*successCondition;.*$/,
    );
    await grant(space, 'default', RESOURCE_RULES, { exists: true });
    expect((await doctor()).of('resources')).toMatch(/^(ok: .*\n?){3}$/);
  });

  test('refuses a mistyped namespace', async (t) => {
    const { space, argoexec } = await setUp(t);
    const { code, stderr } = await argoexec('doctor', '-n', `${space.name}x`);
    expect([code, stderr]).toEqual([64, expect.stringContaining(`"${space.name}x" not found`)]);
  });

  test("holds the executor's containers and the image's user to restricted Pod Security", async (t) => {
    const [{ space, doctor, configure }, push] = [await setUp(t), await imageRegistry(t)];
    const [root, nonRoot] = [await push('root', [LINUX]), await push('nonroot', [LINUX], '8737')];
    await request('PATCH', space.core, {
      metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
    });
    const verdict = async (image) => (await doctor('--image', image)).of('pod-security');
    const first = await verdict(nonRoot);
    expect(first).toMatch(/^fail: .*refuses the executor's containers/);

    // The fix is taken from the message, and the API server must admit a container with it.
    const securityContext = parse(/add (\{.*\}) to/.exec(first)[1]);
    const containers = [{ name: 'wait', image: nonRoot, securityContext }];
    await request('POST', `${space.core}/pods?dryRun=All`, {
      metadata: { name: 'p' },
      spec: { containers },
    });
    await configure({ executor: { image: PRESENT, securityContext } });
    expect(await verdict(nonRoot)).toMatch(/^ok/);
    expect(await verdict(root)).toMatch(/^fail: .*would run as user 0; use the non-root image/);
    expect(await verdict(`${root}x`)).toMatch(/^unknown: .*404/);
  });
});

// Alone, since a node belongs to the whole cluster.
test('doctor fails Windows nodes that the image has nothing for', async (t) => {
  const [{ space, doctor }, push] = [await setUp(t), await imageRegistry(t)];
  const windows = (version) => ({ os: 'windows', architecture: 'amd64', 'os.version': version });
  const labels = {
    'kubernetes.io/os': 'windows',
    'kubernetes.io/arch': 'amd64',
    'node.kubernetes.io/windows-build': '10.0.20348',
  };
  await create(t, '/api/v1/nodes', {
    metadata: { name: `windows-${space.name}`, labels },
    spec: { unschedulable: true },
  });
  const verdict = async (...image) => (await doctor('--image', await push(...image))).of('nodes');
  const lacking = /^fail: .*no image for windows\/amd64 10.0.20348, so no step can start on 1 of 2/;
  expect(await verdict('linux', [LINUX])).toMatch(lacking);
  expect(await verdict('2019', [LINUX, windows('10.0.17763.100')])).toMatch(lacking);
  expect(await verdict('2022', [LINUX, windows('10.0.20348.100')])).toMatch(/^ok/);
});
