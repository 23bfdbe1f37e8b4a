import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build, transform } from 'esbuild';
import { BUNDLE_GRPC_EXPORTER } from './grpc-plugin.ts';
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
    entryPoints: ['src/cli/main.ts'],
    format: 'esm',
    splitting: true,
    outdir: folder,
    write: false,
    metafile: true,
    plugins: [BUNDLE_GRPC_EXPORTER],
    define: {
      BUILD_FACTS: JSON.stringify(buildFacts(platform)),
      // Windows takes no file URL that lacks a drive.
      'import.meta.url': '"file:///C:/argoexec"',
    },
  });
  const assets: Record<string, string> = {};
  const cached: string[] = [];
  for (const file of outputFiles) {
    const { code } = await transform(file.text, {
      format: 'cjs',
      minifyWhitespace: true,
      minifySyntax: true,
      legalComments: 'none',
      supported: { 'dynamic-import': false },
    });
    const script = `(function(module,exports,require){"use strict";${code}\n})`;
    const name = basename(file.path);
    assets[name] = file.path;
    writeFileSync(file.path, script);
    if (script.length > LARGEST_CACHED_CHUNK) continue;
    assets[`${name}.cache`] = `${file.path}.cache`;
    cached.push(file.path);
  }
  run(process.execPath, [
    '--random-seed=1',
    join(import.meta.dirname, 'code-caches.ts'),
    ...cached,
  ]);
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
