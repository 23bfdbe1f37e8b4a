import { expect, test } from 'vitest';
import { refuse } from '../../support/fake-api.ts';
import { annotated } from '../../support/features.ts';
import { eventually } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { FOREVER } from '../../support/scripts.ts';
import { artifactNames, NONE, outputs, storeSteps } from '../../support/store-step.ts';
import { isComplete } from '../../support/task-result.ts';
import { webStore } from '../../support/web-store.ts';

const step = storeSteps();
const PREFLIGHT = annotated('preflight');
const MODEL = () => ({ ...PREFLIGHT, ...outputs({ name: 'model', path: 'model', ...NONE }) });
const DENIED = {
  status: 403,
  body: '<Error><Code>AccessDenied</Code><Message>Access Denied.</Message></Error>',
};

test('passes without making or harming an object', async (t) => {
  const pod = await step(t, MODEL, { archiveLogs: true, objects: { 'step/model': 'old' } });
  pod.wait();
  pod.sh(FOREVER);
  await pod.made('up');
  expect([await pod.keys(), await pod.text('step/model')]).toEqual([['step/model'], 'old']);
  const writes = pod.proxy.seen.filter(({ method }) => !['GET', 'HEAD'].includes(method));
  expect(writes.map(({ method }) => method).sort()).toEqual(['PUT', 'PUT']);
  for (const { url } of writes) expect(url).toContain('.preflight-');
});

test('fails the step before its command, naming the output and its place', async (t) => {
  const pod = await step(t, MODEL);
  pod.proxy.fault = ({ method }) => (method === 'GET' ? undefined : DENIED);
  const { main, wait, result } = await pod.runStep('touch ran');
  expect([main.code, wait.code, pod.has('ran'), isComplete(result)]).toEqual([64, 64, false, true]);
  expect(pod.message('main')).toMatch(
    /^preflight failed: output artifact "model" can't be saved to s3:\/\/bucket-\d+\/step\/model: .*Access ?Denied/,
  );
  expect(pod.message('wait')).toBe(pod.message('main'));
});

test('tries the storage class that the write will have', async (t) => {
  const pod = await step(t, () => ({
    metadata: {
      annotations: { ...PREFLIGHT.metadata.annotations, 'argoexec-ts/m.storage-class': 'COLD' },
    },
    ...outputs({ name: 'm', path: 'm' }),
  }));
  expect([(await pod.runStep('touch ran')).main.code, pod.has('ran')]).toEqual([64, false]);
  expect(pod.message('main')).toContain('with the storage class COLD');
});

test('passes where only the keys under a folder may be written, and an upload may not be aborted', async (t) => {
  const pod = await step(t, MODEL);
  pod.proxy.fault = ({ method, url }) =>
    method === 'DELETE' || /model(\?uploads|\.preflight)/.test(url) ? DENIED : undefined;
  const { main, result } = await pod.runStep('mkdir model; echo 1 >model/a');
  expect([main.code, artifactNames(result)]).toEqual([0, ['model']]);
});

test('waits out an outage of the store and of the API server, and holds no sidecar back', async (t) => {
  const pod = await step(t, () => ({ ...MODEL(), sidecars: [{ name: 'proxy' }] }));
  const comeBack = pod.proxy.goDown();
  pod.api.fault = (_request, response) => refuse(response, 503, 'starting');
  const ending = pod.runStep('echo 1 >model');
  pod.sh(FOREVER, { name: 'proxy' });
  await Promise.all([pod.made('up'), eventually('retries', () => pod.api.requests.length > 2)]);
  expect(pod.has('model')).toBe(false);
  comeBack();
  pod.api.fault = undefined;
  const { main, wait } = await ending;
  expect([main.code, wait.code, await pod.text('step/model')]).toEqual([0, 0, '1\n']);
});

test('finds a role that may create the task result but not patch it', async (t) => {
  const pod = await scratchPod(t, PREFLIGHT);
  pod.api.fault = ({ method }, response) =>
    method === 'PATCH' && refuse(response, 403, 'patch is forbidden');
  expect([(await pod.runStep('touch ran')).main.code, pod.has('ran')]).toEqual([64, false]);
  expect(pod.message('main')).toMatch(
    /task result can't be written: .*patch is forbidden.*; bind a role/,
  );
});

test("sends nothing to a location that it can't try, and says so", async (t) => {
  const store = await webStore(t);
  const pod = await scratchPod(t, {
    ...PREFLIGHT,
    ...outputs({ name: 'a', path: 'a', optional: true, ...store.at('a') }),
  });
  const { main, wait } = await pod.runStep('true');
  expect([main.code, store.objects]).toEqual([0, {}]);
  expect(wait.stderr).toContain("preflight can't try");
});

test.for([
  ['is stopped', ({ main }) => main.kill('SIGTERM'), 143],
  ['loses its wait', ({ wait }) => wait.kill('SIGKILL'), 64],
])('a step that %s meanwhile ends', async ([, act, code], t) => {
  const pod = await scratchPod(t, PREFLIGHT);
  pod.api.fault = (_request, response) => refuse(response, 503, 'starting');
  const [wait, main] = [pod.wait(), pod.sh('touch ran')];
  await pod.made('var/run/argo/ctr/main/signs-cross');
  act({ wait, main });
  expect([await main.exited, pod.has('ran')]).toEqual([code, false]);
});

test('holds nothing up if only the main container has the variable', async (t) => {
  const pod = await scratchPod(t);
  expect(await pod.sh('true', { env: { ARGOEXEC_PREFLIGHT: 'true' } }).exited).toBe(0);
});
