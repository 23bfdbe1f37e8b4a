import { copyFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { apiProxy } from '../support/cluster/api-proxy.ts';
import { labFile, needsLab, request } from '../support/cluster/api.ts';
import { go, OUTPUTS, startRunning, UNTIL_GO } from '../support/cluster/endings.ts';
import { testNamespace } from '../support/cluster/namespace.ts';
import { startPod, startStep } from '../support/cluster/pods.ts';
import { shell, stepPod } from '../support/cluster/step-pod.ts';
import { refuse } from '../support/fake-api.ts';
import { scratchFolder } from '../support/process.ts';
import { COMPLETED, isComplete, valuesOf } from '../support/task-result.ts';

const OUTAGE_MS = 180_000;
const SCRIPT = `${UNTIL_GO}; echo 1 > /tmp/p`;
const TEMPLATE = { container: shell(SCRIPT), outputs: OUTPUTS };
const OUTAGES = {
  refuses: (proxy) => proxy.close(),
  resets: (proxy) => (proxy.fault = (_, response) => response.destroy()),
  hangs: (proxy) => (proxy.fault = () => true),
  'answers 429': (proxy) =>
    (proxy.fault = (_, response) => refuse(response, 429, 'slow down', { 'retry-after': '5' })),
  'answers 503': (proxy) => (proxy.fault = (_, response) => refuse(response, 503, 'unavailable')),
};

async function outcomeOf(step) {
  const { phase, result } = await step.ended();
  return phase === 'Succeeded' && isComplete(result) && valuesOf(result).p === '1'
    ? 'saved'
    : `${phase}, not saved`;
}

describe.concurrent('a step succeeds', () => {
  // One test, so that the ten outages share their three minutes.
  test('though the API server is out for 3 minutes, at the start or at the end', async (t) => {
    const space = await testNamespace(t);
    const cases = Object.keys(OUTAGES).flatMap((fault) =>
      ['start', 'end'].map((when) => ({ fault, when })),
    );
    const outcomes = cases.map(async ({ fault, when }, index) => {
      const proxy = await apiProxy(t);
      if (when === 'start') OUTAGES[fault](proxy);
      const step = await startPod(
        space,
        stepPod(TEMPLATE, { name: `step-${index}`, executor: proxy.executor }),
      );
      await step.printed('up\n');
      if (when === 'end') {
        await step.reported();
        OUTAGES[fault](proxy);
      }
      await go(step);
      await sleep(OUTAGE_MS);
      proxy.fault = undefined;
      await proxy.reopen();
      return `${fault} at the ${when}: ${await outcomeOf(step).catch(() => 'stuck')}`;
    });
    expect(await Promise.all(outcomes)).toEqual(
      cases.map(({ fault, when }) => `${fault} at the ${when}: saved`),
    );
  });

  test('though its token is rotated', async (t) => {
    const space = await testNamespace(t);
    const proxy = await apiProxy(t);
    const account = scratchFolder(t);
    async function rotate(expirationSeconds) {
      const { status } = await request('POST', `${space.core}/serviceaccounts/default/token`, {
        spec: { expirationSeconds },
      });
      writeFileSync(`${account}/token`, status.token);
      proxy.fault = ({ headers }, response) =>
        headers.authorization !== `Bearer ${status.token}` && refuse(response, 401, 'Unauthorized');
    }
    copyFileSync(labFile('pki/ca.crt'), `${account}/ca.crt`);
    writeFileSync(`${account}/namespace`, space.name);
    await rotate(3600);
    const volumeMounts = [
      { name: 'account', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' },
    ];
    const volumes = [{ name: 'account', hostPath: { path: account } }];
    const step = await startPod(
      space,
      stepPod(TEMPLATE, { volumes, executor: { ...proxy.executor, volumeMounts } }),
    );
    await step.reported();
    await step.printed('up\n');
    await rotate(7200);
    await go(step);
    expect(await outcomeOf(step)).toBe('saved');
  });

  test('though wait gets TERM and KILL during its last write', async (t) => {
    needsLab(t);
    const proxy = await apiProxy(t);
    const step = await startRunning(t, SCRIPT, { executor: proxy.executor });
    let signalled;
    proxy.fault = () =>
      (signalled ??= step.kill('wait', 15).then(() => step.kill('wait', 9))).then(() => false);
    await go(step);
    expect(await outcomeOf(step)).toBe('saved');
  });

  test('though its task result was deleted', async (t) => {
    const step = await startRunning(t, SCRIPT);
    await request('DELETE', step.resultPath);
    await go(step);
    expect(await outcomeOf(step)).toBe('saved');
  });

  test('though an earlier pod had completed its task result', async (t) => {
    const space = await testNamespace(t);
    await request('POST', `${space.argo}/workflowtaskresults`, {
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'WorkflowTaskResult',
      metadata: { name: 'step', labels: { [COMPLETED]: 'true' } },
      outputs: { parameters: [{ name: 'p', value: 'old' }] },
    });
    const step = await startPod(space, stepPod(TEMPLATE));
    expect((await step.reported((result) => !isComplete(result))).outputs).toBeUndefined();
    await step.printed('up\n');
    await go(step);
    expect(await outcomeOf(step)).toBe('saved');
  });
});

test.concurrent(
  "a 403 doesn't stop the command, and wait ends with the server's own text",
  async (t) => {
    const step = await startStep(t, { container: shell('sleep 3; echo ran') }, { rules: [] });
    const { codes, messages } = await step.ended();
    const text = /workflowtaskresults.argoproj.io is forbidden: User ".*" cannot create resource/;
    expect([codes.main, codes.wait, messages.wait]).toEqual([0, 64, expect.stringMatching(text)]);
    expect(await step.log('wait')).toMatch(new RegExp(`^Error: ${text.source}`, 'm'));
  },
);
