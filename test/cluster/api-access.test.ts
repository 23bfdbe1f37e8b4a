import { describe, expect, test } from 'vitest';
import { SERVICE_CIDR } from '../support/cluster/api.ts';
import { testNamespace } from '../support/cluster/namespace.ts';
import { fixturePod, startPod } from '../support/cluster/pods.ts';
import { resourceRules, workplace } from '../support/cluster/templates.ts';
import { COMPLETED, isComplete, valuesOf } from '../support/task-result.ts';
import { proxyServer } from '../support/web-server.ts';

const PATCH_PODS = [{ apiGroups: [''], resources: ['pods'], verbs: ['patch'] }];
const REFUSAL = /^workflowtaskresults.argoproj.io is forbidden: User .* cannot create resource/;
const GET = {
  resource: { action: 'get', flags: ['cm', 'kube-root-ca.crt'], successCondition: 'data' },
};

describe.concurrent('a step that may not write task results', () => {
  const runPod = async (t, version, rules) =>
    (await startPod(await testNamespace(t, rules), fixturePod(`${version}/parameter`))).ended();

  test('annotates its pod for a v3.5 controller', async (t) => {
    const { phase, pod, result } = await runPod(t, 'v3.5', PATCH_PODS);
    const { annotations } = pod.metadata;
    const outputs = JSON.parse(annotations['workflows.argoproj.io/outputs']);
    expect([phase, result, annotations[COMPLETED], valuesOf({ outputs })]).toEqual([
      'Succeeded',
      undefined,
      'true',
      { p: 'hello' },
    ]);
  });

  test('names task results when the annotation is refused too', async (t) => {
    expect(await runPod(t, 'v3.5', [])).toMatchObject({
      codes: { main: 0, wait: 64 },
      messages: { wait: expect.stringMatching(REFUSAL) },
    });
  });

  test('fails under a v4.1 controller, which would not read the annotation', async (t) => {
    const { messages, pod } = await runPod(t, 'v4.1', PATCH_PODS);
    expect([messages.wait, pod.metadata.annotations[COMPLETED]]).toEqual([
      expect.stringMatching(REFUSAL),
      undefined,
    ]);
  });
});

describe.concurrent('the API server is reached', () => {
  test('through HTTPS_PROXY, unless NO_PROXY covers it', async (t) => {
    const { step, config } = await workplace(t, resourceRules());
    const proxy = await proxyServer(t, config.clusters[0].cluster.server);
    // A data template without a source fails, but runs no kubectl: each tunnel is ours.
    const completes = async (env) =>
      isComplete((await step({ data: {} }, { HTTPS_PROXY: proxy.url, ...env }).ended).result);
    expect([await completes({ NO_PROXY: SERVICE_CIDR }), proxy.tunnels.length]).toEqual([true, 0]);
    expect([await completes(), proxy.tunnels.length > 0]).toEqual([true, true]);
  });

  test('with the roots of SSL_CERT_FILE, where the kubeconfig has none', async (t) => {
    const { step, config, saveConfig } = await workplace(t, resourceRules());
    const { cluster } = config.clusters[0];
    const file = cluster['certificate-authority'];
    delete cluster['certificate-authority'];
    saveConfig();
    const trusting = await step(GET, { SSL_CERT_FILE: file }).ended;
    expect([trusting.code, isComplete(trusting.result)]).toEqual([0, true]);
    expect(await step(GET).ended).toMatchObject({
      code: 64,
      result: undefined,
      stderr: expect.stringContaining('certificate'),
    });
  });
});
