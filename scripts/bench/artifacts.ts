// Artifacts on MinIO: our pods, upstream's pods, and tools that only copy, in turn.
import { join } from 'node:path';
import { IMAGE } from '../../test/support/cluster/api.ts';
import type { Case } from './artifact-cases.ts';
import { chooseCases } from './artifact-cases.ts';
import { podsFor } from './artifact-pods.ts';
import type { Lab } from './observe.ts';
import { openLab } from './observe.ts';
import { byBareNode, byRclone, byS5cmd, createBucket, deleteStored, storedBytes } from './peers.ts';
import { sampleFolder } from './samples.ts';
import { openLink } from './slow-link.ts';
import type { BenchStore } from './store.ts';
import { startStore } from './store.ts';
import type { Row } from './table.ts';
import { markdownTable, median } from './table.ts';

interface Figures {
  up: number;
  down: number;
  memory?: number;
  size?: number;
}

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);

export async function benchArtifacts(filter?: string): Promise<Row[]> {
  const cases = chooseCases(filter);
  await using lab = await openLab();
  await using stack = new AsyncDisposableStack();
  const store = await startStore(lab, stack);
  await createBucket(store);
  const rows: Row[] = [];
  for (const each of cases) {
    const found = await measureCase(lab, store, each);
    // At once, so that a case that fails takes no earlier figures with it.
    console.error(markdownTable(found));
    rows.push(...found);
  }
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
  const floors: number[] = [];
  for (let round = 0; round < (each.isHuge ? 1 : ROUNDS); round++) {
    runs.ours.push(await withKey(near, (key) => byPods(lab, each, IMAGE, store, key)));
    if (upstreamImage) {
      runs.upstream.push(
        await withKey(near, (key) => byPods(lab, each, upstreamImage, store, key)),
      );
    }
    if (each.isPacked || each.isHuge) continue;
    runs.limit.push(await withKey(near, (key) => byRclone(store, sample, key)));
    runs.s5cmd.push(await withKey(near, (key) => byS5cmd(store, sample, key)));
    if (each.showsFloor && store.certFile) {
      floors.push((await withKey(near, (key) => byBareNode(store, sample, key))).down);
    }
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
    ...(floors.length > 0
      ? [
          {
            ...row('down', 'down, by a bare Node script', 's'),
            ours: median(floors),
            target: undefined,
          },
        ]
      : []),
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

async function byPods(...how: Parameters<typeof podsFor>): Promise<Figures> {
  const pods = podsFor(...how);
  const [up, down] = [await pods.up(), await pods.down()];
  return { up: up.seconds, down: down.seconds, memory: up.memory };
}
