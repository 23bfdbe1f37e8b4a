import { fstatSync } from 'node:fs';
import { inflateRawSync } from 'node:zlib';
import { crc32 } from '../base/codecs.ts';
import { readRange } from '../tree/blocks.ts';
import type { EntryKind } from '../tree/format.ts';
import { LONGEST_NAME_BYTES } from '../tree/format.ts';
import type { Bytes, Item } from '../tree/item.ts';
import { bytesOf, gather, NO_MODE, NOTHING } from '../tree/item.ts';
import { failureAt } from '../tree/walk.ts';
import { inflate } from './inflate.ts';
import type { ZipRecord } from './zip-directory.ts';
import { readZipDirectory } from './zip-directory.ts';
import * as zip from './zip-format.ts';

const LOCAL_HEADER_BYTES = 30;
const MADE_ON_MACOS = 19;
const DOS_FOLDER = 0x10;

/** Takes an open file, because a zip's directory is at its end. `onOwn` is told if this executor wrote it. */
export async function* readZip(fd: number, onOwn?: () => void): AsyncIterable<Item> {
  let unclaimed = fstatSync(fd).size;
  for await (const record of readZipDirectory(fd)) {
    const isUnix = record.madeOn === zip.MADE_ON_UNIX || record.madeOn === MADE_ON_MACOS;
    const mode = isUnix ? record.attributes >>> 16 : 0;
    const name = isUnix ? record.name : windowsName(record);
    // That is how a few KiB are made to unpack to terabytes.
    if ((unclaimed -= record.packedSize) < 0) throw failureAt(name, 'overlaps other entries');
    if (isOurs(record)) onOwn?.();
    const kind = kindOf(record, name, mode);
    const content = contentOf(fd, record);
    const isLink = kind === 'symlink';
    if (isLink && record.size > LONGEST_NAME_BYTES) throw failureAt(name, 'has too long a target');
    yield {
      kind,
      name,
      link: isLink ? await gather(content, record.size) : NOTHING,
      mode: (mode & 0o777) === 0 ? NO_MODE : mode & 0o7777,
      uid: 0,
      gid: 0,
      modified: modifiedOf(record),
      size: record.size,
      content,
    };
  }
}

/** Other writers name this version only for an entry that needs it. */
function isOurs({ madeByVersion, extras }: ZipRecord): boolean {
  return madeByVersion === zip.VERSION_64 && extras.has(zip.EXTRA_TIME);
}

/** Some Windows tools write backslashes, and the name in UTF-8 beside the one in their code page. */
function windowsName({ name, extras }: ZipRecord): Buffer {
  const bytes = extras.get(zip.EXTRA_UNICODE_NAME)?.subarray(5) ?? name;
  return Buffer.from(bytes.toString('latin1').replaceAll('\\', '/'), 'latin1');
}

function kindOf({ attributes, size }: ZipRecord, name: Buffer, mode: number): EntryKind {
  const type = mode & 0o170000;
  if (type === zip.FILE_TYPES.symlink && size > 0) return 'symlink';
  const isMarked = type === zip.FILE_TYPES.folder || (size === 0 && attributes & DOS_FOLDER);
  return isMarked || name.at(-1) === 0x2f ? 'folder' : 'file';
}

/** NaN if the archive records none. A DOS time has no zone, and is taken for UTC. */
function modifiedOf({ extras, dosTime }: ZipRecord): number {
  const exact = extras.get(zip.EXTRA_TIME);
  if (exact && exact.length >= 5 && exact.readUInt8(0) & 1) return exact.readUInt32LE(1);
  if (dosTime === 0) return NaN;
  const bits = (from: number, count: number): number => (dosTime >>> from) & (2 ** count - 1);
  const day = Date.UTC(1980 + bits(25, 7), bits(21, 4) - 1, bits(16, 5));
  return day / 1000 + bits(11, 5) * 3600 + bits(5, 6) * 60 + bits(0, 5) * 2;
}

async function* contentOf(fd: number, record: ZipRecord): Bytes {
  let [crc, size] = [0, 0];
  for await (const chunk of await unpacked(fd, record)) {
    if ((size += chunk.length) > record.size) break;
    crc = crc32(chunk, crc);
    yield chunk;
  }
  if (crc !== record.crc || size !== record.size) throw new Error('fails its checksum');
}

async function unpacked(fd: number, record: ZipRecord): Promise<Bytes> {
  const { method, offset, packedSize, size } = record;
  if (record.flags & zip.IS_ENCRYPTED) throw new Error('is encrypted');
  const header = await gather(readRange(fd, offset, LOCAL_HEADER_BYTES), LOCAL_HEADER_BYTES);
  if (header.readUInt32LE(0) !== zip.LOCAL_HEADER) throw new Error('has a corrupt header');
  const start = offset + LOCAL_HEADER_BYTES + header.readUInt16LE(26) + header.readUInt16LE(28);
  const packed = readRange(fd, start, packedSize);
  if (method === zip.STORED || packedSize === 0) return packed;
  if (method !== zip.DEFLATED) {
    throw new Error(`uses compression method ${method}; only deflate can be unpacked`);
  }
  if (Math.max(size, packedSize) > zip.SMALL_ENTRY_BYTES) return inflate(packed);
  const limits = { maxOutputLength: size + 1, chunkSize: size + 64 };
  return bytesOf(inflateRawSync(await gather(packed, packedSize), limits));
}
