// Usage: npm test [-- [--coverage] [--no-build] FILE...]. With files, it runs only those tests, and no
// static check. Any other option is vitest's.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { buildLinux } from './build/linux.ts';
import { BUILD, PROJECT, runScript } from './build/tools.ts';
import { prepareWindowsTests } from './build/windows-tests.ts';
import { obstacleToLab, runShown, withLab } from './lab.ts';
import type { Report } from './test-reporter.ts';
import { REPORT_FILE } from './test-reporter.ts';

const CHECKS = [
  ['oxlint', '--deny-warnings'],
  ['prettier', '--check', '--log-level', 'warn', '.'],
  ['tsc'],
];
/** The folders of test/ whose tests run on the lab cluster's network. */
const ON_LAB = ['cluster', 'windows'];
const VITEST = ['vitest', 'run'];
const OWN_OPTIONS = ['--coverage', '--no-build'];

const [wantsCoverage, skipsBuild] = OWN_OPTIONS.map((option) => process.argv.includes(option));
const filters = process.argv.slice(2).filter((word) => !OWN_OPTIONS.includes(word));
/** Printed last, because a CI service may show only the end of the output. */
const total: Report = { passed: 0, failures: [], secondTries: [], skips: [] };

function suites(isOnLab: boolean): string[] {
  const all = readdirSync(join(PROJECT, 'test')).filter(
    (name) => !['support', 'fixtures'].includes(name),
  );
  const named = all.filter((name) => filters.some((filter) => filter.startsWith(`test/${name}`)));
  return (filters.length > 0 ? named : all).filter((name) => ON_LAB.includes(name) === isOnLab);
}

function runSuites(names: string[], vitest: string[], env = process.env): void {
  if (names.length === 0) return;
  mkdirSync(BUILD, { recursive: true });
  rmSync(REPORT_FILE, { force: true });
  const reporters = ['--reporter=verbose', '--reporter=./scripts/test-reporter.ts'];
  const projects = names.map((name) => `--project=${name}`);
  const status = runShown([...vitest, ...projects, ...reporters, ...filters], env);
  const report: Partial<Report> = existsSync(REPORT_FILE)
    ? JSON.parse(readFileSync(REPORT_FILE, 'utf8'))
    : {};
  total.passed += report.passed ?? 0;
  for (const list of ['failures', 'secondTries'] as const)
    total[list].push(...(report[list] ?? []));
  total.skips.push(...(report.skips ?? []));
  if (status !== 0 && !report.failures?.length) total.failures.push(`vitest, on ${names}`);
}

function runChecks(): void {
  const failed = CHECKS.filter((check) => runShown(check) !== 0);
  total.failures.push(...failed.map((check) => check.join(' ')));
}

function findController(): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return folders.map((folder) => join(folder, 'workflow-controller')).find(existsSync);
}

/** A line for each reason. With ARGOEXEC_EXPECTED_SKIPS, a reason that doesn't match it is a failure. */
function tellOfSkips(): void {
  const expected = new RegExp(process.env.ARGOEXEC_EXPECTED_SKIPS ?? '');
  for (const [reason, skips] of Map.groupBy(total.skips, (skip) => skip.reason)) {
    const files = [...new Set(skips.map(({ file }) => file))];
    const more = files.length > 2 ? ` and ${files.length - 2} more files` : '';
    console.log(`Skipped ${skips.length} in ${files.slice(0, 2).join(', ')}${more}: ${reason}`);
    if (!expected.test(reason)) total.failures.push(`a skip that is not expected: ${reason}`);
  }
}

await runScript(async () => {
  if (filters.length === 0) runChecks();
  const controller = process.env.ARGO_CONTROLLER_BIN || findController();
  if (controller) process.env.ARGO_CONTROLLER_BIN = controller;
  const windows = suites(true).includes('windows') ? await prepareWindowsTests() : undefined;
  const needsBuild = [...suites(false), ...suites(true)].some((name) => name !== 'unit');
  const build = needsBuild && !skipsBuild ? await buildLinux() : undefined;
  // Only these suites run the source inside vitest's own processes, where it can be measured.
  runSuites(suites(false), wantsCoverage ? [...VITEST, '--coverage'] : VITEST);
  // Now, because the lab's network reaches no mirror.
  await windows?.wineInstalled;
  const obstacle = obstacleToLab();
  if (obstacle) runSuites(suites(true), VITEST, { ...process.env, ARGOEXEC_NO_LAB: obstacle });
  else if (suites(true).length > 0)
    await withLab(build, (prefix) => runSuites(suites(true), [...prefix, ...VITEST]));
});

if (process.exitCode) total.failures.push('the run broke off');
else if (total.passed + total.skips.length === 0) total.failures.push('no test ran');
tellOfSkips();
const printAll = (verdict: string, lines: string[]): void =>
  lines.forEach((line) => console.log(`${verdict}: ${line.slice(0, 1000)}`));
printAll('Passed only on its second try', total.secondTries);
printAll('Failed', total.failures);
console.log(`${total.passed} passed, ${total.failures.length} failed`);
process.exitCode = total.failures.length > 0 ? 1 : 0;
