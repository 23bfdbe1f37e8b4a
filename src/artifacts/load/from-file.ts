import { closeSync, createReadStream, opendirSync, openSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { readTar, sniff, SNIFF_BYTES } from '../../archive/read-tar.ts';
import type { Access } from '../../archive/unpack.ts';
import { unpack } from '../../archive/unpack.ts';
import { traced } from '../../tracing/span.ts';
import { writeBytes } from '../../tree/blocks.ts';
import { ByteReader } from '../../tree/byte-reader.ts';
import type { Bytes, Item } from '../../tree/item.ts';
import { join as joinBytes } from '../../tree/walk.ts';
import type { ArtifactSpec } from '../spec.ts';

/** From this size on, a download in parallel is worth a second start. */
const LARGE_BYTES = 4 * 1024 * 1024;

/** One file or object, which may be an archive. */
export interface RemoteFile {
  name: string;
  size: number | undefined;
  read: () => Bytes;
  /** The same bytes, by the quickest way into a new file. */
  save: (path: string) => Promise<void>;
}

/** Unpacks a tar on its way in, so that the archive needs no space. Gives the input's path. */
export async function fetchFile(
  file: RemoteFile,
  { format }: ArtifactSpec,
  scratch: string,
  access: Access,
  signal: AbortSignal,
): Promise<Buffer> {
  const path = join(scratch, 'download');
  const extract = async (items: AsyncIterable<Item>): Promise<Buffer> => {
    const root = join(scratch, 'content');
    const archive = format ?? 'tar';
    await traced('unarchiveArtifact', () => unpack(items, root, access, signal), { archive });
    return onlyEntryOf(root) ?? Buffer.from(root);
  };

  if (format === 'tar') return extract(readTar(file.read()));
  if (format === undefined) {
    await using reader = new ByteReader(file.read());
    const kind = await sniff(await reader.peek(SNIFF_BYTES));
    const isTgz = kind === 'tgz' || (kind === 'broken gzip' && /\.(tgz|tar\.gz)$/.test(file.name));
    if (isTgz) return await extract(readTar(reader.remainder()));
    if ((file.size ?? 0) < LARGE_BYTES) {
      await writeBytes(path, reader.remainder());
      return Buffer.from(path);
    }
  }
  await file.save(path);
  if (format !== 'zip') return Buffer.from(path);
  const { readZip } = await import('../../archive/read-zip.ts');
  const fd = openSync(path, 'r');
  try {
    return await extract(readZip(fd));
  } finally {
    closeSync(fd);
  }
}

/** A file of this machine. `save` puts it at another path. */
export function localFile(path: string, save: RemoteFile['save']): RemoteFile {
  return { name: path, size: statSync(path).size, read: () => createReadStream(path), save };
}

/** Argo's rule: an archive's one top-level entry becomes the input, whatever its name. */
function onlyEntryOf(root: string): Buffer | undefined {
  using folder = opendirSync(root);
  if (folder.readSync() === null || folder.readSync() !== null) return undefined;
  const [name] = readdirSync(root, 'buffer');
  return name && joinBytes(Buffer.from(root), name);
}
