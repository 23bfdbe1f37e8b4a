import { expect, test } from 'vitest';
import { identifyStep, kinshipOf, markOfNode, nodeHashOf } from '../../../src/pod/identity.ts';
import { readTemplate } from '../../../src/pod/template.ts';

const RETRIED = { retryStrategy: { limit: '30' } };
const fnv = (name) =>
  Buffer.from(name).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193) >>> 0, 0x811c9dc5);

/** The pod of the node `name`, whose command is `work`. */
function pod(name, { work = 'train', more = {}, env = {}, id = String(fnv(name)) } = {}) {
  const workflow = name.split(/[.([]/)[0];
  const variables = {
    ARGO_WORKFLOW_NAME: workflow,
    ARGO_WORKFLOW_UID: 'uid',
    ARGO_NODE_ID: `${workflow}-${id}`,
    ARGO_POD_NAME: `${workflow}-main-${id}`,
    ...env,
  };
  const archiveLocation = { s3: { key: `${workflow}/${variables.ARGO_POD_NAME}` } };
  const value = { name: 'main', container: { command: [work] }, archiveLocation, ...more };
  return identifyStep((key) => variables[key] ?? '', readTemplate({ value, at: 'template' }));
}

const kin = (own, other) => kinshipOf(own, other.mark);
const named = (name, options) => pod(name, { ...options, env: { ARGOEXEC_NODE_NAME: name } });

test.for([1, 9, 10, 30])("attempt %i under a template's retryStrategy knows the first", (n) => {
  const first = pod('flow.a(0)', { more: RETRIED, work: 'attempt 0' });
  const later = pod(`flow.a(${n})`, { more: RETRIED, work: `attempt ${n}` });
  expect([kin(later, first), kin(first, later)]).toEqual(['same', 'same']);
  expect(later.groups).toContain(first.groups[0]);
});

test("a retry under the workflow's retryStrategy is proved by doing the same work", () => {
  expect(kin(pod('flow.a(1)'), pod('flow.a(0)'))).toBe('same');
  expect(kin(pod('flow.a(1)', { work: 'another' }), pod('flow.a(0)'))).toBe('unproven');
  expect(kin(pod('flow.b(1)'), pod('flow.a(0)'))).toBe('other');
});

test('a node that `argo retry` runs again is the same, also with other parameters', () => {
  expect(kin(pod('flow.a', { work: 'another' }), pod('flow.a'))).toBe('same');
});

test('a workflow that has the name of an earlier one is another', () => {
  expect(kin(pod('flow.a', { env: { ARGO_WORKFLOW_UID: 'new' } }), pod('flow.a'))).toBe('other');
});

test.for([
  ['llama-7b', 'llama-3b'],
  ['fold-10', 'fold-20'],
  ['fold-1', 'fold-2'],
  ['a(0:1)', 'a(1:2)'],
])('the tasks %s and %s are never one step', (tasks) => {
  const found = new Set();
  for (let index = 0; index < 200; index++) {
    const [first, second] = tasks.map((task) => `flow-${index}.${task}`);
    found.add(kin(pod(first, { work: first }), pod(second, { work: second })));
    const more = { retryStrategy: { limit: '1000' } };
    expect(kin(pod(`${first}(1)`, { more }), pod(`${second}(0)`, { more }))).toBe('other');
  }
  expect(found).not.toContain('same');
});

test("a node's name decides, where the pod is told it", () => {
  expect(kin(named('flow.a(12)', { work: 'another' }), named('flow.a(0)'))).toBe('same');
  expect(named('flow.a(12)').groups).toEqual([pod('flow.a(0)').groups[0]]);
  const tasks = ['finetune-27.llama-7b', 'finetune-27.llama-3b'];
  expect(kin(pod(tasks[0], { work: 'another' }), pod(tasks[1]))).toBe('unproven');
  expect(kin(named(tasks[0]), named(tasks[1]))).toBe('other');
});

test("a name that is not the node's own is ignored", () => {
  const env = { ARGOEXEC_NODE_NAME: 'flow-worker-1' };
  expect(kin(pod('flow.a', { env }), pod('flow.b', { env }))).toBe('other');
});

test('a 64-bit ID is not taken for the 32 bits that it ends in', () => {
  const wide = pod('flow.b(1)', { more: RETRIED, id: String(2 ** 40 + fnv('flow.a(1)')) });
  expect([kin(wide, pod('flow.a(0)', { more: RETRIED })), kin(wide, wide)]).toEqual([
    'other',
    'same',
  ]);
  expect(named('flow.a(1)', { id: '18446744073709551615' }).mark).toMatch(/^[\da-z-]{1,63}$/);
});

test("a node's hash alone is proof only under the template's retryStrategy, or for the same node", () => {
  const ofFirst = (own) => kinshipOf(own, markOfNode(own, nodeHashOf(pod('flow.a(0)'))));
  const pods = [pod('flow.a(1)', { more: RETRIED }), pod('flow.a(0)'), pod('flow.a(1)')];
  expect(pods.map(ofFirst)).toEqual(['same', 'same', 'unproven']);
});

test('text that is no mark is of another step', () => {
  expect(['', '-', 'a-b-c-d'].map((mark) => kinshipOf(pod('flow.a'), mark))).toEqual(
    Array(3).fill('other'),
  );
});
