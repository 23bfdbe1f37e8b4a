import { isUtf8 } from 'node:buffer';
import { deflateRawSync } from 'node:zlib';
import { crc32 } from '../base/codecs.ts';
import { noteGarbage } from '../base/garbage.ts';
import type { Bytes, Item } from '../tree/item.ts';
import { gather, NOTHING } from '../tree/item.ts';
import { join } from '../tree/walk.ts';
import type { Digest } from './deflate.ts';
import { DEFAULT_LEVEL, deflate, zlibOptions } from './deflate.ts';
import * as zip from './zip-format.ts';

/** Deflate can add a little, and the header goes out before the deflated size is known. */
const LARGE_BYTES = 0xf0000000;
const VERSION = 20;
const DIRECTORY_BLOCK_BYTES = 64 * 1024;

interface Member extends Digest {
  name: Buffer;
  attributes: number;
  modified: number;
  method: number;
  isStreamed: boolean;
  isLarge: boolean;
  packedSize: number;
  offset: number;
}

/** A zip whose one top-level entry is named `root`. It keeps modes, times and symlinks as Info-ZIP does. */
export async function* writeZip(items: AsyncIterable<Item>, root: Buffer): Bytes {
  const directory = new Directory();
  let offset = 0;
  for await (const item of items) {
    const member = memberOf(item, root, offset);
    for await (const chunk of member.isStreamed ? streamed(member, item) : whole(member, item)) {
      offset += chunk.length;
      yield chunk;
    }
    directory.add(centralHeader(member));
  }
  yield* directory.blocks();
  yield endRecords(directory.count, directory.size, offset);
}

/** Copies its headers, since a small buffer that is kept holds on to the whole pool that it came from. */
class Directory {
  count = 0;
  size = 0;
  private readonly full: Buffer[] = [];
  private block = Buffer.allocUnsafeSlow(DIRECTORY_BLOCK_BYTES);
  private filled = 0;

  add(header: Buffer): void {
    if (this.filled + header.length > this.block.length) {
      this.full.push(this.block.subarray(0, this.filled));
      this.block = Buffer.allocUnsafeSlow(DIRECTORY_BLOCK_BYTES);
      this.filled = 0;
    }
    this.filled += header.copy(this.block, this.filled);
    this.count++;
    this.size += header.length;
  }

  blocks(): Buffer[] {
    return [...this.full, this.block.subarray(0, this.filled)];
  }
}

function memberOf(item: Item, root: Buffer, offset: number): Member {
  const name = join(root, item.name);
  return {
    name: item.kind === 'folder' ? Buffer.concat([name, Buffer.from('/')]) : name,
    attributes: (zip.FILE_TYPES[item.kind] + item.mode) * 0x10000,
    modified: Math.min(Math.max(item.modified, 0), zip.OVERFLOW),
    method: zip.DEFLATED,
    isStreamed: item.size > zip.SMALL_ENTRY_BYTES,
    isLarge: item.size >= LARGE_BYTES,
    crc: 0,
    size: 0,
    packedSize: 0,
    offset,
  };
}

async function* whole(member: Member, item: Item): Bytes {
  const plain = item.kind === 'symlink' ? item.link : await gather(item.content, item.size);
  const options = { ...zlibOptions(DEFAULT_LEVEL), chunkSize: plain.length + 128 };
  const deflated = plain.length === 0 ? plain : deflateRawSync(plain, options);
  const packed = deflated.length < plain.length ? deflated : plain;
  member.method = packed === plain ? zip.STORED : zip.DEFLATED;
  member.crc = crc32(plain);
  member.size = plain.length;
  member.packedSize = packed.length;
  yield localHeader(member);
  yield packed;
  noteGarbage(2 * plain.length);
}

