// esbuild makes a chunk for each set of entry points that share code, so `wait` would load over 60.
// Each costs a compilation and its own glue, which together is a tenth of a short step's CPU time.
import { basename } from 'node:path';
import type { Metafile, Plugin } from 'esbuild';
import { build } from 'esbuild';

/** The texts of ES modules, by their files' names. */
export type Chunks = Map<string, string>;

const JOINED = 'joined.js';

/**
 * Joins the chunks that `entry` loads on top of those of `first`. Each leaves a CommonJS stub under
 * its old name, for the other chunks that import it.
 */
export async function joinChunks(
  chunks: Chunks,
  metafile: Metafile,
  { first, entry }: { first: string; entry: string },
): Promise<Chunks> {
  const names = loadedBy(entry, metafile).difference(loadedBy(first, metafile));
  const plugin: Plugin = {
    name: 'chunks',
    setup(hooks) {
      hooks.onResolve({ filter: /./ }, ({ path, kind }) =>
        kind === 'import-statement' && names.has(basename(path))
          ? { path: basename(path), namespace: 'chunk' }
          : { path, external: true },
      );
      hooks.onLoad({ filter: /./ }, ({ path }) => ({ contents: chunks.get(path) }));
    },
  };
  const contents = [...names].map((name) => `export * as "${name}" from "./${name}";`).join('\n');
  const { outputFiles } = await build({
    stdin: { contents },
    bundle: true,
    platform: 'node',
    format: 'esm',
    write: false,
    plugins: [plugin],
  });
  const stubOf = (name: string): string => `module.exports = require("./${JOINED}")["${name}"];`;
  return new Map([
    ...chunks,
    ...[...names].map((name): [string, string] => [name, stubOf(name)]),
    ...outputFiles.map(({ text }): [string, string] => [JOINED, text]),
  ]);
}

/** The chunks that load as soon as the source file `entry` does. */
function loadedBy(entry: string, { outputs }: Metafile): Set<string> {
  const paths = new Set(Object.keys(outputs).filter((path) => outputs[path]?.entryPoint === entry));
  if (paths.size === 0) throw new Error(`${entry} has no chunk of its own`);
  for (const path of paths) {
    for (const { kind, external, path: next } of outputs[path]?.imports ?? []) {
      if (kind === 'import-statement' && !external) paths.add(next);
    }
  }
  return new Set([...paths].map((path) => basename(path)));
}
