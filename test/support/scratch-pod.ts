import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, inject } from 'vitest';
import { fakeApi } from './fake-api.ts';
import { eventually, scratchFolder, start } from './process.ts';

const ACCOUNT = 'var/run/secrets/kubernetes.io/serviceaccount';

/**
 * A step's pod made of real processes, with its fixed paths in a scratch folder. `init` has run,
 * unless `init` is false. Commands start in that folder, so relative output paths land in it.
 */
export async function scratchPod(
  t,
  template = {},
  { env, init = true, root = scratchFolder(t) } = {},
) {
  const { installed, cert } = inject('install');
  const api = await fakeApi(t);
  const path = (...parts) => join(root, ...parts);
  const common = { ARGO_NODE_ID: 'node-1', ARGO_DEADLINE: '0001-01-01T00:00:00Z', ...env };
  const executorEnv = {
    ...common,
    ARGO_POD_NAME: 'pod-1',
    ARGO_POD_UID: 'pod-uid',
    ARGO_WORKFLOW_NAME: 'flow',
    ARGO_WORKFLOW_UID: 'flow-uid',
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: String(api.port),
  };
  const launch = (program, words, base, { name, env: own, prefix = [], flags = [], ...options }) =>
    start(t, [...prefix, program, words[0], '--root', root, ...flags, ...words.slice(1)], {
      cwd: root,
      env: { ...base, ARGO_CONTAINER_NAME: name, ...own },
      ...options,
    });

  const pod = {
    root,
    api,
    path,
    shim: path('var/run/argo/argoexec'),
    read: (name) => readFileSync(path(name), 'utf8'),
    has: (name) => existsSync(path(name)),
    made: (name) => eventually(name, () => existsSync(path(name))),
    write(name, content, options) {
      mkdirSync(dirname(path(name)), { recursive: true });
      writeFileSync(path(name), content, options);
    },
    /** A container's termination message. */
    message: (name) =>
      pod.has(`${name}.termination-log`) ? pod.read(`${name}.termination-log`) : '',
    /** Any command of an executor container. */
    executor: (words, options) =>
      launch(installed, words, executorEnv, { name: words[0], ...options }),
    init: (options) =>
      pod.executor(['init'], {
        ...options,
        env: { ARGO_TEMPLATE: JSON.stringify({ container: {}, ...template }), ...options?.env },
      }),
    wait: (options) => pod.executor(['wait'], options),
    emissary: (argv, options) =>
      launch(pod.shim, ['emissary', '--', ...argv], common, { name: 'main', ...options }),
    sh: (script, options) => pod.emissary(['sh', '-c', script], options),
    /** Waits until the stored task result satisfies `check`. */
    reported: (check = () => true) =>
      eventually('the task result', () => api.stored && check(api.stored)),
    /** Runs `script` and `wait` to their ends. */
    async runStep(script, options) {
      const [wait, main] = await Promise.all([pod.wait().ended, pod.sh(script, options).ended]);
      return { wait, main, result: api.stored };
    },
  };
  pod.write(`${ACCOUNT}/token`, api.token);
  pod.write(`${ACCOUNT}/namespace`, 'space');
  copyFileSync(cert, path(ACCOUNT, 'ca.crt'));
  if (init) expect(await pod.init().ended).toMatchObject({ code: 0 });
  return pod;
}

/** Starts `wait` as if it had this CPU limit, and leaves the other for emissaries to find. */
export async function waitWithCores(pod, ofWait, ofOthers) {
  const limit = (cores) =>
    pod.write('sys/fs/cgroup/cpu.max', `${cores === Infinity ? 'max' : cores * 1e5} 100000`);
  const written = () => statSync(pod.path('var/run/argo/handover/wait')).mtimeMs;
  pod.write('sys/fs/cgroup/cgroup.controllers', 'cpu');
  limit(ofWait);
  const [before, wait] = [written(), pod.wait()];
  await eventually('the state of wait', () => written() !== before);
  limit(ofOthers);
  return wait;
}
