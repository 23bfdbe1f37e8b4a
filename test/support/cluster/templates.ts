// `resource`, `data` and `agent` against the lab's API server, in pods or as plain processes.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { buildGoTool } from '../../../scripts/build/go-tools.ts';
import { OWN_ARCH } from '../../../scripts/build/tools.ts';
import { eventually, scratchFolder, start } from '../process.ts';
import { get, request, tool } from './api.ts';
import { EXECUTOR_RULES, testNamespace } from './namespace.ts';
import { fixturePod } from './pods.ts';

const PROGRAM = resolve(`dist/linux-${process.arch}/argoexec`);
const ALL_BUT_WATCH = ['get', 'list', 'create', 'update', 'patch', 'delete'];

export const AGENT_RULES = [
  { apiGroups: ['argoproj.io'], resources: ['workflowtasksets'], verbs: ['list', 'watch'] },
  { apiGroups: ['argoproj.io'], resources: ['workflowtasksets/status'], verbs: ['patch'] },
  { apiGroups: [''], resources: ['secrets'], verbs: ['get'] },
];

/** Those of every Role in the shipped file. */
export const RESOURCE_RULES = parseAllDocuments(
  readFileSync('platform/kubernetes/resource-role.yaml', 'utf8'),
).flatMap((role) => role.toJS().rules);

export function resourceRules(...more) {
  const resources = ['configmaps', 'endpoints'];
  return [...EXECUTOR_RULES, { apiGroups: [''], resources, verbs: [...ALL_BUT_WATCH, ...more] }];
}

export function configMap(name, data) {
  return JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
}

/** The fixture's pod, for another resource template or a data template. */
export function mainStepPod(version, template) {
  const pod = fixturePod(`${version}/resource`);
  const [main] = pod.spec.containers;
  const words = template.data
    ? ['data', JSON.stringify(template.data)]
    : ['resource', template.resource.action];
  main.command.splice(main.command.indexOf('resource'), 2, ...words);
  for (const { env } of [main, ...pod.spec.initContainers]) {
    for (const variable of env.filter(({ name }) => name === 'ARGO_TEMPLATE'))
      variable.value = JSON.stringify(template);
  }
  return pod;
}

/** A namespace, and a way to run commands on this machine as its default account. */
export async function workplace(t, rules) {
  const space = await testNamespace(t, rules);
  const root = scratchFolder(t);
  const { status } = await request('POST', `${space.core}/serviceaccounts/default/token`, {
    spec: {},
  });
  const config = parse(readFileSync(process.env.KUBECONFIG, 'utf8'));
  config.users[0].user = { token: status.token };
  config.contexts[0].context.namespace = space.name;
  const kubeconfig = join(root, 'kubeconfig');
  const saveConfig = () => writeFileSync(kubeconfig, JSON.stringify(config));
  saveConfig();
  mkdirSync(join(root, 'tmp'));
  const argoexec = (words, env) =>
    start(t, [PROGRAM, ...words, '--root', root, '--kubeconfig', kubeconfig], {
      cwd: root,
      env: {
        PATH: `${join(buildGoTool('gojq', OWN_ARCH), 'usr/bin')}:${process.env.PATH}`,
        ARGO_WORKFLOW_NAME: 'flow',
        ARGO_CONTAINER_NAME: 'main',
        ...env,
      },
    });
  let steps = 0;
  /** Starts a resource or data template. Its `ended` also has the task result. */
  const step = (template, env) => {
    const name = `step-${++steps}`;
    const words = template.data ? ['data', '{}'] : ['resource', template.resource.action];
    const main = argoexec(words, {
      ARGO_POD_NAME: name,
      ARGO_TEMPLATE: JSON.stringify(template),
      ...env,
    });
    const result = () => get(`${space.argo}/workflowtaskresults/${env?.ARGO_NODE_ID ?? name}`);
    return { ...main, ended: main.ended.then(async (end) => ({ ...end, result: await result() })) };
  };
  return { space, root, config, saveConfig, argoexec, step };
}

/** Plays the controller's part of the task set `flow`. */
export async function taskSet(space, tasks) {
  const path = `${space.argo}/workflowtasksets/flow`;
  await request('POST', `${space.argo}/workflowtasksets`, {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'WorkflowTaskSet',
    metadata: { name: 'flow' },
    spec: { tasks },
  });
  const nodes = async () => (await get(path)).status?.nodes ?? {};
  const until = (what, check) =>
    eventually(
      what,
      async () => {
        const found = await nodes();
        return check(found) && found;
      },
      { limitMs: 240_000, everyMs: 200 },
    );
  return {
    path,
    nodes,
    until,
    add: (more) => request('PATCH', path, { spec: { tasks: more } }),
    ended: (ids = Object.keys(tasks)) =>
      until(`the end of ${ids}`, (found) =>
        ids.every((id) => found[id] && found[id].phase !== 'Running'),
      ),
    async remove(id) {
      await request('PATCH', `${path}/status`, { status: { nodes: { [id]: null } } });
      await request('PATCH', path, { spec: { tasks: { [id]: null } } });
    },
    complete: () =>
      request('PATCH', path, {
        metadata: { labels: { 'workflows.argoproj.io/completed': 'true' } },
      }),
  };
}

/** The controller mounts this Secret in an agent's pod. */
export function createTokenSecret(space) {
  return request('POST', `${space.core}/secrets`, {
    type: 'kubernetes.io/service-account-token',
    metadata: {
      name: 'default.service-account-token',
      annotations: { 'kubernetes.io/service-account.name': 'default' },
    },
  });
}

/** Puts empty objects in the lab's MinIO. */
export async function putObjects(keys) {
  const { LAB_S3_ENDPOINT, LAB_S3_BUCKET, LAB_S3_ACCESS_KEY, LAB_S3_SECRET_KEY } = process.env;
  const signing = [
    '--aws-sigv4',
    'aws:amz:us-east-1:s3',
    '--user',
    `${LAB_S3_ACCESS_KEY}:${LAB_S3_SECRET_KEY}`,
  ];
  const urls = keys.map((key) => `http://${LAB_S3_ENDPOINT}/${LAB_S3_BUCKET}/${key}`);
  const { code, stderr } = await tool('curl', '-fsS', '-X', 'PUT', '-d', '', ...signing, ...urls);
  if (code !== 0) throw new Error(stderr);
}
