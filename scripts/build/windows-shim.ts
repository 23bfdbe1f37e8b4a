import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cached } from './cache.ts';
import { RUNTIME, RUNTIME_UNITS, UNICODE } from './cross-shim.ts';
import { bindings, sourcesOf } from './shim.ts';
import { PROJECT, requireProgram, run } from './tools.ts';
import { checkImports } from './windows-imports.ts';

const COMPILER = 'x86_64-w64-mingw32-gcc';
const ENTRY = join(PROJECT, 'src/shim/windows.ts');
const [HEADER, SHIM_C] = [platform('unicode-calls.h'), platform('shim.c')];
const RECIPE = [import.meta.filename, HEADER, join(PROJECT, 'node_modules/scriptc/package.json')];
const FLAGS = [
  ...'-std=gnu11 -Os -fno-strict-aliasing -fno-math-errno -ffp-contract=off'.split(' '),
  ...'-ffunction-sections -D_FILE_OFFSET_BITS=64 -D__USE_MINGW_ANSI_STDIO=1'.split(' '),
  `-I${RUNTIME}`,
  `-I${UNICODE}`,
];
/** MinGW's linker wants even what only unused functions call. */
const UNITS = [...RUNTIME_UNITS.filter((unit) => unit !== 'musl'), 'win', 'assert'];
/** The parts of the runtime that name files or variables. */
const WITH_NAMES = ['lib', 'bytes_io', 'path'];
/** A process that loads one of these counts as graphical, and may not be told of a shutdown. */
const GRAPHICAL = ['user32.dll', 'gdi32.dll', 'shell32.dll'];

/** Gives the path of the small program that `init` copies. scriptc makes C, and MinGW the rest. */
export function buildWindowsShim(): string {
  requireProgram(COMPILER, 'gcc-mingw-w64-x86-64-win32');
  const recipe = [...RECIPE, SHIM_C, platform('syscalls.c'), ...sourcesOf(ENTRY)];
  const built = cached('shim-windows', recipe, (folder) => {
    const inFolder = { cwd: folder };
    run(
      COMPILER,
      [...FLAGS, '-Wall', '-Wextra', '-Werror', '-c', SHIM_C, '-o', 'syscalls.o'],
      inFolder,
    );
    const manifest = bindings('src/osspecific/windows/shim-calls.ts', 'f64');
    writeFileSync(join(folder, 'ffi.json'), JSON.stringify(manifest));
    const scriptc = [join(PROJECT, 'node_modules/.bin/scriptc'), 'build', ENTRY, '--emit=c'];
    const env = { ...process.env, SCRIPTC_TARGET: 'x86_64-windows-gnu', SCRIPTC_CC: 'zigcc' };
    run(process.execPath, [...scriptc, '--ffi', 'ffi.json', '-o', 'shim.c'], { ...inFolder, env });
    const linking = [
      '-Wl,--gc-sections,--no-insert-timestamp,--wrap=scr_fs_open_numeric,--wrap=scr_fs_fchmod',
      ...'-static -s -lpthread -lws2_32 -liphlpapi -o shim.exe'.split(' '),
    ];
    // The program mostly waits, and optimizing it would take most of the build's time.
    run(
      COMPILER,
      [...FLAGS, '-O0', '-w', 'shim.c', 'syscalls.o', ...runtimeObjects(), ...linking],
      inFolder,
    );
  });
  const program = join(built, 'shim.exe');
  const graphical = checkImports(program).filter((name) => GRAPHICAL.includes(name));
  if (graphical.length > 0) throw new Error(`the shim must not import ${graphical.join(', ')}`);
  return program;
}

function runtimeObjects(): string[] {
  const built = cached('runtime-windows', RECIPE, (cwd) => {
    for (const unit of UNITS) {
      const header = WITH_NAMES.includes(unit) ? ['-include', HEADER] : [];
      run(COMPILER, [...FLAGS, '-w', ...header, '-c', join(RUNTIME, `scr_${unit}.c`)], { cwd });
    }
    const regex = ['libregexp.c', 'libunicode.c'].map((name) => join(UNICODE, name));
    run(COMPILER, [...FLAGS, '-w', '-c', ...regex], { cwd });
  });
  return readdirSync(built)
    .sort()
    .map((name) => join(built, name));
}

function platform(name: string): string {
  return join(PROJECT, 'platform/windows', name);
}
