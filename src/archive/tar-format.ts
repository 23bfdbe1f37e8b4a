export const BLOCK_BYTES = 512;

export interface Field {
  at: number;
  size: number;
}

/** The fields of a ustar header. */
export const FIELDS = {
  name: { at: 0, size: 100 },
  mode: { at: 100, size: 8 },
  uid: { at: 108, size: 8 },
  gid: { at: 116, size: 8 },
  size: { at: 124, size: 12 },
  modified: { at: 136, size: 12 },
  checksum: { at: 148, size: 8 },
  type: { at: 156, size: 1 },
  link: { at: 157, size: 100 },
  magic: { at: 257, size: 6 },
  version: { at: 263, size: 2 },
  prefix: { at: 345, size: 155 },
} satisfies Record<string, Field>;

export const USTAR = 'ustar\0';
const SPACE = 0x20;
const ZERO = 0x30;

/**
 * Argo's own executor drops hard link entries. So each name of a file is written in full, and the
 * later ones carry a PAX comment, which every other reader ignores: this text and the first name.
 */
export const SAME_FILE = 'hard link to ';

export function paddingOf(size: number): number {
  return (BLOCK_BYTES - (size % BLOCK_BYTES)) % BLOCK_BYTES;
}

/** Its own field counts as spaces. */
export function checksumOf(header: Buffer): number {
  const { at, size } = FIELDS.checksum;
  let sum = size * SPACE;
  for (let index = 0; index < at; index++) sum += header[index] ?? 0;
  for (let index = at + size; index < BLOCK_BYTES; index++) sum += header[index] ?? 0;
  return sum;
}

/** NaN if the field holds no number. */
export function numberAt(header: Buffer, { at, size }: Field): number {
  const first = header[at] ?? 0;
  if (first === 0xff) return Number(header.readBigInt64BE(at + size - 8));
  if (first === 0x80) return Number(BigInt.asUintN(56, header.readBigUInt64BE(at + size - 8)));
  // Octal digits, with any spaces and NULs around them.
  let [value, digitsEnd] = [0, 0];
  for (let index = at; index < at + size; index++) {
    const byte = header[index] ?? 0;
    if (byte === 0 || byte === SPACE) continue;
    if (byte < ZERO || byte > ZERO + 7 || (digitsEnd > 0 && digitsEnd < index)) return NaN;
    value = value * 8 + byte - ZERO;
    digitsEnd = index + 1;
  }
  return value;
}
