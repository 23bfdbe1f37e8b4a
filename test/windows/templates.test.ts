import { mkdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { get, needsLab } from '../support/cluster/api.ts';
import { labStore } from '../support/cluster/step-pod.ts';
import {
  AGENT_RULES,
  configMap,
  putObjects,
  resourceRules,
  taskSet,
  workplace,
} from '../support/cluster/templates.ts';
import { serve } from '../support/stores/proxy.ts';
import { parameterOutputs, valuesOf } from '../support/task-result.ts';
import { windowsPod } from './support/pod.ts';
import { needsTool } from './support/processes.ts';

/** A pod whose commands reach the lab's API server by a kubeconfig. */
async function podInLab(t, rules, env) {
  needsLab(t);
  const { space, config } = await workplace(t, rules);
  // Kubernetes would collect a task result whose owner doesn't exist.
  const own = { ARGO_WORKFLOW_NAME: 'flow', ARGO_POD_UID: '', ...env };
  const pod = await windowsPod(t, {}, { init: false, env: own });
  const [{ cluster }] = config.clusters;
  cluster['certificate-authority-data'] ??= readFileSync(
    cluster['certificate-authority'],
    'base64',
  );
  delete cluster['certificate-authority'];
  pod.write('kubeconfig', JSON.stringify(config));
  const argoexec = (words, own) =>
    pod.executor([...words, '--kubeconfig', 'kubeconfig'], { name: 'main', env: own });
  return { pod, space, argoexec };
}

describe.concurrent('templates', () => {
  test('data lists and transforms keys', async (t) => {
    const { pod, space, argoexec } = await podInLab(t, undefined, { ARGO_NODE_ID: 'step' });
    pod.write('argo/secret/store/user', process.env.LAB_S3_ACCESS_KEY);
    pod.write('argo/secret/store/password', process.env.LAB_S3_SECRET_KEY);
    await putObjects([`${space.name}/a.pdf`, `${space.name}/b.txt`]);
    const data = {
      source: { artifactPaths: { name: 'files', ...labStore(space.name) } },
      transformation: [{ expression: 'filter(data, # endsWith ".pdf")' }],
    };
    const main = argoexec(['data', '{}'], { ARGO_TEMPLATE: JSON.stringify({ data }) });
    expect(await main.ended()).toMatchObject({ code: 0 });
    const { outputs } = await get(`${space.argo}/workflowtaskresults/step`);
    expect(outputs.result).toBe(`["${space.name}/a.pdf"]`);
  });

  test('resource creates an object, waits for its condition, and reads its outputs', async (t) => {
    needsTool(t, 'kubectl.exe');
    const { space, argoexec } = await podInLab(t, resourceRules(), { ARGO_NODE_ID: 'step' });
    const template = {
      resource: {
        action: 'create',
        manifest: configMap('job', { state: 'done', word: 'é "深"' }),
        successCondition: 'data.state = done',
      },
      outputs: parameterOutputs({
        state: { jsonPath: '{.data.state}' },
        word: { jqFilter: '.data["word"]' },
      }),
    };
    const main = argoexec(['resource', 'create'], { ARGO_TEMPLATE: JSON.stringify(template) });
    const { code, stderr } = await main.ended();
    expect(code, stderr).toBe(0);
    expect(valuesOf(await get(`${space.argo}/workflowtaskresults/step`))).toEqual({
      state: 'done',
      word: 'é "深"',
    });
  });

  test('the agent sends an HTTP template, and judges its condition', async (t) => {
    const env = {
      ARGO_WORKFLOW_UID: 'uid',
      ARGO_PLUGIN_NAMES: 'null',
      ARGO_PLUGIN_ADDRESSES: 'null',
    };
    const { space, argoexec } = await podInLab(t, AGENT_RULES, env);
    const { url } = await serve(t, (_request, response) => response.writeHead(418).end('tea'));
    const set = await taskSet(space, {
      a: { http: { url, successCondition: 'response.statusCode == 418' } },
    });
    argoexec(['agent', 'main']);
    expect(await set.ended()).toEqual({ a: { phase: 'Succeeded', outputs: { result: 'tea' } } });
  });
});

test('the scripts of the example for operators agree with each other', async (t) => {
  const pod = await windowsPod(t);
  const example = parse(
    readFileSync(join(import.meta.dirname, '../../examples/windows-check.yaml'), 'utf8'),
  );
  const run = (name, result) => {
    const { source } = example.spec.templates.find((each) => each.name === name).script;
    const script = source
      .replaceAll('C:\\', '')
      .replace(/^ping.*/m, '')
      .replace(/\{\{.*\}\}/, result);
    pod.write('argo/staging/script', script);
    return pod.emissary(['cmd', `${pod.root}/argo/staging/script`]).ended();
  };
  const { stdout } = await run('save');
  await run('deadline');
  pod.write('data/log', stdout);
  mkdirSync(pod.path('in'));
  const moves = {
    'data/out': 'data/mounted',
    'Users/Public/out': 'in/own',
    'Users/Public/early': 'in/early',
  };
  for (const [from, to] of Object.entries(moves)) renameSync(pod.path(from), pod.path(to));
  expect(await run('compare', stdout.trim())).toMatchObject({ code: 0 });
  expect(await run('compare', 'other')).toMatchObject({ code: 1 });
});
