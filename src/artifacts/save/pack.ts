import { gzip } from '../../archive/deflate.ts';
import { BLOCK_BYTES } from '../../archive/tar-format.ts';
import { writeTar } from '../../archive/write-tar.ts';
import type { Tree } from '../../tree/decoder.ts';
import type { Item } from '../../tree/item.ts';
import type { Destination } from './destination.ts';

export interface Packing {
  format: 'none' | 'zip' | 'tar';
  level: number;
  /** The name of the archive's one top-level entry. */
  root: string;
  /** The same for a folder, if that differs. */
  folderRoot?: string;
}

/** Reads, packs and stores as one stream. `items` are the tree's, as the caller wants them seen. */
export async function packInto(
  destination: Destination,
  { survey, isFolder }: Tree,
  items: AsyncIterable<Item>,
  packing: Packing,
): Promise<void> {
  const { format, level } = packing;
  const root = Buffer.from((isFolder && packing.folderRoot) || packing.root);
  const estimate = { size: survey.bytes + (survey.entries + 1) * 2 * BLOCK_BYTES, isExact: false };
  if (format === 'tar') return destination.writeFile(gzip(writeTar(items, root), level), estimate);
  if (format === 'zip') {
    const { writeZip } = await import('../../archive/write-zip.ts');
    return destination.writeFile(writeZip(items, root), estimate);
  }
  if (isFolder) return destination.writeFolder(items);
  for await (const { content, size } of items) {
    await destination.writeFile(content, { size, isExact: true });
  }
}
