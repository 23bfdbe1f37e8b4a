// A step's pod made of real Windows containers. It has the calls of pod.ts that container.test.ts uses.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { listen } from '../../support/listen.ts';
import { eventually, start } from '../../support/process.ts';
import { standInApi } from './pod.ts';
import { windows } from './processes.ts';

/** The executor's image, and that of the step. */
const { ARGOEXEC_WINDOWS_IMAGE: IMAGE, ARGOEXEC_WINDOWS_STEP_IMAGE: STEP_IMAGE } = process.env;
/** As under C:\: users may read and add files, and change only their own. Administrators may do all. */
const RIGHTS = [
  '*S-1-5-32-545:(OI)(CI)RX',
  '*S-1-5-32-545:(CI)(WD,AD)',
  '*S-1-3-0:(OI)(CI)(IO)F',
  '*S-1-5-32-544:(OI)(CI)F',
  '*S-1-5-18:(OI)(CI)F',
];
const COPY = '/var/run/argo/argoexec';

export async function dockerPod(t, template) {
  t.skip(
    !IMAGE || !STEP_IMAGE,
    'needs Windows, with Docker and ARGOEXEC_WINDOWS_IMAGE and _STEP_IMAGE',
  );
  const id = `argoexec-${randomUUID().slice(0, 8)}`;
  const path = (name) => join(windows.folder, id, name);
  for (const name of ['var/run/argo', 'mainctrfs/data', 'account'])
    mkdirSync(path(name), { recursive: true });
  const grants = RIGHTS.flatMap((right) => ['/grant', right]);
  execFileSync('icacls', [path('.'), '/inheritance:r', ...grants]);
  const docker = (...args) => start(t, ['docker', ...args], { env: process.env });
  const network = JSON.parse((await docker('network', 'inspect', 'nat').ended).stdout);
  const gateway = network[0].IPAM.Config[0].Gateway;

  function run(name, mounts, env, options, [program, ...args], image = IMAGE) {
    t.onTestFinished(() => void execFileSync('docker', ['rm', '--force', `${id}-${name}`]));
    const volumes = { 'C:\\var\\run\\argo': path('var/run/argo'), ...mounts };
    const variables = {
      ARGO_CONTAINER_NAME: name,
      ARGO_NODE_ID: 'node-1',
      ARGO_POD_NAME: id,
      ARGO_POD_UID: id,
      ARGO_WORKFLOW_UID: 'flow-uid',
      ...env,
    };
    const flags = [
      ...Object.entries(volumes).map(([to, from]) => `--volume=${from}:${to}`),
      ...Object.entries(variables).map(([key, value]) => `--env=${key}=${value}`),
      ...options,
    ];
    const container = docker(
      'run',
      `--name=${id}-${name}`,
      ...flags,
      `--entrypoint=${program}`,
      image,
      ...args,
    );
    return { name, ended: () => container.ended, ready: () => container.printed('ready') };
  }

  let api;
  const pod = {
    write(name, content) {
      mkdirSync(dirname(path(name)), { recursive: true });
      writeFileSync(path(name), content);
    },
    init: () =>
      run('init', {}, { ARGO_TEMPLATE: JSON.stringify(template) }, [], ['argoexec', 'init']),
    emissary([program, ...args]) {
      const mounts = {
        'C:\\data': path('mainctrfs/data'),
        'C:\\tools': join(windows.folder, 'tools'),
      };
      const options = ['--user=ContainerUser', '--workdir=C:\\Users\\Public'];
      const argv = [COPY, 'emissary', '--loglevel=warn', '--', `C:\\tools\\${program}`, ...args];
      return run('main', mounts, {}, options, argv, STEP_IMAGE);
    },
    kill: (name, signal) =>
      docker('exec', `${id}-${name}`, name === 'wait' ? 'argoexec' : COPY, 'kill', `${signal}`, '1')
        .ended,
    shutDown: ({ name }) => docker('stop', `${id}-${name}`).exited,
    async reach(port) {
      const relay = createServer((socket) =>
        pipeline(socket, connect(port, '127.0.0.1'), socket, () => {}),
      );
      return `${gateway}:${await listen(t, relay, gateway)}`;
    },
    async wait(own) {
      api = await standInApi(t);
      for (const [name, content] of Object.entries(api.account))
        pod.write(`account/${name}`, content);
      const mounts = {
        'C:\\mainctrfs\\data': path('mainctrfs/data'),
        'C:\\var\\run\\secrets\\kubernetes.io\\serviceaccount': path('account'),
      };
      const server = `--server=https://${await pod.reach(api.env.KUBERNETES_SERVICE_PORT)}`;
      const env = { ARGO_WORKFLOW_NAME: 'flow', ...api.env, ...own };
      const wait = run(
        'wait',
        mounts,
        env,
        [],
        ['argoexec', 'wait', server, '--tls-server-name=127.0.0.1'],
      );
      await eventually('the task result', api.result);
      return wait;
    },
    result: () => api.result(),
  };
  return pod;
}
