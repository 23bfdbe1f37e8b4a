import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build, transform } from 'esbuild';
import { BUNDLE_GRPC_EXPORTER } from './grpc-plugin.ts';
import { joinChunks } from './join-chunks.ts';
import { BUILD, buildTime, PROJECT, run } from './tools.ts';

export interface Bundle {
  /** The program's first script. */
  loader: string;
  /** Files to embed, by the names that the loader asks for. */
  assets: Record<string, string>;
  /** Every source file that went in, relative to the project. */
  inputs: string[];
}

/** Few pods load a larger chunk, and every node would pull its cache. */
const LARGEST_CACHED_CHUNK = 200 * 1024;
/** Larger ones, unless joined, are libraries, of which little ever runs: their bytecode would only take memory. */
const LARGEST_EAGER_CHUNK = 96 * 1024;
const MAIN = 'src/cli/main.ts';
/** What every command loads, then every `wait`, and then every step that has an input. */
const JOINED = [MAIN, 'src/cli/commands/wait.ts', 'src/init/inputs.ts'];
const COMMON = {
  bundle: true,
  platform: 'node',
  target: 'node24',
  absWorkingDir: PROJECT,
  logLevel: 'error',
} as const;

/** Splits the Node program at its `import()`s. `platform` is the label that `version` prints. */
export async function bundle(platform: string): Promise<Bundle> {
  const folder = join(BUILD, 'bundle', platform);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const loader = join(folder, 'loader.cjs');
  await build({ ...COMMON, entryPoints: ['src/cli/loader.ts'], format: 'cjs', outfile: loader });

  // esbuild splits only ES modules, and a single executable can load only scripts.
  const { outputFiles, metafile } = await build({
    ...COMMON,
    entryPoints: [MAIN],
    format: 'esm',
    splitting: true,
    // As CommonJS, AWS's signer would load all of the SDK's core in every pod that uses S3.
    mainFields: ['module', 'main'],
    outdir: folder,
    write: false,
    metafile: true,
    plugins: [BUNDLE_GRPC_EXPORTER],
    define: {
      BUILD_FACTS: JSON.stringify(buildFacts(platform)),
      // Drops the other system's branches and, by `sideEffects` in package.json, its modules.
      'process.platform': platform.startsWith('windows') ? '"win32"' : '"linux"',
      // Windows takes no file URL that lacks a drive.
      'import.meta.url': '"file:///C:/argoexec"',
    },
  });
  const assets: Record<string, string> = {};
  const cached = { eager: new Array<string>(), lazy: new Array<string>() };
  const split = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
  const chunks = await joinChunks(split, metafile, JOINED);
  for (const [name, { text, isJoined }] of chunks) {
    const { code } = await transform(text, {
      format: 'cjs',
      minifyWhitespace: true,
      minifySyntax: true,
      legalComments: 'none',
      supported: { 'dynamic-import': false },
    });
    const script = `(function(module,exports,require){"use strict";${code}\n})`;
    const path = (assets[name] = join(folder, name));
    writeFileSync(path, script);
    if (script.length > LARGEST_CACHED_CHUNK && !isJoined) continue;
    assets[`${name}.cache`] = `${path}.cache`;
    cached[isJoined || script.length <= LARGEST_EAGER_CHUNK ? 'eager' : 'lazy'].push(path);
  }
  for (const [kind, paths] of Object.entries(cached)) {
    const script = join(import.meta.dirname, 'code-caches.ts');
    run(process.execPath, ['--random-seed=1', script, kind, ...paths]);
  }
  return { loader, assets, inputs: Object.keys(metafile.inputs) };
}

function buildFacts(platform: string): Record<string, string> {
  const git = (...args: string[]): string | undefined => {
    try {
      return run('git', args, { cwd: PROJECT }).trim();
    } catch {
      return undefined;
    }
  };
  const changes = git('status', '--porcelain');
  const tag = git('describe', '--tags', '--exact-match');
  return {
    BuildDate: new Date(buildTime() * 1000).toISOString().replace(/\.\d+/, ''),
    GitCommit: git('rev-parse', 'HEAD') ?? 'unknown',
    GitTreeState: changes === undefined ? 'unknown' : changes === '' ? 'clean' : 'dirty',
    ...(tag && { GitTag: tag }),
    GoVersion: 'none',
    Compiler: 'esbuild',
    Platform: platform,
  };
}
