import { createHash } from 'node:crypto';
import type { CrcName, Hasher } from './crc.ts';
import { crcMaker, isCrc } from './crc.ts';

export type Algorithm = 'md5' | 'sha1' | 'sha256' | CrcName;

/** What a store has on record for a whole object. */
export interface Checksum {
  algorithm: Algorithm;
  /** The digest. A CRC has its most significant byte first. */
  value: Buffer;
  /** Set if `value` is the digest of the digests of so many parts. */
  partCount?: number;
  /** Needed for more than one part. */
  partSizes?: number[];
  /** The store doesn't say whether it is of the parts or of the bytes, so either will do. */
  mayBeOfBytes?: boolean;
  /** Nobody is known to have compared it with the bytes, so it may be stale or no such digest at all. */
  isHint?: boolean;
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

/** Works out what a checksum of this kind would be. */
export async function startHasher(
  checksum: Omit<Checksum, 'value'> & { value?: Buffer },
): Promise<Hasher> {
  const { algorithm, partCount, partSizes = [] } = checksum;
  const start = isCrc(algorithm) ? await crcMaker(algorithm) : () => createHash(algorithm);
  if (!partCount) return start();
  const plain = checksum.mayBeOfBytes ? start() : undefined;
  const whole = start();
  let part = start();
  let [number, left] = [1, partSizes[0] ?? 0];
  return {
    update: (bytes) => {
      plain?.update(bytes);
      let rest = bytes;
      while (number < partCount && rest.length >= left) {
        part.update(rest.subarray(0, left));
        whole.update(part.digest());
        rest = rest.subarray(left);
        [part, left] = [start(), partSizes[number++] ?? 0];
      }
      part.update(rest);
      left -= rest.length;
    },
    digest: () => {
      whole.update(part.digest());
      const ofBytes = plain?.digest();
      return ofBytes && checksum.value?.equals(ofBytes) ? ofBytes : whole.digest();
    },
  };
}
