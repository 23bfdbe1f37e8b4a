import { messageOf } from '../base/errors.ts';
import { ByteReader } from '../tree/byte-reader.ts';
import type { EntryKind } from '../tree/format.ts';
import type { Bytes, Item } from '../tree/item.ts';
import { NOTHING } from '../tree/item.ts';
import { failureAt, join } from '../tree/walk.ts';
import { gunzip, gunzipStart } from './inflate.ts';
import { readOldMap, readPaxMap } from './sparse.ts';
import type { Field } from './tar-format.ts';
import {
  BLOCK_BYTES,
  checksumOf,
  FIELDS,
  numberAt,
  paddingOf,
  SAME_FILE,
  USTAR,
} from './tar-format.ts';

/** Enough for gzip's longest usual header and the first tar header behind it. */
export const SNIFF_BYTES = 64 * 1024;
const LARGEST_EXTENSION_BYTES = 1024 * 1024;
const EMPTY_BLOCK = Buffer.alloc(BLOCK_BYTES);
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b, 8]);
const KEPT_KEYWORDS =
  /^(path|linkpath|size|mtime|comment|GNU\.sparse\.(name|size|realsize|major|map))$/;
const SLASH = 0x2f;
const KINDS: Record<string, EntryKind> = {
  '\0': 'file',
  0: 'file',
  1: 'file',
  7: 'file',
  S: 'file',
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
export async function sniff(head: Buffer): Promise<'tgz' | 'gzip' | 'other'> {
  if (!isGzip(head)) return 'other';
  return (await holdsTar(head)) ? 'tgz' : 'gzip';
}

function holdsTar(gzip: Buffer): Promise<boolean> {
  return gunzipStart(gzip, BLOCK_BYTES).then(
    (block) => block.length === BLOCK_BYTES && isHeader(block),
    () => false,
  );
}

/** Takes plain and gzipped archives: V7, ustar, GNU and PAX. Names come as the archive has them. */
export async function* readTar(source: Bytes): AsyncIterable<Item> {
  await using raw = new ByteReader(source);
  const isCompressed = isGzip(await raw.peek(3));
  await using reader = new ByteReader(isCompressed ? gunzip(raw.remainder()) : raw.remainder());
  let overrides: Overrides = new Map();
  for (;;) {
    if (await reader.isAtEnd()) {
      throw new Error('the tar archive is cut short, or its writer never closed it');
    }
    const header = await reader.exactly(BLOCK_BYTES);
    if (header[0] === 0 && header.equals(EMPTY_BLOCK)) return await checkEnd(reader);
    if (!isHeader(header)) {
      const at = reader.position - BLOCK_BYTES;
      throw new Error(at === 0 ? 'it is not a tar archive' : `bad tar header at byte ${at}`);
    }
    const type = String.fromCharCode(header[FIELDS.type.at] ?? 0);
    if (EXTENSIONS.includes(type)) {
      await readExtension(reader, header, type, overrides);
      continue;
    }
    const stored = itemOf(reader, header, type, overrides);
    const { item, start } =
      type === 'S' || overrides.size > 0
        ? await withHoles(stored, reader, header, type, overrides)
        : { item: stored, start: reader.position };
    const end = start + stored.size + paddingOf(stored.size);
    yield item;
    await reader.skipTo(end);
    if (overrides.size > 0) overrides = new Map();
  }
}

function isGzip(head: Buffer): boolean {
  return head.subarray(0, GZIP_MAGIC.length).equals(GZIP_MAGIC);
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
  const pieces: string[] = [];
  while (type === 'x' && rest.length > 0 && rest[0] !== 0) {
    const [space, equals] = [rest.indexOf(' '), rest.indexOf('=')];
    const length = Number(rest.toString('latin1', 0, space));
    if (!(Number.isInteger(length) && space > 0 && space < equals && equals < length)) {
      throw new Error('an extended tar header is corrupt');
    }
    const keyword = rest.toString('latin1', space + 1, equals);
    const value = rest.subarray(equals + 1, length - 1);
    // Others, such as extended attributes, could pile up without end.
    if (KEPT_KEYWORDS.test(keyword)) overrides.set(keyword, value);
    if (/^GNU\.sparse\.(offset|numbytes)$/.test(keyword)) pieces.push(value.toString());
    rest = rest.subarray(length);
  }
  if (pieces.length > 0) overrides.set('GNU.sparse.map', Buffer.from(pieces.join()));
}

/** Reads the map of a sparse file. `start` is where the bytes begin that the header's size counts. */
async function withHoles(
  item: Item,
  reader: ByteReader,
  header: Buffer,
  type: string,
  overrides: Overrides,
): Promise<{ item: Item; start: number }> {
  const before = reader.position;
  try {
    const sparse = await (type === 'S'
      ? readOldMap(reader, header)
      : readPaxMap(reader, overrides));
    if (sparse === undefined) return { item, start: before };
    const start = type === 'S' ? reader.position : before;
    const bytes = sparse.regions.reduce((sum, { size }) => sum + size, 0);
    if (reader.position + bytes !== start + item.size) throw new Error('has a corrupt size');
    return { item: { ...item, ...sparse, content: reader.take(bytes) }, start };
  } catch (error) {
    throw failureAt(item.name, messageOf(error));
  }
}

function itemOf(reader: ByteReader, header: Buffer, type: string, overrides: Overrides): Item {
  const textAt = ({ at, size }: Field): Buffer => upToNul(header, at, at + size);
  const number = (keyword: string, field: Field): number =>
    overrides.has(keyword) ? Number(overrides.get(keyword)?.toString()) : numberAt(header, field);
  const hasPrefix =
    header[FIELDS.prefix.at] !== 0 &&
    header.toString('latin1', FIELDS.magic.at, FIELDS.version.at) === USTAR;
  const name =
    overrides.get('GNU.sparse.name') ??
    overrides.get('path') ??
    join(hasPrefix ? textAt(FIELDS.prefix) : NOTHING, textAt(FIELDS.name));
  const size = WITHOUT_CONTENT.includes(type) ? 0 : number('size', FIELDS.size);
  if (!Number.isSafeInteger(size) || size < 0) throw failureAt(name, 'has a corrupt size');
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
    isBareLink: type === '1',
  };
}

function firstNameOf(overrides: Overrides): Buffer {
  const comment = overrides.get('comment');
  return comment?.indexOf(SAME_FILE) === 0 ? comment.subarray(SAME_FILE.length) : NOTHING;
}

function upToNul(bytes: Buffer, start = 0, limit = bytes.length): Buffer {
  let end = start;
  while (end < limit && bytes[end] !== 0) end++;
  return bytes.subarray(start, end);
}
