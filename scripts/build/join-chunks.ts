// esbuild makes a chunk for each set of entry points that share code, so `wait` would load over 60.
// Each costs a compilation and its own glue, which together is a tenth of a short step's CPU time.
import { basename } from 'node:path';
import type { Metafile, Plugin } from 'esbuild';
import { build } from 'esbuild';

export interface Chunk {
  /** An ES module. */
  text: string;
  isJoined: boolean;
}

/**
 * Makes one chunk of all that each entry loads on top of the entries before it. What it joins
 * leaves a CommonJS stub under its old name, for the other chunks that import it.
 */
export async function joinChunks(
  texts: Map<string, string>,
  metafile: Metafile,
  entries: string[],
): Promise<Map<string, Chunk>> {
  const chunks = new Map([...texts].map(([name, text]) => [name, { text, isJoined: false }]));
  let taken = new Set<string>();
  for (const entry of entries) {
    const names = loadedBy(entry, metafile).difference(taken);
    const joined = `joined-${basename(entry, '.ts')}.js`;
    chunks.set(joined, { text: await join(names, texts), isJoined: true });
    for (const name of names) {
      const text = `module.exports = require("./${joined}")["${name}"];`;
      chunks.set(name, { text, isJoined: false });
    }
    taken = taken.union(names);
  }
  return chunks;
}

/** Gives a module that exports each of these chunks under its name. */
async function join(names: Set<string>, texts: Map<string, string>): Promise<string> {
  const plugin: Plugin = {
    name: 'chunks',
    setup(hooks) {
      hooks.onResolve({ filter: /./ }, ({ path, kind }) =>
        kind === 'import-statement' && names.has(basename(path))
          ? { path: basename(path), namespace: 'chunk' }
          : { path, external: true },
      );
      hooks.onLoad({ filter: /./ }, ({ path }) => ({ contents: texts.get(path) }));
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
  return outputFiles.map(({ text }) => text).join('');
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
