import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { urlHost } from '../listen.ts';
import { eventually } from '../process.ts';
import { BUSYBOX, labFile, NODE_IP, request } from './api.ts';

/**
 * Lets `change` edit the spec of each pod that anyone makes in a namespace, as a cluster's admission
 * webhook does. Gives the webhook's server. Its registration is deleted with the namespace.
 */
export async function changePods({ metadata: { name, uid } }, change) {
  const [key, cert, ca] = ['server.key', 'server.crt', 'ca.crt'].map((file) =>
    readFileSync(labFile(`pki/${file}`)),
  );
  let isInForce = false;
  const server = createServer({ key, cert }, async (incoming, response) => {
    const { request: asked, ...review } = await json(incoming);
    const { spec } = asked.object;
    change(spec);
    const patch = Buffer.from(JSON.stringify([{ op: 'replace', path: '/spec', value: spec }]));
    const verdict = { allowed: true, patchType: 'JSONPatch', patch: patch.toString('base64') };
    response.end(JSON.stringify({ ...review, response: { uid: asked.uid, ...verdict } }));
    isInForce = true;
  });
  await once(server.listen(0, NODE_IP).unref(), 'listening');

  await request('POST', '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations', {
    metadata: { name, ownerReferences: [{ apiVersion: 'v1', kind: 'Namespace', name, uid }] },
    webhooks: [
      {
        name: 'variant.argoexec.test',
        clientConfig: {
          url: `https://${urlHost(NODE_IP)}:${server.address().port}`,
          caBundle: ca.toString('base64'),
        },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
        rules: [
          { apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] },
        ],
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        timeoutSeconds: 30,
      },
    ],
  });
  const probe = {
    metadata: { name: 'probe' },
    spec: { containers: [{ name: 'main', image: BUSYBOX }] },
  };
  // Until the API server has read the registration, Pod Security may refuse the probe.
  const tryProbe = () =>
    request('POST', `/api/v1/namespaces/${name}/pods?dryRun=All`, probe).catch(() => {});
  await eventually('the webhook', () => tryProbe().then(() => isInForce), { everyMs: 100 });
  return server;
}
