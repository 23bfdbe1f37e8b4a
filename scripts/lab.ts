import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, mkdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { retry } from '../src/base/retry.ts';
import { buildImage } from './build/image.ts';
import type { LinuxBuild } from './build/linux.ts';
import { BUILD, DIST, isInstalled, isRoot, PROJECT, requirePackages, run } from './build/tools.ts';

const CLUSTER = join(PROJECT, 'scripts/cluster');
const VARIANT = process.env.ARGOEXEC_LAB_VARIANT;
const MAIN_LAB = process.env.ARGOEXEC_LAB ?? '/var/tmp/argoexec-lab';
const LAB = VARIANT === 'ipv6' ? `${MAIN_LAB}-ipv6` : MAIN_LAB;
const CRDS = process.env.ARGO_CRDS_DIR ?? join(PROJECT, '../shared/crds');
const IMAGE = process.env.ARGOEXEC_IMAGE ?? 'localhost/argoexec:dev';
const ON_LAB = ['run', LAB, '--', 'env', `ARGOEXEC_LAB=${LAB}`];

export const GVISOR_PROGRAMS = ['runsc', 'containerd-shim-runsc-v1'];

/** Why the lab cluster can't run here. Undefined if it can. */
export function obstacleToLab(): string | undefined {
  if (!isRoot()) return 'the lab cluster needs root';
  if (!isInstalled('apt-get') || !isInstalled('micromamba')) {
    return 'the lab cluster needs apt-get and micromamba';
  }
  return existsSync(CRDS) ? undefined : "the lab cluster needs Argo's CRDs: set ARGO_CRDS_DIR";
}

/**
 * Calls `use` with the words that run a command on the lab cluster, which has our image.
 * Without `build`, that is the image last built. A cluster that was up already stays up.
 */
export async function withLab<T>(
  build: LinuxBuild | undefined,
  use: (prefix: string[]) => T | Promise<T>,
): Promise<T> {
  const prefix = [CLUSTER, ...ON_LAB];
  const wasUp = spawnSync(CLUSTER, [...ON_LAB, 'true']).status === 0;
  const archive = join(DIST, 'argoexec-linux.tar');
  // Now, because the tests that use them run where no mirror can be reached.
  requirePackages(['docker-registry', 'libfaketime', 'openssh-server']);
  try {
    if (!wasUp) startLab();
    const spareKubectl = join(LAB, 'tools/bin/kubectl');
    if (build) buildImage(build, { tag: IMAGE, output: archive, isOffline: true, spareKubectl });
    onLab(['ctr', 'images', 'import', archive]);
    await applyCrds();
    if (process.env.GVISOR_DIR) addGvisor(process.env.GVISOR_DIR);
    const upstream = process.env.UPSTREAM_ARGOEXEC_BIN;
    if (upstream && !process.env.UPSTREAM_ARGOEXEC_IMAGE) {
      prefix.push(`UPSTREAM_ARGOEXEC_IMAGE=${importUpstream(upstream)}`);
    }
    return await use(prefix);
  } finally {
    if (!wasUp) run(CLUSTER, ['down', LAB]);
  }
}

function onLab(words: string[], input?: string): string {
  return run(CLUSTER, [...ON_LAB, ...words], { input });
}

export function installLab(): void {
  run(CLUSTER, ['install', MAIN_LAB]);
}

function startLab(): void {
  installLab();
  if (LAB !== MAIN_LAB) link(join(MAIN_LAB, 'tools'), join(LAB, 'tools'));
  run(CLUSTER, ['up', LAB, ...(VARIANT === 'ipv6' ? ['--ipv6'] : [])]);
}

async function applyCrds(): Promise<void> {
  // The full schema of task results replaces the minimal one, since it refuses more.
  const folders = ['minimal', 'full'].flatMap((set) => ['-f', join(CRDS, set)]);
  onLab(['kubectl', 'apply', '--server-side', '--force-conflicts', ...folders]);
  // kubectl fails at once on a definition that is too new to have any condition.
  await retry({ patienceMs: () => 60_000 }, async () =>
    onLab(['kubectl', 'wait', '--for=condition=Established', 'crd', '--all']),
  );
}

function addGvisor(folder: string): void {
  for (const name of GVISOR_PROGRAMS) link(join(folder, name), join(LAB, 'tools/bin', name));
  const runtimeClass = {
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name: 'gvisor' },
    handler: 'runsc',
  };
  onLab(['kubectl', 'apply', '--server-side', '-f', '-'], JSON.stringify(runtimeClass));
}

function link(target: string, path: string): void {
  mkdirSync(join(path, '..'), { recursive: true });
  rmSync(path, { force: true });
  symlinkSync(resolve(target), path);
}

/** Wraps a binary of Argo's own executor in an image, to compare with. Gives the image's name. */
function importUpstream(program: string): string {
  const { size, mtime } = statSync(program);
  const name = `localhost/upstream:${size}-${mtime.getTime()}`;
  if (onLab(['ctr', 'images', 'list', '--quiet']).split('\n').includes(name)) return name;
  const root = join(BUILD, 'upstream-root');
  cpSync(program, join(root, 'bin/argoexec'));
  mkdirSync(join(root, 'tmp'), { recursive: true });
  chmodSync(join(root, 'tmp'), 0o1777);
  run(CLUSTER, ['import', LAB, name, root, 'argoexec']);
  rmSync(root, { recursive: true });
  return name;
}

/** Runs a command with its output shown, and gives its exit code. */
export function runShown([program = '', ...args]: string[], env = process.env): number {
  return spawnSync(program, args, { cwd: PROJECT, stdio: 'inherit', env }).status ?? 1;
}
