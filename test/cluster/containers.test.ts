import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { request } from '../support/cluster/api.ts';
import { EXECUTOR_RULES, testNamespace } from '../support/cluster/namespace.ts';
import { startPod, startStep } from '../support/cluster/pods.ts';
import { containerOf, shell, stepPod } from '../support/cluster/step-pod.ts';
import { parameterOutputs, valuesOf } from '../support/task-result.ts';

const restricted = (uid) => ({
  securityContext: {
    runAsUser: uid,
    runAsGroup: uid,
    readOnlyRootFilesystem: true,
    capabilities: { drop: ['ALL'] },
  },
});

describe.concurrent('a step runs', () => {
  test('in an image with one file, as any UID, read-only, in 16Mi, whatever NODE_OPTIONS says', async (t) => {
    const container = {
      image: 'localhost/pause:lab',
      command: ['/var/run/argo/argoexec', 'version'],
      resources: { limits: { memory: '16Mi' } },
      ...restricted(4321),
    };
    const step = await startStep(
      t,
      { container },
      { env: { NODE_OPTIONS: '--require=/missing' }, executor: restricted(8737) },
    );
    expect(await step.ended()).toMatchObject({
      phase: 'Succeeded',
      result: { outputs: { result: expect.stringMatching(/^argoexec: v/) } },
    });
  });

  test('with a parameter on a volume that only its own UID may read, or behind an absolute link', async (t) => {
    const script =
      'umask 077; echo private > /work/p; echo linked > /work/target; ln -s /work/target /work/link';
    const container = shell(script, {
      volumeMounts: [{ name: 'work', mountPath: '/work' }],
      ...restricted(4321),
    });
    const step = await startStep(
      t,
      { container, outputs: parameterOutputs({ p: '/work/p', link: '/work/link' }) },
      { executor: restricted(8737) },
    );
    expect(valuesOf((await step.ended()).result)).toEqual({ p: 'private', link: 'linked' });
  });

  test('on a terminal', async (t) => {
    const step = await startStep(t, {
      container: shell('[ -t 0 ] && [ -t 1 ] && printf terminal', { stdin: true, tty: true }),
    });
    expect(await step.ended()).toMatchObject({
      phase: 'Succeeded',
      result: { outputs: { result: 'terminal' } },
    });
  });

  test('with a token in the executor containers alone', async (t) => {
    const sources = [
      { serviceAccountToken: { path: 'token' } },
      { configMap: { name: 'kube-root-ca.crt' } },
      {
        downwardAPI: {
          items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }],
        },
      },
    ];
    const step = await startStep(
      t,
      { container: shell('[ ! -e /var/run/secrets ]') },
      {
        spec: { automountServiceAccountToken: false },
        volumes: [{ name: 'account', projected: { sources } }],
        executor: {
          volumeMounts: [
            { name: 'account', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' },
          ],
        },
      },
    );
    expect((await step.ended()).phase).toBe('Succeeded');
  });
});

describe.concurrent("a container's termination message", () => {
  test('names a missing command', async (t) => {
    const { codes, messages } = await (
      await startStep(t, { container: { ...shell(''), command: ['absent'] } })
    ).ended();
    expect(codes).toEqual({ init: 0, wait: 0, main: 64 });
    expect(messages.main).toBe(
      'failed to find name in PATH: exec: "absent": executable file not found in $PATH',
    );
  });

  test('names a malformed template', async (t) => {
    const change = (pod) =>
      (containerOf(pod, 'init').env.find(({ name }) => name === 'ARGO_TEMPLATE').value = '{');
    const { codes, messages } = await (
      await startStep(t, { container: shell('true') }, { change })
    ).ended();
    expect([codes.init, messages.init]).toEqual([
      2,
      expect.stringMatching(/^ARGO_TEMPLATE is not valid JSON/),
    ]);
  });

  test('has the end of stderr, if executor.env opts in', async (t) => {
    const executor = { env: [{ name: 'ARGOEXEC_STDERR_MESSAGE', value: 'true' }] };
    const step = await startStep(
      t,
      { container: shell('echo no such table >&2; exit 3', restricted(4321)) },
      { executor },
    );
    expect(await step.ended()).toMatchObject({
      codes: { main: 3 },
      messages: { main: 'no such table' },
    });
  });
});

// No controller ends these pods, and none does from v4.2.
describe.concurrent("a containerSet's member that can't start", () => {
  const broken = { name: 'broken', ...shell('true', { workingDir: '/bin/sh' }) };
  const main = { name: 'main', ...shell('true'), dependencies: ['broken'] };
  const env = { ARGOEXEC_MEMBER_START_TIMEOUT: '2s' };

  test('fails its dependent, so that the pod ends', async (t) => {
    const { phase, codes, messages } = await (
      await startStep(t, { containerSet: { containers: [broken, main] } }, { env })
    ).ended();
    expect([phase, codes.wait]).toEqual(['Failed', 0]);
    expect(messages.main).toContain('dependency "broken" exited with non-zero code: 128');
  });

  test('is waited for while its image is missing, if the role may read the pod', async (t) => {
    const space = await testNamespace(t, [
      ...EXECUTOR_RULES,
      { apiGroups: [''], resources: ['pods'], verbs: ['get'] },
    ]);
    const late = {
      name: 'broken',
      ...shell('true'),
      image: 'localhost/absent:1',
      imagePullPolicy: 'Never',
    };
    const step = await startPod(
      space,
      stepPod({ containerSet: { containers: [late, main] } }, { env }),
    );
    await step.running('main');
    // Twice the time after which it would have been given up.
    await sleep(4000);
    await request('PATCH', step.path, {
      spec: {
        containers: (await step.pod()).spec.containers.map((each) =>
          each.name === 'broken' ? { ...each, image: main.image } : each,
        ),
      },
    });
    expect((await step.ended()).phase).toBe('Succeeded');
  });
});
