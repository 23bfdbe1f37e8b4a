import { isAscii, isUtf8 } from 'node:buffer';
import type { Entry } from '../tree/format.ts';
import type { Bytes, Item } from '../tree/item.ts';
import { NOTHING } from '../tree/item.ts';
import { join } from '../tree/walk.ts';
import type { Field } from './tar-format.ts';
import { BLOCK_BYTES, checksumOf, FIELDS, paddingOf, SAME_FILE, USTAR } from './tar-format.ts';

const TYPES = { file: '0', symlink: '2', folder: '5', other: '6' };
const ZEROS = Buffer.alloc(2 * BLOCK_BYTES);
const PAX_NAME = Buffer.from('PaxHeader');

/** A POSIX tar whose one top-level entry is named `root`. */
export async function* writeTar(items: AsyncIterable<Item>, root: Buffer): Bytes {
  for await (const item of items) {
    const isSameFile = item.kind === 'file' && item.link.length > 0;
    const entry = { ...item, name: join(root, item.name), link: isSameFile ? NOTHING : item.link };
    const records = paxRecords(entry, isSameFile ? join(root, item.link) : undefined);
    if (records.length > 0) {
      yield header({ ...entry, name: PAX_NAME, link: NOTHING, size: records.length }, 'x');
      yield records;
      yield ZEROS.subarray(0, paddingOf(records.length));
    }
    yield header(entry, TYPES[entry.kind]);
    if (entry.size === 0) continue;
    yield* item.content;
    yield ZEROS.subarray(0, paddingOf(entry.size));
  }
  yield ZEROS;
}

function paxRecords({ name, link, size }: Entry, firstName: Buffer | undefined): Buffer {
  const records: Buffer[] = [];
  if (needsRecord(name)) records.push(record('path=', name));
  if (needsRecord(link)) records.push(record('linkpath=', link));
  if (!fitsOctal(FIELDS.size, size)) records.push(record('size=', Buffer.from(String(size))));
  if (firstName) records.push(record(`comment=${SAME_FILE}`, firstName));
  return records.length === 0 ? NOTHING : Buffer.concat(records);
}

/** A record also tells readers that a name is UTF-8. */
function needsRecord(name: Buffer): boolean {
  return name.length > FIELDS.name.size || (!isAscii(name) && isUtf8(name));
}

/** It starts with its own length, digits included. */
function record(start: string, value: Buffer): Buffer {
  const bare = ` ${start}\n`.length + value.length;
  const length = bare + String(bare + String(bare).length).length;
  return Buffer.concat([Buffer.from(`${length} ${start}`), value, Buffer.from('\n')]);
}

function header(entry: Entry, type: string): Buffer {
  const block = Buffer.allocUnsafe(BLOCK_BYTES).fill(0);
  for (const key of ['name', 'link'] as const) {
    entry[key].copy(block, FIELDS[key].at, 0, FIELDS[key].size);
  }
  for (const key of ['mode', 'uid', 'gid', 'size', 'modified'] as const) {
    writeNumber(block, FIELDS[key], entry[key]);
  }
  block.write(type, FIELDS.type.at, 'latin1');
  block.write(`${USTAR}00`, FIELDS.magic.at, 'latin1');
  block.write(`${checksumOf(block).toString(8).padStart(6, '0')}\0 `, FIELDS.checksum.at, 'latin1');
  return block;
}

/** In octal if it fits, and otherwise in GNU's binary form. */
function writeNumber(block: Buffer, field: Field, value: number): void {
  if (fitsOctal(field, value)) {
    block.write(value.toString(8).padStart(field.size - 1, '0'), field.at, 'latin1');
    return;
  }
  block.fill(value < 0 ? 0xff : 0, field.at, field.at + field.size);
  block.writeBigInt64BE(BigInt(value), field.at + field.size - 8);
  if (value >= 0) block[field.at] = 0x80;
}

function fitsOctal({ size }: Field, value: number): boolean {
  return value >= 0 && value < 8 ** (size - 1);
}
