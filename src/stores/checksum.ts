export type Algorithm = 'md5' | 'sha1' | 'sha256' | 'crc32' | 'crc32c' | 'crc64ecma' | 'crc64nvme';

/** What a store has on record for a whole object. */
export interface Checksum {
  algorithm: Algorithm;
  /** The digest. A CRC has its most significant byte first. */
  value: Buffer;
}

const DIGEST_BYTES: Record<Algorithm, number> = {
  md5: 16,
  sha1: 20,
  sha256: 32,
  crc32: 4,
  crc32c: 4,
  crc64ecma: 8,
  crc64nvme: 8,
};

/** The checksum in a header or field, as a list that is empty if the text is no such digest. */
export function readChecksum(
  algorithm: Algorithm,
  text: string,
  encoding: 'hex' | 'base64',
): Checksum[] {
  const value = Buffer.from(text, encoding);
  const isDigest = value.length === DIGEST_BYTES[algorithm];
  return isDigest && value.toString(encoding).length === text.length ? [{ algorithm, value }] : [];
}
