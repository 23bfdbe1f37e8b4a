// The lab cluster, as its administrator. `scripts/cluster run` sets the variables used here.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { Api, hasStatus } from '../../../src/kube/api.ts';
import { connectByKubeconfig } from '../../../src/kube/kubeconfig.ts';

export const IMAGE = process.env.ARGOEXEC_IMAGE ?? 'localhost/argoexec:dev';
export const BUSYBOX = 'localhost/busybox:lab';
/** Pods reach servers of a test here. */
export const NODE_IP = process.env.LAB_NODE_IP ?? '10.244.0.1';
export const SERVICE_CIDR = process.env.LAB_SERVICE_CIDR;
export const ARGO = '/apis/argoproj.io/v1alpha1';

export function needsLab(t) {
  t.skip(
    !process.env.LAB_CGROUP,
    process.env.ARGOEXEC_NO_LAB ?? 'needs the lab cluster: use npm test',
  );
}

export const labFile = (name) => join(process.env.ARGOEXEC_LAB, 'state', name);

let admin;

function api() {
  const settings = { flags: new Map(), env: () => '', serviceAccount: '' };
  return (admin ??= new Api(connectByKubeconfig([process.env.KUBECONFIG], settings), 60_000));
}

export async function request(method, path, body) {
  return (await api().request(method, path, body)).value;
}

/** Undefined if there is no such object. */
export async function get(path) {
  try {
    return await request('GET', path);
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

export function getText(path) {
  return api().requestText('GET', path);
}

/** Runs a program among the node's own mounts. */
export function onNode(...argv) {
  return tool('scripts/cluster', 'node', process.env.ARGOEXEC_LAB, '--', ...argv);
}

/** Runs a tool of the lab, such as kubectl or ctr. It doesn't throw on a failure. */
export function tool(program, ...args) {
  return new Promise((resolve) => {
    execFile(program, args, { timeout: 120_000, maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? 1) : 0, stdout, stderr }),
    );
  });
}