async function* streamed(member: Member, item: Item): Bytes {
  yield localHeader(member);
  for await (const chunk of deflate(item.content, DEFAULT_LEVEL, member)) {
    member.packedSize += chunk.length;
    yield chunk;
  }
  const width = member.isLarge ? 8 : 4;
  yield pack(
    [4, zip.DESCRIPTOR],
    [4, member.crc],
    [width, member.packedSize],
    [width, member.size],
  );
}

function localHeader(member: Member): Buffer {
  const extra = extraFields(member, member.isLarge ? [0, 0] : []);
  const start = pack([4, zip.LOCAL_HEADER], ...commonFields(member, member.isLarge, extra));
  return Buffer.concat([start, member.name, extra]);
}

function centralHeader(member: Member): Buffer {
  const isWide = member.isLarge || member.offset >= zip.OVERFLOW;
  const extra = extraFields(member, isWide ? [member.size, member.packedSize, member.offset] : []);
  const start = pack(
    [4, zip.CENTRAL_HEADER],
    [2, (zip.MADE_ON_UNIX << 8) | zip.VERSION_64],
    ...commonFields(member, isWide, extra),
    // The comment's length, the disk, and the internal attributes.
    [6, 0],
    [4, member.attributes],
    [4, isWide ? zip.OVERFLOW : member.offset],
  );
  return Buffer.concat([start, member.name, extra]);
}

function commonFields(member: Member, isWide: boolean, extra: Buffer): Packed[] {
  return [
    [2, isWide ? zip.VERSION_64 : VERSION],
    [2, (member.isStreamed ? zip.HAS_DESCRIPTOR : 0) | (isUtf8(member.name) ? zip.IS_UTF8 : 0)],
    [2, member.method],
    [4, dosTime(member.modified)],
    [4, member.crc],
    [4, isWide ? zip.OVERFLOW : member.packedSize],
    [4, isWide ? zip.OVERFLOW : member.size],
    [2, member.name.length],
    [2, extra.length],
  ];
}

function extraFields({ modified }: Member, wide: number[]): Buffer {
  const time = pack([2, zip.EXTRA_TIME], [2, 5], [1, 1], [4, modified]);
  if (wide.length === 0) return time;
  const values = wide.map((value): Packed => [8, value]);
  return Buffer.concat([pack([2, zip.EXTRA_ZIP64], [2, wide.length * 8], ...values), time]);
}

function dosTime(seconds: number): number {
  const at = new Date(Math.max(seconds * 1000, Date.UTC(1980, 0)));
  const day = ((at.getUTCFullYear() - 1980) << 9) | ((at.getUTCMonth() + 1) << 5) | at.getUTCDate();
  const time = (at.getUTCHours() << 11) | (at.getUTCMinutes() << 5) | (at.getUTCSeconds() >> 1);
  return day * 0x10000 + time;
}

function endRecords(count: number, size: number, offset: number): Buffer {
  const isWide = count >= 0xffff || offset + size >= zip.OVERFLOW;
  const totals: Packed[] = [count, count, size, offset].map((value) => [8, value]);
  const wide = isWide
    ? Buffer.concat([
        pack([4, zip.END_64], [8, 44], [2, zip.VERSION_64], [2, zip.VERSION_64], [8, 0], ...totals),
        pack([4, zip.END_64_LOCATOR], [4, 0], [8, offset + size], [4, 1]),
      ])
    : NOTHING;
  const counted: Packed = [2, isWide ? 0xffff : count];
  const placed = [size, offset].map((value): Packed => [4, isWide ? zip.OVERFLOW : value]);
  return Buffer.concat([wide, pack([4, zip.END], [4, 0], counted, counted, ...placed, [2, 0])]);
}

type Packed = [bytes: number, value: number];

function pack(...fields: Packed[]): Buffer {
  const packed = Buffer.allocUnsafe(fields.reduce((sum, [bytes]) => sum + bytes, 0)).fill(0);
  let at = 0;
  for (const [bytes, value] of fields) {
    packed.writeUIntLE(value, at, Math.min(bytes, 6));
    at += bytes;
  }
  return packed;
}
