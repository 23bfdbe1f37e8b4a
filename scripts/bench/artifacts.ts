// Artifacts on MinIO. Our pods, upstream's and s5cmd each store a sample once, and then take turns
// at loading. Most inputs were stored by another tool, so both executors load upstream's object.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { IMAGE } from '../../test/support/cluster/api.ts';
import type { Case } from './artifact-cases.ts';
import { chooseCases } from './artifact-cases.ts';
import { podsFor } from './artifact-pods.ts';
import type { Lab } from './observe.ts';
import { openLab } from './observe.ts';
import { createBucket, deleteStored, peersFor, storedBytes } from './peers.ts';
import { sampleFolder } from './samples.ts';
import { openLink } from './slow-link.ts';
import type { BenchStore } from './store.ts';
import { startStore } from './store.ts';
import type { Row } from './table.ts';
import { markdownTable, median } from './table.ts';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);
/**
 * A virtual machine may hand freed memory to its host after two seconds, and 512 MiB of it then take
 * up to a second to get back. Without a rest, only those loads would pay that follow no pod.
 */
const REST_MS = 3000;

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
  const upstreamImage = each.skipsUpstream ? undefined : process.env.UPSTREAM_ARGOEXEC_IMAGE;
  const keyOf = (maker: string): string => `${each.word}/${maker}/data`;
  const pods = (image: string, maker: string): ReturnType<typeof podsFor> =>
    podsFor(lab, each, image, store, keyOf(maker));
  const sample = join(sampleFolder(each.sample), 'data');
  const peers = each.isPacked ? undefined : await peersFor(store, sample, keyOf('s5cmd'));

  const ours = await pods(IMAGE, 'ours').up();
  const upstream = upstreamImage ? await pods(upstreamImage, 'upstream').up() : undefined;
  const s5cmd = await peers?.up();
  const loading = (image: string, maker: string) => async () =>
    (await pods(image, maker).down()).seconds;
  const down = await mediansInTurn(each.rounds ?? ROUNDS, {
    ours: loading(IMAGE, upstreamImage ? 'upstream' : 'ours'),
    upstream: upstreamImage && loading(upstreamImage, 'upstream'),
    s5cmd: peers?.down,
    ofOurs: each.showsAllMakers && loading(IMAGE, 'ours'),
    ofS5cmd: each.showsAllMakers && loading(IMAGE, 's5cmd'),
    bare: each.showsAllMakers && store.certFile && peers?.bareDown,
  });
  const mibOf = async (maker: string): Promise<number> =>
    (await storedBytes(near, `${each.word}/${maker}`)) / 2 ** 20;
  const sizes = { ours: await mibOf('ours'), upstream: upstream && (await mibOf('upstream')) };
  await deleteStored(near, each.word);

  const { targets = {} } = each;
  const downRow = { unit: 's', upstream: down.upstream, s5cmd: down.s5cmd, target: targets.down };
  const rows = [
    {
      name: 'up',
      unit: 's',
      ours: ours.seconds,
      upstream: upstream?.seconds,
      s5cmd,
      target: targets.up,
    },
    { ...downRow, name: 'down', ours: down.ours, limit: down.bare },
    { ...downRow, name: 'down, as we stored it', ours: down.ofOurs },
    { ...downRow, name: 'down, as s5cmd stored it', ours: down.ofS5cmd },
    targets.memory && {
      name: 'most private memory on the way up',
      unit: 'MiB',
      ours: ours.memory,
      upstream: upstream?.memory,
      target: targets.memory,
    },
    targets.size && { name: 'stored size', unit: 'MiB', ...sizes, target: targets.size },
  ];
  return rows
    .filter((row) => row?.ours !== undefined)
    .map((row) => Object.assign(row, { name: `${each.name}: ${row.name}` }));
}

/** A measure that is no function is left out. */
async function mediansInTurn<Name extends string>(
  rounds: number,
  measures: Record<Name, unknown>,
): Promise<Partial<Record<Name, number>>> {
  const given = Object.entries(measures).filter(([, measure]) => typeof measure === 'function');
  const seconds = given.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, [, measure]] of given.entries()) {
      await sleep(REST_MS);
      seconds[index].push(await measure());
    }
  }
  return Object.fromEntries(given.map(([name], index) => [name, median(seconds[index])]));
}
