// What the runtime and the kernel know about a pod: exact times, CPU and memory.
import { spawn } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { createNamespace } from '../../test/support/cluster/namespace.ts';
import { eventually } from '../../test/support/process.ts';

interface Life {
  start: number;
  exit: number;
}

export type Lives = Record<string, Life>;

interface RuntimeEvents extends Disposable {
  /** When each container of a pod that has ended started and exited, in milliseconds since 1970. */
  livesOf: (pod: {
    status: Record<string, { name: string; containerID: string }[]>;
  }) => Promise<Lives>;
}

/** A namespace to run pods in, and the events of their containers. */
export interface Lab extends AsyncDisposable {
  space: Awaited<ReturnType<typeof createNamespace>>;
  runtime: RuntimeEvents;
}

export async function openLab(): Promise<Lab> {
  const space = await createNamespace();
  const runtime = followRuntime();
  return {
    space,
    runtime,
    async [Symbol.asyncDispose]() {
      runtime[Symbol.dispose]();
      await space.remove();
    },
  };
}

function followRuntime(): RuntimeEvents {
  const lives = new Map<string, Partial<Life>>();
  const events = spawn('ctr', ['events'], {
    env: { ...process.env, TZ: 'UTC' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  createInterface({ input: events.stdout }).on('line', (line) => {
    const [, day, time, kind, json] =
      /^(\S+) (\S+) .* \/tasks\/(start|exit) (\{.*)$/.exec(line) ?? [];
    if (!json) return;
    const event = JSON.parse(json);
    // An exec'd process has an exit event too.
    if (kind === 'exit' && event.id !== event.container_id) return;
    const at = preciseTime(event.exited_at ?? `${day}T${time}Z`);
    lives.set(event.container_id, { ...lives.get(event.container_id), [kind]: at });
  });
  const lifeOf = (containerID: string): Promise<Life> =>
    eventually("a container's events", () => {
      const life = lives.get(containerID.split('//')[1]);
      return life?.start && life.exit && life;
    });
  return {
    async livesOf({ status }) {
      const all: Lives = {};
      for (const { name, containerID } of [
        ...status.initContainerStatuses,
        ...status.containerStatuses,
      ])
        all[name] = await lifeOf(containerID);
      return all;
    },
    [Symbol.dispose]: () => void events.kill(),
  };
}

function preciseTime(text: string): number {
  const [, whole, fraction = '.0'] = /^(.*?)(\.\d+)?Z$/.exec(text);
  return Date.parse(`${whole}Z`) + Number(fraction) * 1000;
}

/** A pod's cgroup, in the hierarchy that accounts for CPU. */
function cgroupOf(uid: string, quality = 'besteffort'): string {
  const root = ['cpuacct', 'cpu,cpuacct', '']
    .map((name) => `/sys/fs/cgroup/${name}`)
    .find((folder) => existsSync(folder));
  return `${root}${process.env.LAB_CGROUP}/kubepods/${quality}/pod${uid}`;
}

/** Gives a function that tells the pod's CPU seconds. The kubelet removes the cgroup soon after the end. */
export function followCpu(uid: string): () => number {
  const folder = cgroupOf(uid);
  let seconds = 0;
  const timer = setInterval(() => {
    try {
      seconds = existsSync(`${folder}/cpuacct.usage`)
        ? Number(readFileSync(`${folder}/cpuacct.usage`, 'utf8')) / 1e9
        : Number(/usage_usec (\d+)/.exec(readFileSync(`${folder}/cpu.stat`, 'utf8'))[1]) / 1e6;
    } catch {
      // Not made yet, or gone.
    }
  }, 50);
  return () => {
    clearInterval(timer);
    return seconds;
  };
}

/** MiB of anonymous memory in a container's argoexec processes. */
export function executorMemory(uid: string, { containerID }: { containerID: string }): number {
  const pod = cgroupOf(uid);
  const folder = readdirSync(pod).find((name) => name === containerID.split('//')[1]);
  return memoryIn(`${pod}/${folder}`);
}

/** The same for the container that has the most now. */
export function largestExecutorMemory(uid: string): number {
  try {
    const pod = [cgroupOf(uid), cgroupOf(uid, 'burstable')].find((folder) => existsSync(folder));
    const containers = readdirSync(pod, { withFileTypes: true }).filter((each) =>
      each.isDirectory(),
    );
    return Math.max(0, ...containers.map(({ name }) => memoryIn(`${pod}/${name}`)));
  } catch {
    // It hasn't begun, or a process has just ended.
    return 0;
  }
}

function memoryIn(cgroup: string): number {
  const pids = readFileSync(`${cgroup}/cgroup.procs`, 'utf8').split('\n').filter(Boolean);
  const ours = pids.filter((pid) =>
    readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0')[0].endsWith('argoexec'),
  );
  return ours.reduce((sum, pid) => sum + privateMemory(pid), 0);
}

export function privateMemory(pid: number | string): number {
  return (
    Number(/^Anonymous:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))[1]) / 1024
  );
}
