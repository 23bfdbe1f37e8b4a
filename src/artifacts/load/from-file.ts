import { closeSync, createReadStream, fstatSync, readdirSync, renameSync } from 'node:fs';
import { gunzip } from '../../archive/inflate.ts';
import { readTar, sniff, SNIFF_BYTES } from '../../archive/read-tar.ts';
import type { Access } from '../../archive/unpack.ts';
import { unpack } from '../../archive/unpack.ts';
import { beneath } from '../../osspecific/volumes.ts';
import { traced } from '../../tracing/span.ts';
import { readRange, writeBytes } from '../../tree/blocks.ts';
import { ByteReader } from '../../tree/byte-reader.ts';
import type { Bytes, Item } from '../../tree/item.ts';
import { pinFolder } from '../../tree/pinned.ts';
import { join as joinBytes } from '../../tree/walk.ts';
import type { ArtifactSpec } from '../spec.ts';

const CONTENT = 'content';

/** One file or object, which may be an archive. */
export interface RemoteFile {
  name: string;
  /** Whether it pays to give up a reading that has begun, and to call `save`. */
  isSaveQuicker: boolean;
  read: () => Bytes;
  /** The same bytes, by the quickest way into a new file. */
  save: (path: string) => Promise<void>;
}

/** Unpacks a tar on its way in, so that the archive needs no space. Gives the input's path. */
export async function fetchFile(
  file: RemoteFile,
  { format }: Pick<ArtifactSpec, 'format'>,
  scratch: string,
  access: Access,
  signal: AbortSignal,
): Promise<Buffer> {
  const path = `${scratch}/download`;
  const extract = async (items: AsyncIterable<Item>): Promise<Buffer> => {
    const archive = format ?? 'tar';
    const root = `${scratch}/${CONTENT}`;
    await traced('unarchiveArtifact', () => unpack(items, root, access, signal), { archive });
    return inputIn(scratch);
  };
  using open = new DisposableStack();
  const reopen = (): number => open.adopt(beneath(scratch).open(path), closeSync);

  if (format === 'tar') return await extract(readTar(file.read()));
  if (format === undefined) {
    await using reader = new ByteReader(file.read());
    const kind = await sniff(await reader.peek(SNIFF_BYTES));
    if (kind === 'tgz') return await extract(readTar(reader.remainder()));
    // Damage near its start hides that a file is a tgz. Only gzip's checksum tells.
    const isSuspect = kind === 'gzip' && /\.(tgz|tar\.gz)$/i.test(file.name);
    if (isSuspect || !file.isSaveQuicker) {
      await writeBytes(path, reader.remainder());
      if (isSuspect) await checkGzip(reopen());
      return Buffer.from(path);
    }
  }
  await file.save(path);
  if (format !== 'zip') return Buffer.from(path);
  const { readZip } = await import('../../archive/read-zip.ts');
  return await extract(readZip(reopen(), access.onOwnZip));
}

function checkGzip(fd: number): Promise<void> {
  return new ByteReader(gunzip(readRange(fd, 0, fstatSync(fd).size))).drain();
}

/** A file of this machine. `save` puts it at another path. */
export function localFile(path: string, save: RemoteFile['save']): RemoteFile {
  return { name: path, isSaveQuicker: true, read: () => createReadStream(path), save };
}

/** One that is in the scratch folder already. */
export function fetchedFile(scratch: string, path: string): RemoteFile {
  async function* read(): Bytes {
    using open = new DisposableStack();
    const fd = open.adopt(beneath(scratch).open(path), closeSync);
    yield* readRange(fd, 0, fstatSync(fd).size);
  }
  return { name: path, isSaveQuicker: true, read, save: async (to) => renameSync(path, to) };
}

/** Argo's rule: an archive's one top-level entry becomes the input, whatever its name. */
function inputIn(scratch: string): Buffer {
  using folder = pinFolder(scratch, Buffer.from(CONTENT));
  const [name, second] = readdirSync(folder.path, 'buffer');
  const root = Buffer.from(`${scratch}/${CONTENT}`);
  return name && !second ? joinBytes(root, name) : root;
}
