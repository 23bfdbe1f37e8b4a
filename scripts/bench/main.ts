// Runs on the lab cluster's network. A part gives rows that compare us with upstream, or a table of its own.
import { writeFileSync } from 'node:fs';
import { drawChart } from './chart.ts';
import type { Row } from './table.ts';
import { markdownTable } from './table.ts';

const PARTS: Record<string, (filter?: string) => Promise<Row[] | string>> = {
  steps: async (filter) => (await import('./steps.ts')).benchSteps(filter),
  artifacts: async (filter) => (await import('./artifacts.ts')).benchArtifacts(filter),
  connections: async (filter) => (await import('./connections.ts')).benchConnections(filter),
  gather: async () => (await import('./gather.ts')).benchGather(),
  checkpoints: async (filter) => (await import('./checkpoints.ts')).benchCheckpoints(filter),
  trainers: async (filter) => (await import('./trainers.ts')).proveTrainers(filter),
  caches: async (filter) => (await import('./caches.ts')).benchCaches(filter),
  profile: async (filter) => (await import('./artifact-profile.ts')).profileArtifacts(filter),
  windows: async () => (await import('./windows.ts')).benchWindows(),
};
/** Every figure of docs/performance.md. */
const USUAL = ['steps', 'artifacts', 'connections'];

const [chosen, filter] = process.argv.slice(2);
if (chosen && !Object.hasOwn(PARTS, chosen))
  throw new Error(`the benchmarks are: ${Object.keys(PARTS).join(', ')}`);

const rows: Row[] = [];
for (const part of chosen ? [chosen] : USUAL) {
  const result = await PARTS[part](filter);
  console.log(`${typeof result === 'string' ? result : markdownTable(result)}\n`);
  if (typeof result !== 'string') rows.push(...result);
}
if (!chosen) {
  writeFileSync('build/performance.svg', drawChart(rows));
  console.error('Drew build/performance.svg');
}
