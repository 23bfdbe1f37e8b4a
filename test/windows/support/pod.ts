import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, inject } from 'vitest';
import { get, request } from '../../support/cluster/api.ts';
import { testNamespace } from '../../support/cluster/namespace.ts';
import { fakeApi } from '../../support/fake-api.ts';
import { eventually } from '../../support/process.ts';
import { needsWindows, onWindows, startOnWindows, windows } from './processes.ts';

const NODE = 'node-1';

/**
 * A step's pod made of Windows processes, in which `init` has run. Its fixed paths are in a scratch
 * folder, where commands start, or with `atRoot` in their real places on Wine's drive C:.
 */
export async function windowsPod(t, template = {}, { env, atRoot = false, init = true } = {}) {
  needsWindows(t);
  const id = randomUUID().slice(0, 8);
  const place = atRoot ? '.' : `pod ${id}`;
  const root = onWindows(place);
  const path = (name) => join(windows.folder, place, name);
  const flags = atRoot ? [] : ['--root', root];
  // As in a HostProcess pod, every process sees those of all other tests.
  const ids = { ARGO_NODE_ID: NODE, ARGO_POD_UID: id, ARGO_POD_NAME: 'pod-1' };
  // The workflow is made only for `wait`, so its UID can't seal the template.
  const common = { ...ids, ARGOEXEC_TEMPLATE_KEY: 'fixed', ...env };
  const start = (argv, { name, env: own, ...options } = {}) =>
    startOnWindows(t, argv, {
      cwd: root,
      env: { ...common, ARGO_CONTAINER_NAME: name, ...own },
      ...options,
    });
  let api;

  const pod = {
    root,
    path,
    start,
    has: (name) => existsSync(path(name)),
    read: (name) => readFileSync(path(name), 'utf8'),
    write(name, content) {
      mkdirSync(dirname(path(name)), { recursive: true });
      writeFileSync(path(name), content);
    },
    executor: (words, options) =>
      start([onWindows('app/argoexec.exe'), ...flags, ...words], { name: words[0], ...options }),
    init: (options) =>
      pod.executor(['init'], {
        env: { ARGO_TEMPLATE: JSON.stringify({ container: {}, ...template }) },
        ...options,
      }),
    emissary: (argv, options) =>
      start(
        [
          `${root}/var/run/argo/argoexec.exe`,
          ...flags,
          'emissary',
          '--loglevel',
          'warn',
          '--',
          ...argv,
        ],
        { name: 'main', ...options },
      ),
    /** As the controller's exec in the container `name`, which uses the copy where a user's has one. */
    kill(name, signal, pid = 1) {
      const usesCopy = name !== 'wait' && pod.has('var/run/argo/argoexec.exe');
      const program = usesCopy
        ? `${root}/var/run/argo/argoexec.exe`
        : onWindows('app/argoexec.exe');
      return start([program, ...flags, 'kill', String(signal), String(pid)], { name }).ended();
    },
    /** As the container runtime asks a container to stop. */
    shutDown: async (container) =>
      start([onWindows('tools/probe.exe'), 'raise', String(await container.pid()), '6']).exited(),
    /** Where the pod finds a port of this machine's loopback. */
    reach: async (port) => `127.0.0.1:${port}`,
    /** Resolves once `wait` has made the task result. */
    async wait(own) {
      api = await (process.env.LAB_CGROUP ? realApi(t, common.ARGO_NODE_ID) : standInApi(t));
      for (const [name, content] of Object.entries(api.account)) {
        pod.write(`var/run/secrets/kubernetes.io/serviceaccount/${name}`, content);
      }
      const wait = pod.executor(['wait'], {
        env: { ARGO_WORKFLOW_NAME: 'flow', ...api.env, ...own },
      });
      await eventually('the task result', async () => !wait.isRunning() || api.result(), {
        everyMs: 100,
      });
      return wait;
    },
    result: () => api.result(),
  };
  mkdirSync(path('.'), { recursive: true });
  if (init) expect(await pod.init().ended()).toMatchObject({ code: 0 });
  return pod;
}

async function realApi(t, node) {
  const { name, core, argo } = await testNamespace(t);
  const owner = {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Workflow',
    metadata: { name: 'flow' },
    spec: {},
  };
  const workflow = await request('POST', `${argo}/workflows`, owner);
  const { status } = await request('POST', `${core}/serviceaccounts/default/token`, { spec: {} });
  const { data } = await get(`${core}/configmaps/kube-root-ca.crt`);
  return {
    account: { token: status.token, namespace: name, 'ca.crt': data['ca.crt'] },
    env: { KUBERNETES_SERVICE_HOST: '10.96.0.1', ARGO_WORKFLOW_UID: workflow.metadata.uid },
    result: () => get(`${argo}/workflowtaskresults/${node}`),
  };
}

export async function standInApi(t) {
  const api = await fakeApi(t);
  return {
    account: {
      token: api.token,
      namespace: 'space',
      'ca.crt': readFileSync(inject('install').cert),
    },
    env: {
      KUBERNETES_SERVICE_HOST: '127.0.0.1',
      KUBERNETES_SERVICE_PORT: String(api.port),
      ARGO_WORKFLOW_UID: 'flow-uid',
    },
    result: async () => api.stored,
  };
}
