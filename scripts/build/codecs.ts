import { mkdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unpackForeignPackages } from './foreign-packages.ts';
import type { Arch } from './tools.ts';
import { BUILD, OWN_ARCH, PROJECT, requirePackages, requireProgram, run } from './tools.ts';

const PACKAGES = ['libc6-dev', 'libdeflate-dev', 'libisal-dev'];

/** Compiles the addon that goes beside the image's program, and gives its path. */
export function buildCodecs(arch: Arch): string {
  const output = join(BUILD, 'codecs', arch, 'codecs.node');
  const draft = `${output}.${process.pid}`;
  const compiler = arch === OWN_ARCH ? 'gcc' : 'aarch64-linux-gnu-gcc';
  requireProgram(compiler, arch === OWN_ARCH ? 'gcc' : 'gcc-aarch64-linux-gnu');
  if (arch === OWN_ARCH) requirePackages(PACKAGES);
  const system = arch === OWN_ARCH ? [] : [`--sysroot=${unpackForeignPackages(arch, PACKAGES)}`];
  mkdirSync(dirname(output), { recursive: true });
  run(compiler, [
    ...'-O2 -s -shared -fPIC -fstack-protector-strong -Wall -Wextra -Wno-unused-parameter'.split(
      ' ',
    ),
    ...system,
    '-I',
    join(dirname(dirname(process.execPath)), 'include', 'node'),
    ...['codecs.c', 'md5.c', 'md5-pieces.c'].map((name) => join(PROJECT, 'platform/linux', name)),
    ...'-ldeflate -lisal -o'.split(' '),
    draft,
  ]);
  renameSync(draft, output);
  return output;
}
