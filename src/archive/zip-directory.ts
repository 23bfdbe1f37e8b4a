import { fstatSync } from 'node:fs';
import { readRange } from '../tree/blocks.ts';
import { ByteReader } from '../tree/byte-reader.ts';
import { gather } from '../tree/item.ts';
import * as zip from './zip-format.ts';

const END_BYTES = 22;
const END_64_BYTES = 56;
const LOCATOR_BYTES = 20;
const HEADER_BYTES = 46;
/** A local header with a long name. */
const USUAL_HEADER_BYTES = 512;
const LONGEST_COMMENT_BYTES = 0xffff;

/** A record of the central directory. */
export interface ZipRecord {
  name: Buffer;
  madeOn: number;
  madeByVersion: number;
  flags: number;
  method: number;
  dosTime: number;
  crc: number;
  size: number;
  packedSize: number;
  attributes: number;
  /** Of the local header, in the file. */
  offset: number;
  extras: Map<number, Buffer>;
}

interface Directory {
  start: number;
  size: number;
  /** The length of whatever stands before the archive, such as a launcher script. */
  shift: number;
}

/** One at a time, since the directory of a large archive is large itself. */
export async function* readZipDirectory(fd: number): AsyncIterable<ZipRecord> {
  const { start, size, shift } = await findDirectory(fd);
  const reader = new ByteReader(readRange(fd, start, size));
  while (!(await reader.isAtEnd())) {
    const header = await reader.exactly(HEADER_BYTES);
    if (header.readUInt32LE(0) !== zip.CENTRAL_HEADER) throw corrupt();
    const name = await reader.exactly(header.readUInt16LE(28));
    const extras = parseExtras(await reader.exactly(header.readUInt16LE(30)));
    await reader.skipTo(reader.position + header.readUInt16LE(32));
    let wideAt = 0;
    const widened = (at: number): number => {
      const wide = extras.get(zip.EXTRA_ZIP64);
      if (header.readUInt32LE(at) !== zip.OVERFLOW || !wide) return header.readUInt32LE(at);
      if (wide.length < (wideAt += 8)) throw corrupt();
      return Number(wide.readBigUInt64LE(wideAt - 8));
    };
    yield {
      name,
      extras,
      madeByVersion: header.readUInt8(4),
      madeOn: header.readUInt8(5),
      flags: header.readUInt16LE(8),
      method: header.readUInt16LE(10),
      dosTime: header.readUInt32LE(12),
      crc: header.readUInt32LE(16),
      attributes: header.readUInt32LE(38),
      // In the order of the zip64 field.
      size: widened(24),
      packedSize: widened(20),
      offset: widened(42) + shift,
    };
  }
}

async function findDirectory(fd: number): Promise<Directory> {
  const fileSize = fstatSync(fd).size;
  const tailSize = Math.min(
    fileSize,
    END_64_BYTES + LOCATOR_BYTES + END_BYTES + LONGEST_COMMENT_BYTES,
  );
  const tail = await gather(readRange(fd, fileSize - tailSize, tailSize), tailSize);
  let end = tailSize - END_BYTES;
  const isEnd = (): boolean =>
    tail.readUInt32LE(end) === zip.END && end + END_BYTES + tail.readUInt16LE(end + 20) <= tailSize;
  while (end >= 0 && !isEnd()) end--;
  if (end < 0) throw new Error('it is not a zip archive, or is cut short');

  const wide = end - LOCATOR_BYTES - END_64_BYTES;
  const isWide = wide >= 0 && tail.readUInt32LE(wide) === zip.END_64;
  const size = isWide ? Number(tail.readBigUInt64LE(wide + 40)) : tail.readUInt32LE(end + 12);
  const offset = isWide ? Number(tail.readBigUInt64LE(wide + 48)) : tail.readUInt32LE(end + 16);
  const start = fileSize - tailSize + (isWide ? wide : end) - size;
  if (start < offset) throw corrupt();
  if (await isInsideZip(fd, start - offset)) throw new Error('the zip archive is cut short');
  return { start, size, shift: start - offset };
}

/** If a zip has lost its end, the last end in it may be that of a zip among its files. */
async function isInsideZip(fd: number, start: number): Promise<boolean> {
  const has = async (from: number, size: number): Promise<boolean> =>
    (await gather(readRange(fd, from, size), size)).includes('PK\x03\x04');
  const near = Math.min(start, USUAL_HEADER_BYTES);
  return start > 0 && ((await has(0, 4)) || (await has(start - near, near)));
}

function parseExtras(bytes: Buffer): Map<number, Buffer> {
  const extras = new Map<number, Buffer>();
  for (let at = 0; at + 4 <= bytes.length;) {
    const end = at + 4 + bytes.readUInt16LE(at + 2);
    extras.set(bytes.readUInt16LE(at), bytes.subarray(at + 4, end));
    at = end;
  }
  return extras;
}

function corrupt(): Error {
  return new Error("the zip archive's directory is corrupt");
}
