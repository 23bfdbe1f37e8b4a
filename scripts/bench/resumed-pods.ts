// What the benchmarks of checkpoints and caches share. They use the lab's own MinIO, over plain HTTP.
import { once } from 'node:events';
import { globSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { readTextOrEmpty } from '../../src/base/files.ts';
import { NODE_IP } from '../../test/support/cluster/api.ts';
import { startPod } from '../../test/support/cluster/pods.ts';
import { containerOf, stepPod } from '../../test/support/cluster/step-pod.ts';
import type { Lab } from './observe.ts';
import { privateMemory } from './observe.ts';
import { deleteStored } from './peers.ts';

export const LIMIT_MS = 30 * 60_000;
export type Pod = Awaited<ReturnType<typeof startPod>>;

/** `sample` is a folder of this machine, which the command finds at /sample. */
export function start(
  { space }: Lab,
  template: object,
  options: object = {},
  sample = '',
): Promise<Pod> {
  const pod = stepPod(template, { name: `step-${crypto.randomUUID().slice(0, 8)}`, ...options });
  if (sample !== '') {
    pod.spec.volumes.push({ name: 'sample', hostPath: { path: sample } });
    containerOf(pod, 'main').volumeMounts.push({
      name: 'sample',
      mountPath: '/sample',
      readOnly: true,
    });
  }
  return startPod(space, pod);
}

export async function succeeded(
  { runtime }: Lab,
  step: Pod,
): ReturnType<Lab['runtime']['livesOf']> {
  const { pod, phase, messages } = await step.ended(LIMIT_MS);
  if (phase !== 'Succeeded') throw new Error(`a pod failed: ${JSON.stringify(messages)}`);
  return runtime.livesOf(pod);
}

/** A new folder of the lab's bucket. */
export function scratchKey(): AsyncDisposable & { key: string } {
  const {
    LAB_S3_ENDPOINT: endpoint,
    LAB_S3_BUCKET: bucket,
    LAB_S3_ACCESS_KEY: user,
    LAB_S3_SECRET_KEY: password,
  } = process.env;
  const key = `bench-${crypto.randomUUID()}`;
  return {
    key,
    [Symbol.asyncDispose]: () =>
      deleteStored({ endpoint, bucket, user, password, certFile: undefined }, key),
  };
}

/** A way to the lab's store that counts what is sent. */
export async function countingLink(): Promise<
  Disposable & { endpoint: string; bytes: number; requests: number }
> {
  const [host, port] = process.env.LAB_S3_ENDPOINT.split(':');
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host, port: Number(port), noDelay: true });
    near.on('data', (chunk) => {
      link.bytes += chunk.length;
      if (/^(GET|HEAD|PUT|POST|DELETE) \//.test(chunk.toString('latin1', 0, 8))) link.requests++;
    });
    near
      .on('error', () => far.destroy())
      .pipe(far)
      .on('error', () => near.destroy())
      .pipe(near);
  });
  await once(server.listen(0, NODE_IP), 'listening');
  const link = {
    endpoint: `${NODE_IP}:${server.address().port}`,
    bytes: 0,
    requests: 0,
    [Symbol.dispose]: () => void server.close(),
  };
  return link;
}

/** Follows the private memory of a container's executor, until the function that it gives is called for the peak in MiB. */
export async function followMemory(step: Pod, container: 'wait' | 'main'): Promise<() => number> {
  const id = (await step.status(container)).containerID.split('//')[1];
  const [procs] = globSync(
    `/sys/fs/cgroup{,/memory}${process.env.LAB_CGROUP}/kubepods/*/*/${id}/cgroup.procs`,
  );
  const isOurs = (pid: string): boolean =>
    readTextOrEmpty(`/proc/${pid}/cmdline`).split('\0')[0].endsWith('argoexec');
  const ours = readTextOrEmpty(procs).trim().split('\n').filter(isOurs);
  let peak = 0;
  const timer = setInterval(() => {
    peak = Math.max(
      peak,
      ours.reduce((sum, pid) => sum + privateMemory(pid), 0),
    );
  }, 100);
  return () => (clearInterval(timer), peak);
}
