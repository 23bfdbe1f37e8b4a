import { isRefusal, OptionRefused } from '../store-error.ts';
import type { WriteOptions } from '../store.ts';

/** Codes that name another cause: the credentials, the clock, the size, the key, or a full store. */
const OTHER_CAUSES = /AccessKey|Signature|Authentication|Token|Skewed|Entity|KeyToo|Name|Quota|KMS/;

/** The error of a write, as an `OptionRefused` if its storage class or tags may be the cause. */
export function blameOptions(error: unknown, { storageClass, tags = {} }: WriteOptions): unknown {
  const hasTags = Object.keys(tags).length > 0;
  if (!isRefusal(error) || !(storageClass || hasTags)) return error;
  // The stores share no code for this, and a 403 seldom says which right is lacking.
  if (![400, 403, 409, 501].includes(error.status) || OTHER_CAUSES.test(error.code)) return error;
  if (!hasTags || (storageClass && /storage.?class|tier/i.test(error.message)))
    return new OptionRefused('storageClass', error);
  const isOfTags = !storageClass || /\b[Tt]ag|[a-z]Tag/.test(error.message);
  return new OptionRefused(isOfTags ? 'tags' : undefined, error);
}
