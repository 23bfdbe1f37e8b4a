// How the rate on a slow link grows with the executor's memory limit.
import { join } from 'node:path';
import { IMAGE } from '../../test/support/cluster/api.ts';
import { podsFor } from './artifact-pods.ts';
import { openLab } from './observe.ts';
import { createBucket, deleteStored, peersFor } from './peers.ts';
import { sampleFolder } from './samples.ts';
import { openPacedLink } from './slow-link.ts';
import { startStore } from './store.ts';
import { markdownLines, round } from './table.ts';

const LINK = { bytesPerSecond: 5e6, addresses: [2, 3, 4, 5].map((last) => `127.0.0.${last}`) };
/** Memory limits, each with the MiB that take it some seconds. */
const LIMITS = { '64Mi': 32, '128Mi': 256, '1Gi': 1024 };
const HEADER = [
  'Memory limit',
  'Object',
  'Up',
  'Down',
  'Down, as s5cmd stored it',
  'Addresses used',
  'Most private memory',
];

/** Gives a table. `filter` is limits, joined by commas. */
export async function benchConnections(filter?: string): Promise<string> {
  const limits = filter?.split(',') ?? Object.keys(LIMITS);
  if (!limits.every((limit) => Object.hasOwn(LIMITS, limit)))
    throw new Error(`the limits are: ${Object.keys(LIMITS).join(', ')}`);
  await using lab = await openLab();
  await using stack = new AsyncDisposableStack();
  const near = await startStore(lab, stack);
  await createBucket(near);
  const lines: string[][] = [];
  for (const memory of limits) {
    console.error(`Measuring: connections within ${memory}`);
    const amount = LIMITS[memory];
    const each = { sample: { kind: 'noise', amount }, limits: { memory } } as const;
    using link = await openPacedLink(near.endpoint, LINK);
    const store = { ...near, endpoint: link.endpoint, addresses: LINK.addresses };
    const [own, foreign] = ['ours', 's5cmd'].map((maker) => `${memory}/${maker}`);
    await (await peersFor(near, join(sampleFolder(each.sample), 'data'), foreign)).up();
    const pods = podsFor(lab, each, IMAGE, store, own);
    const runs = [
      await pods.up(),
      await pods.down(),
      await podsFor(lab, each, IMAGE, store, foreign).down(),
    ];
    await deleteStored(near, memory);
    lines.push([
      memory,
      `${amount} MiB`,
      ...runs.map(({ seconds }) => `${round((amount * 2 ** 20) / seconds / 1e6)} MB/s`),
      `${link.used.size} of ${LINK.addresses.length}`,
      `${round(Math.max(...runs.map((run) => run.memory)))} MiB`,
    ]);
  }
  return markdownLines(HEADER, lines);
}
