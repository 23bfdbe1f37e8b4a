// What docs/install.md tells an operator to write, given to a real controller.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { BUSYBOX, IMAGE, needsLab, request } from '../support/cluster/api.ts';
import { startController } from '../support/cluster/controller.ts';
import { eventually } from '../support/process.ts';

const MANUAL = readFileSync('docs/install.md', 'utf8');
const [NESTED, FLAT] = [...MANUAL.matchAll(/```yaml\n(data:[^`]*)```/g)].map(
  ([, yaml]) => parse(yaml.replace('registry.example/argoexec:v0.1.0', IMAGE)).data,
);
const STEP = {
  name: 'step',
  inputs: { artifacts: [{ name: 'in', path: '/tmp/in', raw: { data: 'hello' } }] },
  script: { image: BUSYBOX, command: ['sh'], source: 'cat /tmp/in > /tmp/out' },
  outputs: { parameters: [{ name: 'out', valueFrom: { path: '/tmp/out' } }] },
};

async function controllerWith(t, data) {
  const program = process.env.ARGO_CONTROLLER_BIN;
  needsLab(t);
  t.skip(!program, "needs Argo's controller: set ARGO_CONTROLLER_BIN");
  // Several controllers share the lab's network, so none may listen.
  const off = '{ enabled: false }';
  const quiet = data.config
    ? { config: `${data.config}\nmetricsConfig: ${off}\ntelemetryConfig: ${off}` }
    : { metricsConfig: off, telemetryConfig: off };
  const controller = await startController({ program, data: { ...data, ...quiet } });
  t.onTestFinished(controller.stop);
  return controller;
}

/** Gives the pod of a step that succeeded. */
async function runStep(controller) {
  const flow = await controller.submit({ templates: [STEP] });
  const { phase, message, pods } = await flow.ended();
  expect(phase, message).toBe('Succeeded');
  expect(pods('step')[0].outputs.parameters[0].value).toBe('hello');
  return (await flow.step('step')).pod();
}

describe.concurrent("the manual's settings", () => {
  test.for([
    ['under the key config', NESTED],
    ['as keys of their own', FLAT],
  ])('switch the executor, %s', async ([, data], t) => {
    const { spec } = await runStep(await controllerWith(t, data));
    expect(spec.initContainers[0].image).toBe(IMAGE);
  });

  test('stop the controller when the layouts are mixed, as the manual warns', async (t) => {
    const controller = await controllerWith(t, { ...NESTED, ...FLAT });
    const [, message] = /with "(if you[^"]*)"/.exec(MANUAL.replaceAll('\n', ' '));
    const line = await eventually(
      'the refusal',
      () =>
        controller
          .log()
          .split('\n')
          .find((text) => text.includes('only have one item')),
      { limitMs: 120_000, everyMs: 200 },
    );
    expect(line).toContain(message);
  });

  test('run a step under restricted Pod Security', async (t) => {
    const values = parse(readFileSync('platform/kubernetes/helm-values-restricted.yaml', 'utf8'));
    // The chart copies these three into the ConfigMap.
    const config = stringify({
      executor: { ...values.executor, image: IMAGE },
      mainContainer: values.mainContainer,
      workflowDefaults: values.controller.workflowDefaults,
    });
    const controller = await controllerWith(t, { config });
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await request('PATCH', controller.space.core, { metadata: { labels } });
    expect((await runStep(controller)).spec.securityContext.runAsNonRoot).toBe(true);
  });
});
