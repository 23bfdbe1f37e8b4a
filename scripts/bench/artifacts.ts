// Artifacts as whole pods on MinIO, from a path that is not on a volume.
// "Up" runs from the command's end to the exit of `wait`, and "down" is the life of `init`.
import { join } from 'node:path';
import { IMAGE } from '../../test/support/cluster/api.ts';
import { startPod } from '../../test/support/cluster/pods.ts';
import { containerOf, shell, stepPod } from '../../test/support/cluster/step-pod.ts';
import type { Case } from './artifact-cases.ts';
import { chooseCases } from './artifact-cases.ts';
import type { Lab, Lives } from './observe.ts';
import { executorMemory, openLab } from './observe.ts';
import { byRclone, byS5cmd, createBucket, deleteStored, storedBytes } from './peers.ts';
import { sampleFolder } from './samples.ts';
import { openLink } from './slow-link.ts';
import type { BenchStore } from './store.ts';
import { locationIn, startStore } from './store.ts';
import type { Row } from './table.ts';
import { median } from './table.ts';

interface Figures {
  up: number;
  down: number;
  memory?: number;
  size?: number;
}

/** Long enough for `wait` to have started. */
const COMMAND_SECONDS = 3.5;
const POD_LIMIT_MS = 60 * 60_000;
const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);

export async function benchArtifacts(filter?: string): Promise<Row[]> {
  const cases = chooseCases(filter);
  await using lab = await openLab();
  await using stack = new AsyncDisposableStack();
  const store = await startStore(lab, stack);
  await createBucket(store);
  const rows: Row[] = [];
  for (const each of cases) rows.push(...(await measureCase(lab, store, each)));
  return rows;
}

async function measureCase(lab: Lab, near: BenchStore, each: Case): Promise<Row[]> {
  console.error(`Measuring: ${each.name}`);
  using link = await openLink(near.endpoint, each.link);
  const store = { ...near, endpoint: link.endpoint };
  const upstreamImage =
    each.isHuge || each.skipsUpstream ? undefined : process.env.UPSTREAM_ARGOEXEC_IMAGE;
  const sample = join(sampleFolder(each.sample), 'data');
  const runs = { ours: [], upstream: [], limit: [], s5cmd: [] };
  for (let round = 0; round < (each.isHuge ? 1 : ROUNDS); round++) {
    runs.ours.push(await withKey(near, (key) => byPods(lab, each, IMAGE, store, key)));
    if (upstreamImage) {
      const roomy = { ...each, limits: each.upstreamLimits ?? each.limits };
      runs.upstream.push(
        await withKey(near, (key) => byPods(lab, roomy, upstreamImage, store, key)),
      );
    }
    if (each.isPacked || each.isHuge) continue;
    runs.limit.push(await withKey(near, (key) => byRclone(store, sample, key)));
    runs.s5cmd.push(await withKey(near, (key) => byS5cmd(store, sample, key)));
  }
  const row = (key: keyof Figures, label: string, unit: string): Row => {
    const [ours, upstream, limit, s5cmd] = Object.values(runs).map((all) =>
      median(all.map((run) => run[key])),
    );
    return {
      name: `${each.name}: ${label}`,
      unit,
      ours,
      upstream,
      limit,
      s5cmd,
      target: each.targets?.[key],
    };
  };
  return [
    row('up', 'up', 's'),
    row('down', 'down', 's'),
    ...(each.targets?.memory ? [row('memory', 'most private memory of `wait`', 'MiB')] : []),
    ...(each.targets?.size ? [row('size', 'stored size', 'MiB')] : []),
  ];
}

async function withKey(
  store: BenchStore,
  measure: (key: string) => Promise<Figures>,
): Promise<Figures> {
  const key = `bench-${crypto.randomUUID()}`;
  try {
    return { ...(await measure(`${key}/data`)), size: (await storedBytes(store, key)) / 2 ** 20 };
  } finally {
    await deleteStored(store, key);
  }
}

async function byPods(
  lab: Lab,
  each: Case,
  image: string,
  store: BenchStore,
  key: string,
): Promise<Figures> {
  const artifact = {
    name: 'data',
    ...locationIn(store, key),
    ...(!each.isPacked && { archive: { none: {} } }),
  };
  const run = async (template: object): Promise<{ lives: Lives; memory: number }> => {
    const options = {
      name: `step-${crypto.randomUUID().slice(0, 8)}`,
      image,
      executor: { resources: { limits: each.limits } },
    };
    const pod = stepPod(template, options);
    // Not in the template, so to the executor this is a path of the container itself.
    pod.spec.volumes.push({ name: 'sample', hostPath: { path: sampleFolder(each.sample) } });
    containerOf(pod, 'main').volumeMounts.push({
      name: 'sample',
      mountPath: '/sample',
      readOnly: true,
    });
    return runToEnd(lab, pod);
  };
  const up = await run({
    container: shell(`sleep ${COMMAND_SECONDS}`),
    outputs: { artifacts: [{ ...artifact, path: '/sample/data' }] },
  });
  const compare = each.sample.kind === 'files' ? 'diff -rq' : 'cmp';
  const down = await run({
    container: shell(`${compare} /in /sample/data`),
    inputs: { artifacts: [{ ...artifact, path: '/in' }] },
  });
  return {
    up: (up.lives.wait.exit - up.lives.main.start) / 1000 - COMMAND_SECONDS,
    down: (down.lives.init.exit - down.lives.init.start) / 1000,
    memory: up.memory,
  };
}

async function runToEnd(
  { space, runtime }: Lab,
  spec: object,
): Promise<{ lives: Lives; memory: number }> {
  const step = await startPod(space, spec);
  const { uid } = (await step.pod()).metadata;
  const wait = await step.until(
    'wait to start',
    async () => {
      const { status } = await step.pod();
      return (
        status.phase !== 'Pending' && status.containerStatuses.find(({ name }) => name === 'wait')
      );
    },
    POD_LIMIT_MS,
  );
  let memory = 0;
  const watching = setInterval(() => {
    try {
      memory = Math.max(memory, executorMemory(uid, wait));
    } catch {
      // It has ended, or has limits and so another cgroup.
    }
  }, 250);
  const { pod, phase, codes, messages } = await step
    .ended(POD_LIMIT_MS)
    .finally(() => clearInterval(watching));
  if (phase !== 'Succeeded')
    throw new Error(`a pod failed: ${JSON.stringify({ codes, messages })}`);
  const lives = await runtime.livesOf(pod);
  await step.remove(0);
  return { lives, memory };
}
