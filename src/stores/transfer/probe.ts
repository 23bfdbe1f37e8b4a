import { messageOf } from '../../base/errors.ts';
import type { Upload } from '../driver.ts';
import { isRefusal, OptionRefused } from '../store-error.ts';
import type { WriteOptions } from '../store.ts';
import { blameOptions } from './options.ts';
import { persist } from './persist.ts';
import type { Transfer } from './transfer.ts';

/** Throws what a write would. The options get the blame only if the write passes without them. */
export async function probe(
  transfer: Transfer,
  key: string,
  options: WriteOptions,
): Promise<boolean> {
  try {
    return await tryWrite(transfer, key, options);
  } catch (error) {
    const blamed = blameOptions(error, options);
    if (blamed instanceof OptionRefused)
      await tryWrite(transfer, key, { contentType: options.contentType });
    throw blamed;
  }
}

async function tryWrite(transfer: Transfer, key: string, options: WriteOptions): Promise<boolean> {
  const { multipart, describe, probe: tryOwn } = transfer.driver;
  if (tryOwn && (await persist(transfer, key, () => tryOwn(key, options)))) return true;
  if (!multipart) return false;
  // An upload that is begun and given up takes the same rights as one that makes an object.
  const begin = (size: number): Promise<Upload | undefined> =>
    persist(transfer, key, () => multipart.begin(key, size, options, multipart.partSize));
  const upload =
    (await begin(0)) ??
    // This store may lack parts and still take an object. Any other refusal is a real one.
    (await begin(Infinity).catch((error: unknown) => {
      if (!isRefusal(error) || error.code !== 'NotImplemented') throw error;
    }));
  if (!upload) return false;
  await persist(transfer, key, upload.abort).catch((error: unknown) => {
    const fields = { location: describe(key), error: messageOf(error) };
    transfer.context.log.warn('failed to abort an upload', fields);
  });
  return true;
}
