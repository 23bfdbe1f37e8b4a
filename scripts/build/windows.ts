import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { bundle } from './bundle.ts';
import { buildExecutable } from './executable.ts';
import { bundledPackages, thirdPartyLicences, writePackageRecords } from './licences.ts';
import type { Target } from './runtime.ts';
import { BUILD, DIST, PROJECT, requireProgram, run } from './tools.ts';
import { checkImports } from './windows-imports.ts';
import { buildWindowsShim } from './windows-shim.ts';

export const WINDOWS_PROGRAM = join(DIST, 'windows-x64', 'argoexec.exe');
export const WINDOWS_LICENCES = join(dirname(WINDOWS_PROGRAM), 'THIRD-PARTY-LICENSES');
export const WINDOWS_ADDON = join(BUILD, 'windows', 'syscalls.node');

const TARGET: Target = { os: 'win', arch: 'x64' };
const PS_LIST = join(PROJECT, 'node_modules', 'ps-list');
const LISTER = 'vendor/fastlist-0.3.0-x64.exe';

/** Cross-builds on Linux. */
export async function buildWindows(): Promise<void> {
  const headers = join(dirname(dirname(process.execPath)), 'include', 'node');
  const addon = ['-shared', '-nostdlib', '-Wl,--entry=0', '-isystem', headers, '-lkernel32'];
  compileForWindows(join(PROJECT, 'platform/windows/addon.c'), WINDOWS_ADDON, addon);
  const assets = {
    'syscalls.node': WINDOWS_ADDON,
    'shim.exe': buildWindowsShim(),
    // ps-list finds its program beside its own file, so it can't go into the bundle.
    'ps-list/index.mjs': join(PS_LIST, 'index.js'),
    [`ps-list/${LISTER}`]: join(PS_LIST, LISTER),
  };
  mkdirSync(dirname(WINDOWS_PROGRAM), { recursive: true });
  const code = await bundle('windows/amd64');
  await buildExecutable(TARGET, code, assets, WINDOWS_PROGRAM);
  for (const file of [WINDOWS_PROGRAM, WINDOWS_ADDON, join(PS_LIST, LISTER)]) checkImports(file);
  const packages = bundledPackages([...code.inputs, 'node_modules/ps-list/index.js']);
  writeFileSync(WINDOWS_LICENCES, thirdPartyLicences(TARGET, packages));
  writePackageRecords(join(dirname(WINDOWS_PROGRAM), 'packages'), packages);
  copyFileSync(join(PROJECT, 'LICENSE'), join(dirname(WINDOWS_PROGRAM), 'LICENSE'));
}

export function compileForWindows(source: string, output: string, flags: string[]): void {
  const compiler = 'x86_64-w64-mingw32-gcc';
  requireProgram(compiler, 'gcc-mingw-w64-x86-64-win32');
  mkdirSync(dirname(output), { recursive: true });
  const strict = ['-Os', '-s', '-Wall', '-Wextra', '-Werror', '-Wl,--no-insert-timestamp'];
  run(compiler, [...strict, '-o', output, source, ...flags]);
}
