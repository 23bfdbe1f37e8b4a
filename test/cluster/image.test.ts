import { describe, expect, test } from 'vitest';
import { BUSYBOX, IMAGE, request } from '../support/cluster/api.ts';
import { testNamespace } from '../support/cluster/namespace.ts';
import { followPod } from '../support/cluster/pods.ts';

const SHARED = { name: 'shared', mountPath: '/var/run/argo' };
/** As OpenShift picks one: from a range of the namespace, and with the same number as `fsGroup`. */
const ARBITRARY_UID = 1_000_680_000;

function container(name, command, more) {
  const securityContext = { readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } };
  return { name, image: IMAGE, imagePullPolicy: 'Never', command, securityContext, ...more };
}

async function startPod(t, spec) {
  const space = await testNamespace(t);
  const pod = await request('POST', `${space.core}/pods`, {
    metadata: { name: 'pod', annotations: { 'workflows.argoproj.io/node-id': 'pod' } },
    spec: { restartPolicy: 'Never', volumes: [{ name: 'shared', emptyDir: {} }], ...spec },
  });
  return followPod(space, pod);
}

describe.concurrent('the image', () => {
  test('lets an executor plugin with a UID of its own read its token', async (t) => {
    const pod = await startPod(t, {
      securityContext: { runAsNonRoot: true, runAsUser: 8737 },
      initContainers: [
        container('init', ['argoexec', 'agent', 'init'], {
          env: [{ name: 'ARGO_PLUGIN_NAMES', value: '["plugin"]' }],
          volumeMounts: [SHARED],
        }),
      ],
      containers: [
        container('plugin', ['cat', '/var/run/argo/token'], {
          image: BUSYBOX,
          securityContext: { runAsUser: 1000 },
          volumeMounts: [{ ...SHARED, subPath: 'plugin', readOnly: true }],
        }),
      ],
    });
    await pod.ended();
    expect(await pod.log('plugin')).toMatch(/^\w{32}$/);
  });

  test('has its roots where Node, which would parse them in every pod, does not look', async (t) => {
    const count = (name, path) => container(name, ['gojq', '-Rs', 'length', `/etc/ssl/${path}`]);
    const pod = await startPod(t, {
      containers: [count('ours', 'certs/ca-certificates.crt'), count('nodes', 'cert.pem')],
    });
    expect((await pod.ended()).codes.ours).toBe(0);
    expect(await pod.log('nodes')).toContain('no such file');
  });

  test('has programs that run under an arbitrary UID', async (t) => {
    const pod = await startPod(t, {
      securityContext: { runAsUser: ARBITRARY_UID, fsGroup: ARBITRARY_UID },
      containers: [
        container('argoexec', ['argoexec', 'version']),
        container('kubectl', ['kubectl', 'version', '--client']),
        container('gojq', ['gojq', '-n', '6 * 7']),
        // Nothing listens there. To learn that, git must have loaded its helper and TLS.
        container('git', ['git', 'ls-remote', 'https://127.0.0.1:1/repository']),
      ],
    });
    const { codes } = await pod.ended();
    expect(codes).toEqual({ argoexec: 0, kubectl: 0, gojq: 0, git: 128 });
    expect(await pod.log('git')).toContain("Couldn't connect to server");
  });
});
