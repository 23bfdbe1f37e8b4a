import { describe, expect, test } from 'vitest';
import { NODE_IP } from '../support/cluster/api.ts';
import { testNamespace } from '../support/cluster/namespace.ts';
import { startPod } from '../support/cluster/pods.ts';
import { shell, stepPod } from '../support/cluster/step-pod.ts';
import { ARBITRARY_UID } from '../support/cluster/variants.ts';
import { volumeStep } from '../support/volume-step.ts';

describe.concurrent.for([
  ['restricted', 8737],
  ['arbitrary-uid', ARBITRARY_UID],
])('in a namespace of the kind "%s", a step loads and saves', ([variant, uid]) => {
  test.for([
    ['on a volume', '/work'],
    ['off the volumes', '/tmp'],
  ])('%s', async ([, folder], t) => {
    const space = await testNamespace(t, undefined, variant);
    const { script, template, check } = await volumeStep(t, folder, { host: NODE_IP });
    const container = shell(`id -u; ${script}`, {
      volumeMounts: [{ name: 'work', mountPath: '/work' }],
    });
    const step = await startPod(space, stepPod({ container, ...template }));
    const { phase, messages, result } = await step.ended();
    expect([phase, Object.values(messages).filter(Boolean)]).toEqual(['Succeeded', []]);
    expect(result.outputs.result).toBe(String(uid));
    check(result);
  });
});
