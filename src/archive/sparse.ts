// GNU's four ways to record a sparse file in a tar. bsdtar writes the last of them by default.
import type { ByteReader } from '../tree/byte-reader.ts';
import type { Region } from '../tree/item.ts';
import { BLOCK_BYTES, numberAt } from './tar-format.ts';

const MOST_REGIONS = 500_000;
const NUMBER_BYTES = 12;
/** Where the old format has its pairs of numbers. The byte behind them says whether more follow. */
const IN_HEADER = { at: 386, end: 482 };
const IN_EXTENSION = { at: 0, end: 504 };
const REAL_SIZE = { at: 483, size: NUMBER_BYTES };

export interface SparseFile {
  size: number;
  regions: Region[];
}

/** An entry of the type `S`. Its further blocks stand before its content, and don't count as such. */
export async function readOldMap(reader: ByteReader, header: Buffer): Promise<SparseFile> {
  const numbers: number[] = [];
  for (let block = header, pairs = IN_HEADER; ; pairs = IN_EXTENSION) {
    for (let at = pairs.at; at < pairs.end && block[at] !== 0; at += NUMBER_BYTES) {
      numbers.push(numberAt(block, { at, size: NUMBER_BYTES }));
    }
    checkCount(numbers.length / 2);
    if (block[pairs.end] === 0) return checked(numberAt(header, REAL_SIZE), numbers);
    block = await reader.exactly(BLOCK_BYTES);
  }
}

/** Versions 0.0 and 0.1 have the map in the PAX header, and 1.0 at the start of the content. */
export async function readPaxMap(
  reader: ByteReader,
  records: Map<string, Buffer>,
): Promise<SparseFile | undefined> {
  const record = (name: string): string | undefined =>
    records.get(`GNU.sparse.${name}`)?.toString();
  const size = record('realsize') ?? record('size');
  if (size === undefined) return undefined;
  const isInContent = record('major') === '1';
  const texts = isInContent ? await readLines(reader) : (record('map')?.split(',') ?? []);
  return checked(Number(size), texts.map(Number));
}

/** A count, and that many pairs of lines, padded to whole blocks. */
async function readLines(reader: ByteReader): Promise<string[]> {
  const lines: string[] = [];
  for (let rest = ''; lines.length <= 2 * Number(lines[0] ?? 0);) {
    const parts = (rest + (await reader.exactly(BLOCK_BYTES)).toString('latin1')).split('\n');
    rest = parts.pop() ?? '';
    if (parts.length === 0) throw corrupt();
    lines.push(...parts);
    checkCount(Number(lines[0]));
  }
  return lines.slice(1, 1 + 2 * Number(lines[0]));
}

function checkCount(regions: number): void {
  if (!(regions >= 0)) throw corrupt();
  if (regions > MOST_REGIONS) throw new Error(`is a sparse file of over ${MOST_REGIONS} pieces`);
}

function checked(size: number, numbers: number[]): SparseFile {
  const regions: Region[] = [];
  let end = 0;
  if (![size, ...numbers].every(Number.isSafeInteger) || numbers.length % 2 !== 0) throw corrupt();
  for (let index = 0; index < numbers.length; index += 2) {
    const [at = 0, length = 0] = numbers.slice(index, index + 2);
    if (at < end || length < 0) throw corrupt();
    end = at + length;
    regions.push({ at, size: length });
  }
  if (end > size) throw corrupt();
  return { size, regions };
}

function corrupt(): Error {
  return new Error('is a sparse file with a corrupt map');
}
