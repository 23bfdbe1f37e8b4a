import { spawnSync } from 'node:child_process';
import type { SpawnSyncOptions } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

export const PROJECT = join(import.meta.dirname, '..', '..');
export const BUILD = join(PROJECT, 'build');
export const DIST = join(PROJECT, 'dist');

/** As images name them. */
export type Arch = 'amd64' | 'arm64';
export const OWN_ARCH: Arch = process.arch === 'arm64' ? 'arm64' : 'amd64';

const LIMIT_MS = 15 * 60_000;

/** Runs a program to its end. Its output is shown only if it fails. */
export function run(program: string, args: string[], options: SpawnSyncOptions = {}): string {
  const result = spawnSync(program, args, { timeout: LIMIT_MS, maxBuffer: 2 ** 28, ...options });
  if (result.status === 0) return String(result.stdout ?? '');
  const cause = result.error?.message ?? `${result.stdout ?? ''}${result.stderr ?? ''}`.trim();
  throw new Error(`${program} failed: ${cause}`);
}

/** The time that builds record, in seconds. It is the commit's, so that they can be repeated. */
export function buildTime(): number {
  const committed = (): string =>
    String(spawnSync('git', ['log', '-1', '--format=%ct'], { cwd: PROJECT }).stdout ?? '');
  const text = process.env.SOURCE_DATE_EPOCH || committed();
  if (!/^\d*$/.test(text.trim())) throw new Error('SOURCE_DATE_EPOCH is not a number of seconds');
  return Number(text);
}

export function parseArch(text: string): Arch {
  if (text === OWN_ARCH || text === 'arm64') return text;
  throw new Error(
    `--arch: this machine builds only for ${[...new Set([OWN_ARCH, 'arm64'])].join(' and ')}`,
  );
}

export function isInstalled(program: string): boolean {
  return (process.env.PATH ?? '').split(delimiter).some((dir) => existsSync(join(dir, program)));
}

export function isRoot(): boolean {
  return process.getuid?.() === 0;
}

export function requireProgram(program: string, debianPackage: string): void {
  if (!isInstalled(program)) install([debianPackage]);
}

/** On a system without dpkg, whatever uses the packages says what it misses. */
export function requirePackages(packages: string[]): void {
  if (!isInstalled('dpkg-query')) return;
  const statusOf = (name: string): string =>
    String(spawnSync('dpkg-query', ['-W', '-f', '${db:Status-Status}', name]).stdout);
  const missing = packages.filter((name) => !statusOf(name).startsWith('installed'));
  if (missing.length > 0) install(missing);
}

/** As root on Debian, installs them. Otherwise names them. */
function install(packages: string[]): void {
  if (!isRoot() || !isInstalled('apt-get')) {
    throw new Error(`a package is missing: install ${packages.join(' ')}`);
  }
  console.error(`Installing ${packages.join(' ')}`);
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  // Tests install side by side, and `update` doesn't wait for its lock.
  const inTurn = ['/var/lib/apt', 'apt-get'];
  run('flock', [...inTurn, 'update', '-q'], { env });
  const options = ['-qy', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=600'];
  run('flock', [...inTurn, 'install', ...options, ...packages], { env });
}

/** Ends a script with one line in place of a stack trace. */
export async function runScript(main: () => void | Promise<void>): Promise<void> {
  try {
    await main();
  } catch (error) {
    console.error(`Error: ${error instanceof Error ? error.message : String(error)}`);
    process.exitCode = 1;
  }
}
