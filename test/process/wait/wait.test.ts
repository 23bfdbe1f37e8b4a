import { execFileSync } from 'node:child_process';
import { describe, expect, inject, test } from 'vitest';
import { scratchPod } from '../../support/scratch-pod.ts';
import { COMPLETED, isComplete, parameterOutputs, valuesOf } from '../../support/task-result.ts';

describe('the task result', () => {
  test('is created incomplete before the command ends, and completed after', async (t) => {
    const pod = await scratchPod(t, {}, { env: { ARGO_INSTANCE_ID: 'blue' } });
    const wait = pod.wait();
    await pod.reported();
    expect(pod.api.requests[0]).toMatchObject({
      method: 'POST',
      url: '/apis/argoproj.io/v1alpha1/namespaces/space/workflowtaskresults',
    });
    expect(pod.api.requests[0].body).toEqual({
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'WorkflowTaskResult',
      metadata: {
        name: 'node-1',
        labels: {
          'workflows.argoproj.io/workflow': 'flow',
          'workflows.argoproj.io/controller-instanceid': 'blue',
          'argoexec-ts/version': expect.stringMatching(/^v?\d+\.\d+\.\d+/),
          [COMPLETED]: 'false',
        },
        ownerReferences: [
          { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', name: 'flow', uid: 'flow-uid' },
        ],
      },
    });
    pod.sh('exit 1');
    expect([await wait.exited, isComplete(pod.api.stored), pod.message('wait')]).toEqual([
      0,
      true,
      '',
    ]);
    expect(pod.api.requests.map(({ method }) => method)).toEqual(['POST', 'PATCH']);
  });

  test('belongs to the pod under a v3.4 controller, which names no workflow UID', async (t) => {
    const pod = await scratchPod(t);
    await Promise.all([
      pod.sh('true').exited,
      pod.wait({ env: { ARGO_WORKFLOW_UID: undefined, ARGO_TEMPLATE: '{"container":{}}' } }).exited,
    ]);
    expect(pod.api.stored.metadata.ownerReferences).toEqual([
      { apiVersion: 'v1', kind: 'Pod', name: 'pod-1', uid: 'pod-uid' },
    ]);
  });

  test('of an earlier pod is set back, and keeps none of its outputs', async (t) => {
    const pod = await scratchPod(t, { outputs: parameterOutputs({ p: 'p' }) });
    const old = {
      metadata: { labels: { [COMPLETED]: 'true' } },
      outputs: { result: 'old' },
      progress: '9/9',
    };
    pod.api.apply({ method: 'POST', body: old });
    const wait = pod.wait();
    await pod.reported((result) => !isComplete(result));
    expect([pod.api.stored.outputs, pod.api.stored.progress]).toEqual([undefined, undefined]);
    pod.sh('echo new > p');
    expect([await wait.exited, isComplete(pod.api.stored), valuesOf(pod.api.stored)]).toEqual([
      0,
      true,
      { p: 'new' },
    ]);
  });
});

describe('progress', () => {
  async function startWithProgress(t) {
    const pod = await scratchPod(t);
    const ticks = {
      ARGO_PROGRESS_FILE_TICK_DURATION: '10ms',
      ARGO_PROGRESS_PATCH_TICK_DURATION: '20ms',
    };
    return { pod, wait: pod.wait({ env: { ARGO_PROGRESS_FILE: pod.path('progress'), ...ticks } }) };
  }

  test('is reported once for each change, and stays in the completed result', async (t) => {
    const { pod, wait } = await startWithProgress(t);
    for (const [text, progress] of [
      ['0/3\n1/3\n\n', '1/3'],
      [`${'1/3\n'.repeat(5000)} 2/3\r\n`, '2/3'],
    ]) {
      pod.write('progress', text);
      await pod.reported((result) => result.progress === progress);
    }
    pod.sh('sleep 0.2');
    await wait.exited;
    expect(pod.api.requests.map(({ body }) => body.progress).filter(Boolean)).toEqual([
      '1/3',
      '2/3',
      '2/3',
    ]);
  });

  test("that is a FIFO doesn't hang wait", async (t) => {
    const { pod, wait } = await startWithProgress(t);
    execFileSync('mkfifo', [pod.path('progress')]);
    await pod.reported();
    pod.sh('sleep 0.2');
    expect(await wait.exited).toBe(0);
  });
});

describe('a malformed setting', () => {
  test.for([
    ['ARGO_DEADLINE', 'tomorrow', 'is not a time'],
    ['ARGO_DEADLINE', '2030-02-30T00:00:00Z', 'is not a time'],
    ['ARGOEXEC_API_RETRY_TIMEOUT', '-1m', 'is negative'],
  ])('%s=%s exits 2 with one line', async ([name, value, cause], t) => {
    const pod = await scratchPod(t);
    const { code, stderr } = await pod.wait({ env: { [name]: value } }).ended;
    expect(pod.message('wait')).toContain(`${name}: "${value}" ${cause}`);
    expect([code, stderr]).toEqual([2, `Error: ${pod.message('wait')}\n`]);
  });

  test("that Argo's executor passes over doesn't fail the step", async (t) => {
    const env = {
      ARGO_PROGRESS_FILE_TICK_DURATION: '3',
      ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '5s',
    };
    const { wait, main } = await (await scratchPod(t, {}, { env })).runStep('true');
    expect([wait.code, main.code]).toEqual([0, 0]);
    expect(wait.stderr).toMatch(/not reporting progress.*ARGO_PROGRESS_FILE_TICK_DURATION/);
  });

  test('a missing pod name exits 1', async (t) => {
    const { code, stderr } = await (await scratchPod(t)).wait({ env: { ARGO_POD_NAME: undefined } })
      .ended;
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/^Error: ARGO_POD_NAME is not set.*\n$/),
    ]);
  });

  test('a broken kubeconfig exits 2, and its credentials stay out of the log', async (t) => {
    const pod = await scratchPod(t);
    pod.write('config', 'users:\n- user: {token: hunter2\nclusters: [');
    const { code, stderr } = await pod.wait({ flags: [`--kubeconfig=${pod.path('config')}`] })
      .ended;
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/^Error: failed to load kubeconfig .*\n$/),
    ]);
    expect(stderr).not.toContain('hunter2');
  });
});

test("wait connects by a kubeconfig, with kubectl's flags laid over it", async (t) => {
  const pod = await scratchPod(t);
  pod.write('token', pod.api.token);
  pod.write(
    'config',
    JSON.stringify({
      'current-context': 'absent',
      contexts: [{ name: 'mine', context: { cluster: 'c', user: 'u', namespace: 'unused' } }],
      clusters: [
        {
          name: 'c',
          cluster: {
            server: `https://localhost:${pod.api.port}`,
            'certificate-authority': inject('install').cert,
          },
        },
      ],
      users: [{ name: 'u', user: { tokenFile: 'token' } }],
    }),
  );
  const flags = [
    '--context',
    'mine',
    '-n',
    'other',
    '--as=somebody',
    '--insecure-skip-tls-verify=false',
    '--request-timeout',
    '30',
  ];
  pod.wait({ flags, env: { KUBECONFIG: pod.path('config'), KUBERNETES_SERVICE_HOST: undefined } });
  await pod.reported();
  expect(pod.api.requests[0]).toMatchObject({
    url: expect.stringContaining('/namespaces/other/'),
    headers: { 'impersonate-user': 'somebody' },
  });
});
