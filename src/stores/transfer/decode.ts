import { gunzip, gunzipStart } from '../../archive/inflate.ts';
import { ByteReader } from '../../tree/byte-reader.ts';
import type { Bytes } from '../../tree/item.ts';
import type { StoredObject } from '../store.ts';

const HEAD_BYTES = 64 * 1024;
/** The least that zlib gives at a time. */
const DECODED_HEAD_BYTES = 64;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

/** Undoes an object's `Content-Encoding`. */
export function decode({ key, isEncoded }: StoredObject, stored: Bytes): Bytes {
  if (!isEncoded) return stored;
  return /\.t?gz$/i.test(key) ? decodeIfTwice(stored) : gunzip(stored);
}

/** Some servers call a `.gz` file encoded, and others do compress it once more. It stays a gzip file. */
async function* decodeIfTwice(stored: Bytes): Bytes {
  await using reader = new ByteReader(stored);
  const inner = await gunzipStart(await reader.peek(HEAD_BYTES), DECODED_HEAD_BYTES).catch(
    () => undefined,
  );
  const isTwice = inner?.subarray(0, GZIP_MAGIC.length).equals(GZIP_MAGIC);
  yield* isTwice ? gunzip(reader.remainder()) : reader.remainder();
}
