import { describe, expect, test } from 'vitest';
import { ownerMark } from '../../src/artifacts/save/owner.ts';
import { TaskGroup } from '../../src/base/task-group.ts';
import { bytesOf } from '../../src/tree/item.ts';
import { get, IMAGE, request } from '../support/cluster/api.ts';
import { sharedController } from '../support/cluster/controller.ts';
import { EXECUTOR_RULES, testNamespace } from '../support/cluster/namespace.ts';
import { followPod } from '../support/cluster/pods.ts';
import { labStore, shell } from '../support/cluster/step-pod.ts';
import { keysUnder, put, storePod } from '../support/stores/context.ts';

/** 10,000 take minutes at a tenth of a core. */
const COUNT = Number(process.env.ARGOEXEC_GC_ARTIFACTS ?? 200);
const rules = [
  ...EXECUTOR_RULES,
  { apiGroups: ['argoproj.io'], resources: ['workflowartifactgctasks'], verbs: ['list', 'watch'] },
  { apiGroups: ['argoproj.io'], resources: ['workflowartifactgctasks/status'], verbs: ['patch'] },
];
const controller = sharedController({ rules });

function openLabStore(t) {
  const pod = storePod(t);
  pod.secret('user', process.env.LAB_S3_ACCESS_KEY);
  pod.secret('password', process.env.LAB_S3_SECRET_KEY);
  return pod.open(labStore('any'));
}

/** Runs a pod like the controller's on one task. */
async function collect(space, artifactsByNode) {
  await request('POST', `${space.argo}/workflowartifactgctasks`, {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'WorkflowArtifactGCTask',
    metadata: { name: 'task', labels: { 'workflows.argoproj.io/artifact-gc-pod': '42' } },
    spec: { artifactsByNode },
  });
  const main = {
    name: 'main',
    image: IMAGE,
    imagePullPolicy: 'Never',
    args: ['artifact', 'delete', '--loglevel', 'info'],
    env: [{ name: 'ARGO_ARTIFACT_POD_NAME', value: '42' }],
    resources: { limits: { cpu: '100m', memory: '64Mi' } },
    securityContext: { runAsUser: 8737, readOnlyRootFilesystem: true },
    volumeMounts: [{ name: 'store', mountPath: '/argo/secret/store' }],
  };
  const volumes = [{ name: 'store', secret: { secretName: 'store' } }];
  const metadata = { name: 'gc', annotations: {} };
  const spec = { restartPolicy: 'Never', containers: [main], volumes };
  await request('POST', `${space.core}/pods`, { metadata, spec });
  const { codes, messages } = await followPod(space, { metadata }).ended(400_000);
  const { status } = await get(`${space.argo}/workflowartifactgctasks/task`);
  return { code: codes.main, message: messages.main, results: status?.artifactResultsByNode };
}

describe.concurrent('artifact delete', () => {
  test("deletes many artifacts within a GC pod's limits, and nothing else", async (t) => {
    const space = await testNamespace(t, rules);
    const store = await openLabStore(t);
    const at = (name) => `${space.name}/${name}`;
    const names = Array.from({ length: COUNT }, (_, index) => `a${index}`);
    // By key, the node and the artifact that its mark names.
    const kept = {
      'folder-beside/x': ['node', 'folder'],
      'folder.txt': [],
      'folder/last-month': [],
      'folder/model': ['node', 'model'],
      'folder/replaced': ['later', 'folder'],
      'packed/other': [],
      replaced: ['later', 'replaced'],
    };
    const doomed = {
      // A store deletes a missing object like any other, so a large run needs no long preparation.
      ...Object.fromEntries(names.slice(0, 200).map((name) => [name, []])),
      'folder/x': ['node', 'folder'],
      'folder/sub/y': ['node', 'folder'],
      file: [],
    };
    await using puts = new TaskGroup(8);
    for (const [key, [nodeId, name]] of Object.entries({ ...kept, ...doomed })) {
      const owner = nodeId && ownerMark({ workflowUid: '', nodeId }, name);
      const size = { size: 1, isExact: true };
      await puts.start(() => store.write(at(key), bytesOf(Buffer.from('x')), size, { owner }));
    }
    await puts.finish();
    const entry = (name, more) => [name, { name, s3: { key: at(name) }, ...more }];
    const unpacked = ['folder', 'file'].map((name) => entry(name, { archive: { none: {} } }));
    const entries = [
      ...names.map((name) => entry(name)),
      ...unpacked,
      entry('packed'),
      entry('replaced'),
    ];
    const artifacts = Object.fromEntries(entries);
    const { code, results } = await collect(space, {
      node: { archiveLocation: labStore('unused'), artifacts },
    });
    expect(code).toBe(0);
    const successes = Object.values(results.node.artifactResults).filter((each) => each.success);
    expect(successes).toHaveLength(entries.length);
    expect(await keysUnder(store, at(''))).toEqual(Object.keys(kept).map(at));
  });

  test.for([
    ['a refusal', labStore('x', { bucket: 'absent' }), 0, 'NoSuchBucket'],
    ['a whole bucket', labStore('/'), 0, 'the key names the whole bucket'],
    ['no location', { s3: { key: 'x' } }, 64, 'template artifact location not set'],
  ])('reports %s, and deletes the rest', async ([, location, exitCode, text], t) => {
    const space = await testNamespace(t, rules);
    const artifacts = {
      bad: { name: 'bad', ...location },
      good: { name: 'good', ...labStore(space.name) },
    };
    const { code, results } = await collect(space, { node: { artifacts } });
    expect(code).toBe(exitCode);
    expect(results.node.artifactResults).toEqual({
      bad: { name: 'bad', error: expect.stringContaining(text) },
      good: { name: 'good', success: true },
    });
  });

  test("lets the controller mark a workflow's artifacts as deleted", async (t) => {
    const { submit, space } = await controller(t);
    const output = (name, more) => ({
      name,
      path: '/tmp/d',
      ...labStore(`${space.name}/${name}`),
      ...more,
    });
    const artifacts = [
      output('packed'),
      output('folder', { archive: { none: {} } }),
      { ...output('folder/kept', { artifactGC: { strategy: 'Never' } }), name: 'kept' },
    ];
    const store = await openLabStore(t);
    await put(store, `${space.name}/folder/old`, 'x');
    const container = shell('mkdir /tmp/d; echo a >/tmp/d/a; echo b >/tmp/d/b');
    const flow = await submit({
      artifactGC: { strategy: 'OnWorkflowCompletion' },
      templates: [{ name: 'make', container, outputs: { artifacts } }],
    });
    await flow.until('two deleted artifacts', ({ status }) => {
      const reported = status?.nodes?.[flow.name]?.outputs?.artifacts ?? [];
      return reported.filter(({ deleted }) => deleted).length === 2;
    });
    expect(await keysUnder(store, space.name)).toEqual(
      ['kept', 'old'].map((name) => `${space.name}/folder/${name}`),
    );
  });
});
