// Where the CPU time of a transfer goes, on the whole machine.
import { IMAGE } from '../../test/support/cluster/api.ts';
import { chooseCases } from './artifact-cases.ts';
import { podsFor } from './artifact-pods.ts';
import { openLab } from './observe.ts';
import { createBucket, deleteStored } from './peers.ts';
import type { Use } from './profile.ts';
import { executorUses, profiled, totalMs } from './profile.ts';
import { startStore } from './store.ts';
import { markdownLines } from './table.ts';

/** A sample of the executor counts for the first of these that it fits. Node's threads have other names. */
const PARTS: [name: string, fits: (use: Use) => boolean][] = [
  ['The shim', ({ program }) => program === 'argoexec'],
  ['libdeflate', ({ library }) => library.startsWith('libdeflate')],
  ['ISA-L', ({ library }) => library.startsWith('libisal')],
  ['Kernel', ({ library }) => library.startsWith('[kernel')],
  ['libc', ({ library }) => library.startsWith('libc.')],
  ['Node', () => true],
];

/** Gives a table, in seconds. */
export async function profileArtifacts(
  filter = 'noise,noise-tgz,csv,csv-limited',
): Promise<string> {
  await using lab = await openLab();
  await using stack = new AsyncDisposableStack();
  const store = await startStore(lab, stack);
  await createBucket(store);
  const lines: string[][] = [];
  for (const each of chooseCases(filter)) {
    for (const [way, run] of Object.entries(
      podsFor(lab, each, IMAGE, store, `${each.word}/data`),
    )) {
      const { result, uses } = await profiled(run);
      const parts = Object.groupBy(executorUses(uses, result.uid), (use) =>
        PARTS.findIndex(([, fits]) => fits(use)),
      );
      const columns = [
        ...PARTS.map((_, index) => parts[index] ?? []),
        uses.filter(({ program }) => program === 'minio'),
      ];
      const seconds = [result.seconds, ...columns.map((column) => totalMs(column) / 1000)];
      lines.push([`${each.name}: ${way}`, ...seconds.map((value) => value.toFixed(2))]);
    }
    await deleteStored(store, each.word);
  }
  return markdownLines(['Seconds', 'Elapsed', ...PARTS.map(([name]) => name), 'MinIO'], lines);
}
