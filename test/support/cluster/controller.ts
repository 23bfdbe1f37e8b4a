import { execFileSync, spawn } from 'node:child_process';
import { afterAll } from 'vitest';
import { eventually } from '../process.ts';
import { get, IMAGE, needsLab, request } from './api.ts';
import { createNamespace } from './namespace.ts';
import { followPod } from './pods.ts';

/**
 * Call this at the top of a test file. It gives a function of the test's context, which starts one
 * controller for the whole file, or skips the test. `since` is the first version that has the feature
 * under test, such as 3.5.
 */
export function sharedController(options) {
  let started;
  afterAll(async () => (await started)?.stop());
  return (t) => {
    const variable = options?.variable ?? 'ARGO_CONTROLLER_BIN';
    needsLab(t);
    t.skip(!process.env[variable], `needs Argo's controller: set ${variable}`);
    t.skip(
      versionOf(process.env[variable]) < (options?.since ?? 0),
      `needs a controller of v${options?.since?.toFixed(1)} or later`,
    );
    return (started ??= startController({ program: process.env[variable], ...options }));
  };
}

/** The variables that name controllers, without one that repeats another. */
export const CONTROLLER_VARIABLES =
  process.env.ARGO_CONTROLLER_BIN === process.env.ARGO_V3_CONTROLLER_BIN
    ? ['ARGO_CONTROLLER_BIN']
    : ['ARGO_CONTROLLER_BIN', 'ARGO_V3_CONTROLLER_BIN'];

/** The oldest controller that Argo's own v4.1 executor works under. */
export const UPSTREAM_NEEDS = 3.5;

const versions = new Map();

/** A controller's version as a number, such as 3.5. */
function versionOf(program) {
  if (!versions.has(program)) {
    const text = String(execFileSync(program, ['version', '--short']));
    const found = /v(\d+\.\d+)/.exec(text);
    if (!found) throw new Error(`${program} doesn't tell its version: ${text}`);
    versions.set(program, Number(found[1]));
  }
  return versions.get(program);
}

/**
 * Argo's controller, in a namespace of its own. `config` holds keys of its ConfigMap. `data` is the
 * whole ConfigMap instead, which must then name the image.
 */
export async function startController({ program, image = IMAGE, config, data, rules, env }) {
  const space = await createNamespace(rules);
  const settings = {
    metricsConfig: { enabled: false },
    telemetryConfig: { enabled: false },
    ...config,
  };
  const keys = Object.fromEntries(
    Object.entries(settings).map(([key, value]) => [key, JSON.stringify(value)]),
  );
  await request('POST', `${space.core}/configmaps`, {
    metadata: { name: 'workflow-controller-configmap' },
    data: data ?? keys,
  });
  const args = [
    '--namespaced',
    '-n',
    space.name,
    ...(data ? [] : ['--executor-image', image]),
    '--executor-image-pull-policy',
    'Never',
  ];
  const child = spawn(program, args, {
    env: { ...process.env, LEADER_ELECTION_DISABLE: 'true', DEFAULT_REQUEUE_TIME: '1s', ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  child.stderr.on('data', (chunk) => (log = (log + chunk).slice(-100_000)));
  return {
    space,
    version: versionOf(program),
    log: () => log,
    submit: (spec, metadata) => submit(space, spec, metadata),
    async stop() {
      child.kill('SIGKILL');
      await space.remove();
    },
  };
}

async function submit(space, spec, metadata) {
  const created = await request('POST', `${space.argo}/workflows`, {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Workflow',
    metadata: { generateName: 'flow-', ...metadata },
    spec: { entrypoint: spec.templates?.[0].name, ...spec },
  });
  const { name } = created.metadata;
  const path = `${space.argo}/workflows/${name}`;
  const nodesOf = (workflow) => Object.values(workflow.status?.nodes ?? {});
  const flow = {
    name,
    path,
    get: () => get(path),
    patch: (change) => request('PATCH', path, change),
    /** The pod that runs a template, as `followPod` gives it, once it exists. */
    async step(template) {
      const pod = await flow.until(`a pod of ${template}`, async (workflow) => {
        const ids = nodesOf(workflow)
          .filter((node) => node.templateName === template)
          .map(({ id }) => id);
        const { items } = await get(
          `${space.core}/pods?labelSelector=workflows.argoproj.io/workflow=${name}`,
        );
        return items.find((item) =>
          ids.includes(item.metadata.annotations?.['workflows.argoproj.io/node-id']),
        );
      });
      return followPod(space, pod);
    },
    /** Waits for the workflow's end. `node` finds one by its display name, and `pods` lists a template's. */
    async ended(limitMs) {
      const isOver = (workflow) =>
        workflow.metadata.labels?.['workflows.argoproj.io/completed'] === 'true' && workflow;
      const workflow = await flow.until('the workflow to end', isOver, limitMs);
      const nodes = nodesOf(workflow);
      return {
        workflow,
        nodes,
        phase: workflow.status.phase,
        message: workflow.status.message,
        node: (displayName) => nodes.find((node) => node.displayName === displayName),
        pods: (template) =>
          nodes.filter((node) => node.type === 'Pod' && node.templateName === template),
      };
    },
    async until(what, check, limitMs = 240_000) {
      try {
        return await eventually(what, async () => check(await get(path)), {
          limitMs,
          everyMs: 400,
        });
      } catch (error) {
        throw new Error(
          `${error.message}: ${JSON.stringify((await get(path)).status)?.slice(0, 4000)}`,
          { cause: error },
        );
      }
    },
  };
  return flow;
}
