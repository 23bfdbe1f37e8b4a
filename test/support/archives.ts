import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fetchFile, localFile } from '../../src/artifacts/load/from-file.ts';
import { placeInput } from '../../src/artifacts/load/place.ts';
import { packInto } from '../../src/artifacts/save/pack.ts';
import { pathDestination } from '../../src/artifacts/save/to-path.ts';
import { nodeFiles } from '../../src/osspecific/node-files.ts';
import { readTree, refuse } from '../../src/tree/decoder.ts';
import { scratchFolder } from './process.ts';

/** Packs a path as `wait` does, with the top-level entry `root`, and gives the archive's path. */
export async function pack(t, path, format, level = -1) {
  const archive = join(scratchFolder(t), 'archive');
  await using tree = await readTree(nodeFiles, path);
  const packing = { format, level, root: 'root' };
  await packInto(pathDestination(archive), tree, tree.items(refuse), packing);
  return archive;
}

/** Loads a file, or bytes, as `init` does. Gives the input's path. */
export async function load(t, archive, spec = {}, destination = join(scratchFolder(t), 'input')) {
  const path = Buffer.isBuffer(archive) ? join(scratchFolder(t), 'object.tgz') : archive;
  if (path !== archive) writeFileSync(path, archive);
  const file = localFile(path, async (to) => writeFileSync(to, readFileSync(path)));
  const { signal } = new AbortController();
  await placeInput(
    { path: destination, options: { include: [], exclude: [] }, ...spec },
    destination,
    (scratch) => fetchFile(file, spec, scratch, { files: 0, folders: 0 }, signal),
  );
  return destination;
}

/** Items for `writeTar` and `writeZip`, from `[name, content]`, `[name]` for a folder, or `[name, { link }]`. */
export async function* itemsOf(entries) {
  for (const [name, what] of entries) {
    const bytes = Buffer.from(typeof what === 'string' ? what : '');
    yield {
      kind: what === undefined ? 'folder' : typeof what === 'string' ? 'file' : 'symlink',
      name: Buffer.from(name),
      mode: 0o755,
      uid: 0,
      gid: 0,
      modified: 1e9,
      size: bytes.length,
      content: [bytes],
      ...(typeof what === 'object' && what),
      link: Buffer.from((typeof what === 'object' && what.link) || ''),
    };
  }
}

/** A stream that reuses its buffers, as one buffer. */
export async function bytesFrom(source) {
  return Buffer.concat(await Array.fromAsync(source, (chunk) => Buffer.from(chunk)));
}
