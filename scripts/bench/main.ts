// Runs on the lab cluster's network. Each part's rows are kept in build/, so that the chart has
// the latest of each.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { drawChart } from './chart.ts';
import { markdownTable } from './table.ts';

const PARTS = {
  steps: async (filter) => (await import('./steps.ts')).benchSteps(filter),
  artifacts: async (filter) => (await import('./artifacts.ts')).benchArtifacts(filter),
  windows: async () => (await import('./windows.ts')).benchWindows(),
};
const [chosen, filter] = process.argv.slice(2);
if (chosen === 'profile') {
  console.log(await (await import('./artifact-profile.ts')).profileArtifacts(filter));
  process.exit();
}
if (chosen && !Object.hasOwn(PARTS, chosen)) throw new Error(`no benchmark is named ${chosen}`);

const fileOf = (part: string): string => `build/bench-${part}.json`;
for (const part of chosen ? [chosen] : ['steps', 'artifacts']) {
  const rows = await PARTS[part](filter);
  console.log(`${markdownTable(rows)}\n`);
  if (!filter) writeFileSync(fileOf(part), JSON.stringify(rows));
}
const kept = Object.keys(PARTS)
  .map(fileOf)
  .filter((file) => existsSync(file));
writeFileSync(
  'build/performance.svg',
  drawChart(kept.flatMap((file) => JSON.parse(readFileSync(file, 'utf8')))),
);
console.error('Drew build/performance.svg');
