import { ByteReader, Truncated } from '../tree/byte-reader.ts';
import type { EntryKind } from '../tree/format.ts';
import type { Bytes, Item } from '../tree/item.ts';
import { NOTHING } from '../tree/item.ts';
import { failureAt, join } from '../tree/walk.ts';
import { gunzip, gunzipStart } from './inflate.ts';
import type { Field } from './tar-format.ts';
import { BLOCK_BYTES, checksumOf, FIELDS, paddingOf, SAME_FILE, USTAR } from './tar-format.ts';

/** Enough for gzip's longest usual header and the first tar header behind it. */
export const SNIFF_BYTES = 64 * 1024;
const LARGEST_EXTENSION_BYTES = 1024 * 1024;
const EMPTY_BLOCK = Buffer.alloc(BLOCK_BYTES);
const SLASH = 0x2f;
const KINDS: Record<string, EntryKind> = {
  '\0': 'file',
  0: 'file',
  1: 'file',
  7: 'file',
  2: 'symlink',
  5: 'folder',
  D: 'folder',
};
/** PAX for one entry, PAX for all, and GNU's long name and long link. */
const EXTENSIONS = 'xgLK';
/** Their size field doesn't count bytes that follow. */
const WITHOUT_CONTENT = '123456';

/** By PAX keyword. */
type Overrides = Map<string, Buffer>;

/** What a file is, by its first SNIFF_BYTES. */
export async function sniff(head: Buffer): Promise<'tgz' | 'broken gzip' | 'other'> {
  if (!isGzip(head)) return 'other';
  return gunzipStart(head, BLOCK_BYTES).then(
    (block) => (block.length === BLOCK_BYTES && isHeader(block) ? 'tgz' : 'other'),
    () => 'broken gzip',
  );
}

/** Takes plain and gzipped archives: V7, ustar, GNU and PAX. Names come as the archive has them. */
export async function* readTar(source: Bytes): AsyncIterable<Item> {
  await using raw = new ByteReader(source);
  const isCompressed = isGzip(await raw.peek(3));
  await using reader = new ByteReader(isCompressed ? gunzip(raw.remainder()) : raw.remainder());
  let overrides: Overrides = new Map();
  for (;;) {
    // Some writers leave the closing blocks out. Only gzip's checksum shows that nothing else is missing.
    if (await reader.isAtEnd()) {
      if (isCompressed && overrides.size === 0) return;
      throw new Truncated();
    }
    const header = await reader.exactly(BLOCK_BYTES);
    if (header.equals(EMPTY_BLOCK)) return await checkEnd(reader);
    if (!isHeader(header)) {
      const at = reader.position - BLOCK_BYTES;
      throw new Error(at === 0 ? 'it is not a tar archive' : `bad tar header at byte ${at}`);
    }
    const type = header.toString('latin1', FIELDS.type.at, FIELDS.type.at + 1);
    if (EXTENSIONS.includes(type)) {
      await readExtension(reader, header, type, overrides);
      continue;
    }
    const item = itemOf(reader, header, type, overrides);
    const end = reader.position + item.size + paddingOf(item.size);
    yield item;
    await reader.skipTo(end);
    if (overrides.size > 0) overrides = new Map();
  }
}

function isGzip(head: Buffer): boolean {
  return head[0] === 0x1f && head[1] === 0x8b && head[2] === 8;
}

function isHeader(block: Buffer): boolean {
  return numberAt(block, FIELDS.checksum) === checksumOf(block);
}

/** One empty block with more behind it is a header that was wiped. */
async function checkEnd(reader: ByteReader): Promise<void> {
  if ((await reader.peek(BLOCK_BYTES)).some((byte) => byte !== 0)) {
    throw new Error(`bad tar header at byte ${reader.position - BLOCK_BYTES}`);
  }
  await reader.drain();
}

async function readExtension(
  reader: ByteReader,
  header: Buffer,
  type: string,
  overrides: Overrides,
): Promise<void> {
  const size = numberAt(header, FIELDS.size);
  if (!(size >= 0 && size <= LARGEST_EXTENSION_BYTES)) {
    throw new Error(`an extended tar header has more than ${LARGEST_EXTENSION_BYTES} bytes`);
  }
  let rest = (await reader.exactly(size + paddingOf(size))).subarray(0, size);
  if (type === 'L' || type === 'K')
    overrides.set(type === 'L' ? 'path' : 'linkpath', upToNul(rest));
  while (type === 'x' && rest.length > 0 && rest[0] !== 0) {
    const [space, equals] = [rest.indexOf(' '), rest.indexOf('=')];
    const length = Number(rest.toString('latin1', 0, space));
    if (!(Number.isInteger(length) && space > 0 && space < equals && equals < length)) {
      throw new Error('an extended tar header is corrupt');
    }
    const keyword = rest.toString('latin1', space + 1, equals);
    // Others, such as extended attributes, could pile up without end.
    const [kept] = /^(?:path|linkpath|size|mtime|comment)$|^GNU\.sparse/.exec(keyword) ?? [];
    if (kept) overrides.set(kept, rest.subarray(equals + 1, length - 1));
    rest = rest.subarray(length);
  }
}

function itemOf(reader: ByteReader, header: Buffer, type: string, overrides: Overrides): Item {
  const textAt = ({ at, size }: Field): Buffer => upToNul(header.subarray(at, at + size));
  const number = (keyword: string, field: Field): number =>
    overrides.has(keyword) ? Number(overrides.get(keyword)?.toString()) : numberAt(header, field);
  const isUstar = header.toString('latin1', FIELDS.magic.at, FIELDS.version.at) === USTAR;
  const name =
    overrides.get('path') ?? join(isUstar ? textAt(FIELDS.prefix) : NOTHING, textAt(FIELDS.name));
  const size = WITHOUT_CONTENT.includes(type) ? 0 : number('size', FIELDS.size);
  if (!Number.isSafeInteger(size) || size < 0) throw failureAt(name, 'has a corrupt size');
  if (type === 'S' || overrides.has('GNU.sparse')) {
    throw failureAt(name, "is a sparse file, which can't be unpacked; pack it without --sparse");
  }
  const kind = KINDS[type] ?? 'other';
  const isLink = type === '1' || type === '2';
  return {
    kind: kind === 'file' && name.at(-1) === SLASH ? 'folder' : kind,
    name,
    link: isLink ? (overrides.get('linkpath') ?? textAt(FIELDS.link)) : firstNameOf(overrides),
    mode: numberAt(header, FIELDS.mode) & 0o7777,
    uid: 0,
    gid: 0,
    modified: number('mtime', FIELDS.modified),
    size,
    content: reader.take(size),
  };
}

function firstNameOf(overrides: Overrides): Buffer {
  const comment = overrides.get('comment');
  return comment?.indexOf(SAME_FILE) === 0 ? comment.subarray(SAME_FILE.length) : NOTHING;
}

/** NaN if the field holds no number. */
function numberAt(header: Buffer, { at, size }: Field): number {
  const first = header[at] ?? 0;
  if (first === 0xff) return Number(header.readBigInt64BE(at + size - 8));
  if (first === 0x80) return Number(BigInt.asUintN(56, header.readBigUInt64BE(at + size - 8)));
  const digits = header.toString('latin1', at, at + size).replaceAll('\0', ' ');
  return /^ *[0-7]* *$/.test(digits) ? parseInt(digits, 8) || 0 : NaN;
}

function upToNul(bytes: Buffer): Buffer {
  const end = bytes.indexOf(0);
  return end < 0 ? bytes : bytes.subarray(0, end);
}
