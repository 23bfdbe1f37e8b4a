import { describe, expect, test } from 'vitest';
import { BUSYBOX, NODE_IP, request } from '../support/cluster/api.ts';
import { CONTROLLER_VARIABLES, sharedController } from '../support/cluster/controller.ts';
import { labStore, shell } from '../support/cluster/step-pod.ts';
import {
  AGENT_RULES,
  configMap,
  createTokenSecret,
  putObjects,
  resourceRules,
} from '../support/cluster/templates.ts';
import { parameterOutputs, valuesOf } from '../support/task-result.ts';
import { webServer } from '../support/web-server.ts';

/** Answers for every template, if the agent sends the token that this container sees. */
const PLUGIN = `
phase=Failed
while read -r line && [ \${#line} -gt 1 ]; do
  case $line in *"Bearer $(cat /var/run/argo/token)"*) phase=Succeeded;; [Cc]ontent-[Ll]ength:*) size=$(echo $line | tr -dc 0-9);; esac
done
head -c $size >/dev/null
printf 'HTTP/1.0 200 OK\\r\\n\\r\\n{"node":{"phase":"%s","outputs":{"result":"plugged"}}}' $phase`;

function addPlugin(space) {
  const limits = { cpu: '200m', memory: '32Mi' };
  const container = {
    name: 'hello',
    image: BUSYBOX,
    command: ['nc', '-ll', '-p', '4355', '-e', 'sh', '-c', PLUGIN],
    ports: [{ containerPort: 4355 }],
    resources: { requests: limits, limits },
    // As in Argo's sample plugin: a UID that is not the agent's.
    securityContext: { runAsNonRoot: true, runAsUser: 1000 },
  };
  return request('POST', `${space.core}/configmaps`, {
    metadata: {
      name: 'hello-executor-plugin',
      labels: { 'workflows.argoproj.io/configmap-type': 'ExecutorPlugin' },
    },
    data: { 'sidecar.container': JSON.stringify(container) },
  });
}

describe.concurrent.for(CONTROLLER_VARIABLES)('under %s', (variable) => {
  const controllerFor = sharedController({
    variable,
    rules: [...resourceRules('watch'), ...AGENT_RULES],
    env: { ARGO_EXECUTOR_PLUGINS: 'true' },
  });

  test('data feeds HTTP tasks, and a plugin runs beside them', async (t) => {
    const { space, submit } = await controllerFor(t);
    const web = await webServer(t, ({ body }, response) => response.end(`["${body}"]`), {
      host: NODE_IP,
    });
    await Promise.all([
      createTokenSecret(space),
      addPlugin(space),
      putObjects([`${space.name}/a`, `${space.name}/b`]),
    ]);
    const parameters = [{ name: 'key', value: '{{item}}' }];
    const flow = await submit({
      templates: [
        {
          name: 'all',
          steps: [
            [{ name: 'list', template: 'list' }],
            [
              {
                name: 'post',
                template: 'post',
                withParam: '{{steps.list.outputs.result}}',
                arguments: { parameters },
              },
              { name: 'plug', template: 'plug' },
            ],
          ],
        },
        {
          name: 'list',
          data: {
            source: { artifactPaths: { name: 'files', ...labStore(space.name) } },
            transformation: [{ expression: 'map(data, last(split(#, "/")))' }],
          },
        },
        {
          name: 'post',
          inputs: { parameters: [{ name: 'key' }] },
          http: { method: 'POST', url: web.url, body: '{{inputs.parameters.key}}' },
        },
        { name: 'plug', plugin: { hello: {} } },
      ],
    });
    const { phase, message, node } = await flow.ended();
    expect(phase, message).toBe('Succeeded');
    expect(['post(0:a)', 'post(1:b)', 'plug'].map((name) => node(name).outputs.result)).toEqual([
      '["a"]',
      '["b"]',
      'plugged',
    ]);
    expect(web.requests).toHaveLength(2);
  });

  test('a resource reports its parameter, and its log where the pod has a wait', async (t) => {
    const { space, submit } = await controllerFor(t);
    const flow = await submit({
      templates: [
        {
          name: 'make',
          resource: {
            action: 'create',
            manifest: configMap('made', { k: 'v' }),
            successCondition: 'data.k = v',
            setOwnerReference: true,
          },
          outputs: parameterOutputs({ owner: { jqFilter: '.metadata.ownerReferences[0].name' } }),
          archiveLocation: { archiveLogs: true, ...labStore(`${space.name}-logs`) },
        },
      ],
    });
    const { phase, message, nodes } = await flow.ended();
    expect([phase, message, valuesOf(nodes[0])]).toEqual([
      'Succeeded',
      undefined,
      { owner: flow.name },
    ]);
    const hasWait = await (await flow.step('make')).status('wait');
    expect(nodes[0].outputs.artifacts?.map(({ name }) => name)).toEqual(
      hasWait ? ['main-logs'] : undefined,
    );
  });

  test('a terminated workflow completes while its resource waits', async (t) => {
    const { submit } = await controllerFor(t);
    const flow = await submit({
      templates: [
        {
          name: 'make',
          resource: { action: 'create', manifest: configMap('never'), successCondition: 'data' },
        },
      ],
    });
    await (await flow.step('make')).printed('data is missing');
    await flow.patch({ spec: { shutdown: 'Terminate' } });
    expect((await flow.ended()).phase).toBe('Failed');
  });
});

describe.concurrent(
  'under a v3.4 or v3.5 controller, with a role that allows only patching pods',
  () => {
    const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['patch'] }];
    const controllerFor = sharedController({ variable: 'ARGO_V3_CONTROLLER_BIN', rules });

    test('outputs arrive by annotation', async (t) => {
      const { submit } = await controllerFor(t);
      const flow = await submit({
        templates: [
          {
            name: 'say',
            container: shell('echo hi > /tmp/p'),
            outputs: parameterOutputs({ p: '/tmp/p' }),
          },
        ],
      });
      const { phase, nodes } = await flow.ended();
      expect([phase, valuesOf(nodes[0])]).toEqual(['Succeeded', { p: 'hi' }]);
    });
  },
);
