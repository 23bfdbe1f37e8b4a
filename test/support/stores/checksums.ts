import { createHash } from 'node:crypto';

const hash = (algorithm, bytes) => createHash(algorithm).update(bytes).digest();

/** What a store would have on record for an object, or for one that was sent in these parts. */
export function checksumOf(algorithm, bytes, partSizes) {
  if (!partSizes) return { algorithm, value: hash(algorithm, bytes) };
  let at = 0;
  const digests = partSizes.map((size) => hash(algorithm, bytes.subarray(at, (at += size))));
  const value = hash(algorithm, Buffer.concat(digests));
  return { algorithm, value, partCount: partSizes.length, partSizes };
}
