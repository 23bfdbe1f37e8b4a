// The digest of a file or a folder. docs/reuse.md gives the recipe, which must never change.
import type { Hash } from 'node:crypto';
import { createHash } from 'node:crypto';
import type { Tree } from './decoder.ts';
import { refuse } from './decoder.ts';
import type { Bytes, Item } from './item.ts';

/** The same tree. `onDigest` is called once all of it has been read. */
export function digesting(tree: Tree, onDigest: (hex: string) => void): Tree {
  async function* items(source: AsyncIterable<Item>): AsyncIterable<Item> {
    const listing = createHash('sha256');
    for await (const item of source) {
      const own = createHash('sha256').update(item.kind === 'symlink' ? item.link : '');
      const content = hashing(item.content, own);
      // Without `return`, so that what the reader leaves is hashed too.
      yield {
        ...item,
        content: { [Symbol.asyncIterator]: () => ({ next: () => content.next() }) },
      };
      while (!(await content.next()).done);
      if (!tree.isFolder) onDigest(own.digest('hex'));
      else if (item.name.length > 0 && item.kind !== 'other') {
        listing
          .update(`${letterOf(item)} ${own.digest('hex')} `)
          .update(item.name)
          .update('\0');
      }
    }
    if (tree.isFolder) onDigest(listing.digest('hex'));
  }
  return { ...tree, items: (onIrregular) => items(tree.items(onIrregular)) };
}

export async function digestOf(tree: Tree, signal: AbortSignal): Promise<string> {
  let digest = '';
  for await (const { content } of digesting(tree, (hex) => (digest = hex)).items(refuse)) {
    for await (const _chunk of content) signal.throwIfAborted();
  }
  return digest;
}

async function* hashing(content: Bytes, hash: Hash): AsyncGenerator<Buffer> {
  for await (const chunk of content) {
    hash.update(chunk);
    yield chunk;
  }
}

function letterOf({ kind, mode }: Item): string {
  if (kind === 'file') return mode & 0o100 ? 'x' : 'f';
  return kind === 'folder' ? 'd' : 'l';
}
