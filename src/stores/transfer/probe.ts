import { messageOf } from '../../base/errors.ts';
import type { Upload } from '../driver.ts';
import { isRefusal } from '../store-error.ts';
import { textContent } from '../wire.ts';
import { persist } from './persist.ts';
import type { Transfer } from './transfer.ts';

/** An upload that is begun and given up takes the same rights as one that makes an object. */
export async function probe(transfer: Transfer, key: string): Promise<boolean> {
  const { multipart, describe } = transfer.driver;
  if (!multipart) return false;
  // Loose blocks stay with their key for a while, so they are kept away from the real one.
  const tried = multipart.beginsUnasked ? `${key}.preflight` : key;
  const begin = (size: number): Promise<Upload | undefined> =>
    persist(transfer, key, () => multipart.begin(tried, size, {}, multipart.partSize));
  const upload =
    (await begin(0)) ??
    // This store may refuse parts and still take an object. Any other refusal is a real one.
    (await begin(Infinity).catch((error: unknown) => {
      if (!isRefusal(error) || !['AccessDenied', 'NotImplemented'].includes(error.code))
        throw error;
    }));
  if (!upload) return false;
  if (multipart.beginsUnasked) {
    const place = { number: 1, offset: 0, isShort: true };
    await persist(transfer, key, () => upload.putPart(textContent('?'), place));
  }
  await persist(transfer, key, upload.abort).catch((error: unknown) => {
    const fields = { location: describe(key), error: messageOf(error) };
    transfer.context.log.warn('failed to abort an upload', fields);
  });
  return true;
}
