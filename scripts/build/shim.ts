import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { cached } from './cache.ts';
import { crossCompileShim } from './cross-shim.ts';
import type { Arch } from './tools.ts';
import {
  BUILD,
  isInstalled,
  OWN_ARCH,
  PROJECT,
  requirePackages,
  requireProgram,
  run,
} from './tools.ts';

const DECLARATION = /declare function (\w+)\(([^)]*)\)/g;
const RELATIVE_IMPORT = /(?<=['"])\.\.?\/[^'"]+\.ts(?=['"])/g;
const ENTRY = join(PROJECT, 'src/shim/main.ts');
/** What decides the shim's bytes, apart from its TypeScript. */
const RECIPE = [
  'platform/linux/syscalls.c',
  'platform/linux/shim-deflate.c',
  'platform/linux/link',
  'scripts/build/shim.ts',
  'scripts/build/cross-shim.ts',
  'tsconfig.json',
  'node_modules/scriptc/package.json',
].map((file) => join(PROJECT, file));

interface Toolchain {
  compiler: string;
  target: string;
  libc: string;
  /** Without it, the emissary leaves all packing to `wait`. */
  libdeflate?: string;
}

/** Gives the path of the static program. It is half of a build's work, and seldom changes. */
export function buildShim(arch: Arch): string {
  return buildLikeShim('shim', ENTRY, arch);
}

/** Any program, with the shim's compiler, runtime and system calls. */
export function buildLikeShim(label: string, entry: string, arch: Arch): string {
  const toolchain = chooseToolchain();
  const libraries = [toolchain.libc, toolchain.libdeflate ?? ''].filter(existsSync);
  const recipe = [...RECIPE, ...libraries, ...sourcesOf(entry)];
  const built = cached(`${label}-${arch}-${toolchain.compiler}`, recipe, (folder) => {
    copyFileSync(compile(label, entry, arch, toolchain), join(folder, 'argoexec'));
  });
  return join(built, 'argoexec');
}

/** A file and all that it imports. A bundler's list would lack the files that give only types. */
export function sourcesOf(entry: string): Set<string> {
  const files = new Set([entry]);
  for (const file of files) {
    for (const [path] of readFileSync(file, 'utf8').matchAll(RELATIVE_IMPORT)) {
      files.add(join(dirname(file), path));
    }
  }
  return files;
}

function compile(
  label: string,
  entry: string,
  arch: Arch,
  { compiler, target, libdeflate }: Toolchain,
): string {
  const folder = join(BUILD, label, arch);
  const output = join(folder, 'argoexec');
  mkdirSync(folder, { recursive: true });

  const codec = libdeflate ? ['-idirafter', '/usr/include'] : ['-DWITHOUT_LIBDEFLATE', '-w'];
  for (const [name, flags] of Object.entries({ syscalls: [], 'shim-deflate': codec })) {
    const source = join(PROJECT, `platform/linux/${name}.c`);
    run(compiler, [
      '-O2',
      '-Wall',
      '-Wextra',
      ...flags,
      '-c',
      source,
      '-o',
      join(folder, `${name}.o`),
    ]);
  }
  const libraries = ['syscalls.o', 'shim-deflate.o', ...(libdeflate ? [libdeflate] : [])];
  writeFileSync(
    join(folder, 'ffi.json'),
    JSON.stringify({ ...bindings('src/osspecific/linux/syscalls.ts', 'i32'), libraries }),
  );

  const env = {
    ...process.env,
    SCRIPTC_TARGET: target,
    SCRIPTC_LINKER: join(PROJECT, 'platform/linux/link'),
    SHIM_CC: compiler,
  };
  const scriptc = (...args: string[]): void => {
    const build = ['build', entry, '--ffi', join(folder, 'ffi.json')];
    run(process.execPath, [join(PROJECT, 'node_modules/.bin/scriptc'), ...build, ...args], { env });
  };
  if (arch === OWN_ARCH) {
    scriptc('-o', output);
  } else {
    scriptc('--emit=c', '-o', `${output}.c`);
    crossCompileShim(`${output}.c`, output);
  }
  return output;
}

/** musl makes the smaller program, but without root an installed gcc saves the user a step. */
function chooseToolchain(): Toolchain {
  const processor = process.arch === 'arm64' ? 'aarch64' : 'x86_64';
  try {
    requireProgram('musl-gcc', 'musl-tools');
    requirePackages(['libdeflate-dev']);
    const target = `${processor}-linux-musl`;
    const [libdeflate] = [`/usr/lib/${processor}-linux-gnu/libdeflate.a`].filter(existsSync);
    return { compiler: 'musl-gcc', target, libc: `/usr/lib/${target}/libc.a`, libdeflate };
  } catch (error) {
    const libc = isInstalled('gcc') ? run('gcc', ['-print-file-name=libc.a']).trim() : '';
    if (!libc.includes('/')) throw error;
    return { compiler: 'gcc', target: `${processor}-linux-gnu`, libc };
  }
}

/** scriptc's manifest of C functions, from their one declaration in TypeScript. */
export function bindings(file: string, numberType: 'i32' | 'f64'): object {
  const declarations = readFileSync(join(PROJECT, file), 'utf8');
  const functions = [...declarations.matchAll(DECLARATION)].map(([, name, parameters = '']) => ({
    name,
    symbol: name,
    params: [...parameters.matchAll(/: (\w+)/g)].map(([, type]) =>
      type === 'Uint8Array' ? 'bytes' : numberType,
    ),
    returns: numberType,
  }));
  return { ffi_format: 1, functions, libraries: ['syscalls.o'] };
}
