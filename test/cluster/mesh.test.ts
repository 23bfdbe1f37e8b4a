import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { needsLab, NODE_IP } from '../support/cluster/api.ts';
import { startStep } from '../support/cluster/pods.ts';
import { shell } from '../support/cluster/step-pod.ts';
import { VARIANT } from '../support/cluster/variants.ts';
import { artifactNames, NONE, outputs } from '../support/store-step.ts';
import { serve } from '../support/stores/proxy.ts';

const PROXY = 'http://127.0.0.1:15001';
const MAIN = shell(`until wget -qO- ${PROXY}; do sleep 0.2; done; echo kept >/tmp/model`);
/** Longer than the kubelet takes to report that a container has ended. */
const UPLOAD_MS = 4000;

describe.concurrent('an upload outlives a mesh proxy that is stopped when main exits,', () => {
  test.for([
    ['from a container', { container: MAIN }],
    ['from a containerSet', { containerSet: { containers: [{ ...MAIN, name: 'main' }] } }],
  ])('%s', async ([, body], t) => {
    needsLab(t);
    let stored;
    const slowStore = async (request, response) => {
      if (request.method === 'PUT')
        [stored] = await Promise.all([buffer(request), sleep(UPLOAD_MS)]);
      response.end();
    };
    const { port } = await serve(t, slowStore, { host: NODE_IP });
    // A mesh adds its proxy after the controller has made the pod, so no emissary wraps it.
    const proxy = shell(`exec nc -ll -p 15001 -e nc ${NODE_IP} ${port}`, { name: 'proxy' });
    const model = { name: 'model', path: '/tmp/model', http: { url: `${PROXY}/model` }, ...NONE };
    const change = (pod) => pod.spec.containers.push(proxy);
    const step = await startStep(t, { ...body, ...outputs(model) }, { change });
    await step.terminated('main');
    // Under gVisor, BusyBox's nc ends by itself once it has passed the upload on.
    if (VARIANT !== 'gvisor') await step.signalFromOutside('proxy', 'KILL');
    const { codes, result } = await step.ended();
    expect([codes.wait, artifactNames(result), String(stored)]).toEqual([0, ['model'], 'kept\n']);
  });
});
