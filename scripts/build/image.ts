import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildCodecs } from './codecs.ts';
import { unpackForeignPackages } from './foreign-packages.ts';
import { buildGoTool, isGoToolBuilt } from './go-tools.ts';
import { writePackageRecords } from './licences.ts';
import type { LinuxBuild } from './linux.ts';
import type { Arch } from './tools.ts';
import {
  BUILD,
  buildTime,
  isInstalled,
  OWN_ARCH,
  PROJECT,
  requirePackages,
  requireProgram,
  run,
} from './tools.ts';

export interface ImageOptions {
  tag: string;
  output: string;
  /** Don't ask whether a registry is in reach. */
  isOffline: boolean;
  isNonRoot?: boolean;
  /** A kubectl for tests to use, unless ours is compiled already: that takes minutes. */
  spareKubectl?: string;
}

const ASSEMBLE_ROOT = join(PROJECT, 'platform/linux/assemble-root');
const REGISTRY_BASE = 'debian:12-slim';
const REGISTRY_LIMIT_MS = 60_000;
/** The user that Argo gives executor containers where it picks one itself. */
const ARGO_UID = 8737;

/** Builds Dockerfile.linux, and writes an archive that `ctr` and `docker` can load. */
export function buildImage(
  build: LinuxBuild,
  { tag, output, isOffline, isNonRoot, spareKubectl }: ImageOptions,
): void {
  layOutOwnFiles(build, spareKubectl);
  const tool =
    !isInstalled('buildah') && succeeds('docker', ['info'], 10_000) ? 'docker' : 'buildah';
  if (tool === 'buildah') requireProgram('buildah', 'buildah');
  // The Dockerfile's first stage runs programs, which for another processor would need an emulator.
  const usesRegistry =
    !isOffline &&
    build.arch === OWN_ARCH &&
    succeeds(tool, ['pull', REGISTRY_BASE], REGISTRY_LIMIT_MS);
  const options = [
    `--platform=linux/${build.arch}`,
    `--build-arg=TARGETARCH=${build.arch}`,
    `--build-arg=RUN_AS=${isNonRoot ? ARGO_UID : 0}`,
    // With every time the same, so is the digest.
    ...(tool === 'buildah' ? [`--timestamp=${buildTime()}`, '--identity-label=false'] : []),
    ...(usesRegistry ? [] : [`--build-context=base=${assembleBase(build.arch)}`]),
  ];
  run(tool, ['build', '-f', 'Dockerfile.linux', ...options, '-t', tag, '.'], { cwd: PROJECT });
  rmSync(output, { force: true });
  if (tool === 'docker') return void run(tool, ['save', '-o', output, tag]);
  run(tool, ['push', tag, `docker-archive:${output}:${tag}`]);
  run(tool, ['rmi', tag]);
}

function layOutOwnFiles(build: LinuxBuild, spareKubectl: string | undefined): void {
  const { arch, shim, program, licences, packages } = build;
  const folder = join(BUILD, 'image', arch);
  rmSync(folder, { recursive: true, force: true });
  cpSync(shim, join(folder, 'bin/argoexec'));
  cpSync(program, join(folder, 'libexec/argoexec'));
  cpSync(buildCodecs(arch), join(folder, 'libexec/codecs.node'));
  cpSync(join(PROJECT, 'LICENSE'), join(folder, 'usr/share/doc/argoexec/LICENSE'));
  cpSync(licences, join(folder, 'usr/share/doc/argoexec/THIRD-PARTY-LICENSES'));
  writePackageRecords(join(folder, 'usr/share/argoexec/packages'), packages);
  cpSync(buildGoTool('gojq', arch), folder, { recursive: true });
  if (spareKubectl && !isGoToolBuilt('kubectl', arch)) {
    cpSync(spareKubectl, join(folder, 'usr/bin/kubectl'), { dereference: true });
  } else {
    cpSync(buildGoTool('kubectl', arch), folder, { recursive: true });
  }
  // Any UID may run the image, whatever the builder's umask was.
  run('chmod', ['-R', 'u=rwX,go=rX', folder]);
}

function assembleBase(arch: Arch): string {
  const folder = join(BUILD, 'base', arch);
  const packages = run(ASSEMBLE_ROOT, ['--packages']).trim().split('\n');
  requireProgram('readelf', 'binutils');
  requirePackages(packages);
  const source = arch === OWN_ARCH ? '' : unpackForeignPackages(arch, packages);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const TRIPLET = `${arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;
  run(ASSEMBLE_ROOT, [folder, source], { env: { ...process.env, TRIPLET } });
  return folder;
}

function succeeds(program: string, args: string[], timeout: number): boolean {
  return spawnSync(program, args, { stdio: 'ignore', timeout }).status === 0;
}
