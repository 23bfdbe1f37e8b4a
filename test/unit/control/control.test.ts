import { brotliCompressSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { Cluster } from '../../../src/control/cluster.ts';
import { readPod } from '../../../src/control/pod.ts';
import { judgeStep } from '../../../src/control/sweep/lingering.ts';
import { judgeResult } from '../../../src/control/sweep/results.ts';
import { formatRows } from '../../../src/control/row.ts';
import { readWorkflow } from '../../../src/control/workflow.ts';
import { ApiError } from '../../../src/kube/api.ts';
import { shell, stepPod } from '../../support/cluster/step-pod.ts';

const [EARLY, MADE, LATE] = [1, 2, 3].map((day) => `2020-01-0${day}T00:00:00Z`);
const always = () => true;
const workflowOf = (status, metadata) => readWorkflow({ value: { metadata, status }, at: 'flow' });

/** A running pod, in which the containers named in `ended` have exited. */
function podOf(template = { container: shell('') }, ended = [], change = () => {}) {
  const pod = stepPod(template);
  pod.metadata.creationTimestamp = MADE;
  const containerStatuses = pod.spec.containers.map(({ name }) => ({
    name,
    state: ended.includes(name) ? { terminated: { finishedAt: LATE } } : { running: {} },
  }));
  change(pod);
  return readPod({ value: { ...pod, status: { phase: 'Running', containerStatuses } }, at: 'pod' });
}

test.for([gzipSync, zstdCompressSync, brotliCompressSync])('reads compressed nodes, %#', (pack) => {
  const compressedNodes = pack('{"step":{"phase":"Failed"}}').toString('base64');
  expect(workflowOf({ compressedNodes }).nodes.get('step').phase).toBe('Failed');
});

test('a pod is stuck whose node has failed with no finishedAt', () => {
  const workflow = workflowOf({ nodes: { step: { phase: 'Failed', finishedAt: null } } });
  expect(judgeStep(podOf(), workflow, always).problem).toBe('step-outlived');
});

test('a pod that a retry made after its node had ended is healthy', () => {
  const workflow = workflowOf({ nodes: { step: { phase: 'Failed', finishedAt: EARLY } } });
  expect(judgeStep(podOf(), workflow, always)).toBeUndefined();
});

test('with offloaded nodes, a pod is stuck only once its workflow is complete', () => {
  const status = { offloadNodeStatusVersion: 'fnv:1', finishedAt: LATE };
  const labels = { 'workflows.argoproj.io/completed': 'true' };
  expect(judgeStep(podOf(), workflowOf(status), always)).toBeUndefined();
  expect(judgeStep(podOf(), workflowOf(status, { labels }), always).why).toContain(LATE);
});

test.for([
  ['in the pod', () => {}],
  [
    'offloaded',
    (pod) =>
      (pod.spec.initContainers[0].env.find(({ name }) => name === 'ARGO_TEMPLATE').value =
        'offloaded'),
  ],
])('a containerSet is healthy while any member runs, with its template %s', ([, change]) => {
  const containers = ['main', 'other'].map((name) => ({ name, ...shell('') }));
  const judge = (ended) =>
    judgeStep(podOf({ containerSet: { containers } }, ended, change), undefined, always);
  expect(judge(['main'])).toBeUndefined();
  expect(judge(['main', 'other']).problem).toBe('wait-outlived');
});

test('a result is left for the pod that the controller is about to make again', () => {
  const result = { name: 'step', labels: new Map() };
  const judge = (phase) =>
    judgeResult(undefined, result, [], workflowOf({ nodes: { step: { phase } } }));
  expect(judge('Pending')).toBeUndefined();
  expect(judge('Running').problem).toBe('pod-deleted');
});

test('a list whose next page has expired starts again, and gives no item twice', async () => {
  const answers = [
    { items: ['a'], metadata: { continue: 'old' } },
    new ApiError(410, 'expired'),
    { items: ['a'], metadata: { continue: 'new' } },
    { items: ['b'] },
  ];
  const request = async () => {
    const value = answers.shift();
    if (value instanceof Error) throw value;
    return { value, at: 'page' };
  };
  const cluster = new Cluster({ request, connection: { namespace: 'space' } });
  expect(await cluster.list('pods', {}, ({ value }) => value)).toEqual(['a', 'b']);
});

test('the table names the node of a pod that is gone, and holds no control characters', () => {
  const row = { workflow: 'flow', pod: '', node: 'n', status: 'stuck', message: 'a\n\u001Bb' };
  expect(formatRows([row])).toBe(
    'WORKFLOW   NODE   STATUS   MESSAGE\nflow       n      stuck    a b',
  );
});
