import { join } from 'node:path';
import { unpackForeignPackages } from './foreign-packages.ts';
import { PROJECT, requireProgram, run } from './tools.ts';

const COMPILER = 'aarch64-linux-gnu-gcc';
export const RUNTIME = join(PROJECT, 'node_modules/@scriptc/runtime/src');
export const UNICODE = join(RUNTIME, '../vendor/quickjs-ng');
/** The parts of scriptc's runtime that it links into a program like the shim. */
export const RUNTIME_UNITS = (
  'array async bytes bytes_io child closure console copying crypto_async cycle error exception ffi ' +
  'json lib map musl number object path regex string union url'
).split(' ');

/** scriptc installs a compiled runtime only for this machine, so for arm64 it is built from source. */
export function crossCompileShim(programInC: string, output: string): void {
  requireProgram(COMPILER, 'gcc-aarch64-linux-gnu');
  const root = unpackForeignPackages('arm64', ['musl-dev', 'libdeflate-dev']);
  const libraries = join(root, 'usr/lib/aarch64-linux-musl');
  const includes = [
    join(root, 'usr/include/aarch64-linux-musl'),
    run(COMPILER, ['-print-file-name=include']).trim(),
    RUNTIME,
    UNICODE,
    join(root, 'usr/include'),
  ];
  const flags =
    '-std=gnu11 -Os -w -D_GNU_SOURCE -DSCR_MUSL -fno-strict-aliasing -fno-math-errno -ffp-contract=off -ffunction-sections -fdata-sections';
  run(COMPILER, [
    ...flags.split(' '),
    '-nostdinc',
    ...includes.flatMap((folder) => ['-isystem', folder]),
    programInC,
    join(PROJECT, 'platform/linux/syscalls.c'),
    join(PROJECT, 'platform/linux/shim-deflate.c'),
    ...RUNTIME_UNITS.map((unit) => join(RUNTIME, `scr_${unit}.c`)),
    join(UNICODE, 'libregexp.c'),
    join(UNICODE, 'libunicode.c'),
    join(root, 'usr/lib/aarch64-linux-gnu/libdeflate.a'),
    `-B${libraries}`,
    `-L${libraries}`,
    ...'-static -s -Wl,--gc-sections,--wrap=main -lm -o'.split(' '),
    output,
  ]);
}
