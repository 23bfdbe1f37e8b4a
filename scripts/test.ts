// Usage: npm test [-- [--coverage] [--no-build] FILE...]. With files, it runs only those tests, and no
// static check. Any other option is vitest's.
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { buildLinux } from './build/linux.ts';
import { BUILD, PROJECT, runScript } from './build/tools.ts';
import { prepareWindowsTests } from './build/windows-tests.ts';
import { obstacleToLab, runShown, withLab } from './lab.ts';

/** A part of vitest's JSON report. */
interface FileReport {
  name: string;
  message: string;
  assertionResults: { fullName: string; status: string; failureMessages: string[] }[];
}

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
const total = { passed: 0, failed: 0, skipped: 0 };
/** Printed last, because a CI service may show only the end of the output. */
const failures: string[] = [];

function suites(isOnLab: boolean): string[] {
  const all = readdirSync(join(PROJECT, 'test')).filter(
    (name) => !['support', 'fixtures'].includes(name),
  );
  const named = all.filter((name) => filters.some((filter) => filter.startsWith(`test/${name}`)));
  return (filters.length > 0 ? named : all).filter((name) => ON_LAB.includes(name) === isOnLab);
}

function runSuites(names: string[], vitest: string[], env = process.env): void {
  if (names.length === 0) return;
  const report = join(BUILD, 'test-report.json');
  rmSync(report, { force: true });
  const reporters = ['--reporter=verbose', '--reporter=json', `--outputFile.json=${report}`];
  const projects = names.map((name) => `--project=${name}`);
  const status = runShown([...vitest, ...projects, ...reporters, ...filters], env);
  const counts = existsSync(report) ? JSON.parse(readFileSync(report, 'utf8')) : {};
  total.passed += counts.numPassedTests ?? 0;
  total.skipped += counts.numPendingTests ?? 0;
  // A suite that fails to load has no failed test.
  total.failed += Math.max(counts.numFailedTests ?? 0, status === 0 ? 0 : 1);
  const found: string[] = (counts.testResults ?? []).flatMap(failuresIn);
  const isExplained = status === 0 || found.some((line) => line.startsWith('Failed'));
  failures.push(...found, ...(isExplained ? [] : [`Failed: vitest, on ${names}`]));
}

function failuresIn({ name, message, assertionResults }: FileReport): string[] {
  const file = relative(PROJECT, name);
  const failed = assertionResults.filter(({ failureMessages }) => failureMessages.length > 0);
  return [
    ...(message ? [`Failed: ${file}: ${message}`] : []),
    ...failed.map(({ status, fullName, failureMessages }) => {
      const verdict = status === 'passed' ? 'Passed only on its second try' : 'Failed';
      return `${verdict}: ${file} > ${fullName}: ${failureMessages.join('\n')}`;
    }),
  ];
}

function runChecks(): void {
  const failed = CHECKS.filter((check) => runShown(check) !== 0);
  total.failed += failed.length;
  failures.push(...failed.map((check) => `Failed: ${check.join(' ')}`));
}

await runScript(async () => {
  if (filters.length === 0) runChecks();
  const windows = suites(true).includes('windows') ? await prepareWindowsTests() : undefined;
  const build = skipsBuild ? undefined : await buildLinux();
  // Only these suites run the source inside vitest's own processes, where it can be measured.
  runSuites(suites(false), wantsCoverage ? [...VITEST, '--coverage'] : VITEST);
  // Now, because the lab's network reaches no mirror.
  await windows?.wineInstalled;
  const obstacle = obstacleToLab();
  if (obstacle) runSuites(suites(true), VITEST, { ...process.env, ARGOEXEC_NO_LAB: obstacle });
  else if (suites(true).length > 0)
    await withLab(build, (prefix) => runSuites(suites(true), [...prefix, ...VITEST]));
});

if (process.exitCode || total.passed + total.skipped === 0) total.failed++;
for (const failure of failures) console.log(failure.slice(0, 1000));
if (total.skipped > 0) console.log(`${total.skipped} skipped, each for the reason shown above`);
console.log(`${total.passed} passed, ${total.failed} failed`);
process.exitCode = total.failed > 0 ? 1 : 0;
