import { posix } from 'node:path';
import { mimes } from 'mrmime';

/** By the key's extension, so that a browser shows a report that is opened from the bucket. */
export function contentTypeOf(key: string): string {
  const extension = posix.extname(key).slice(1).toLowerCase();
  const type = (Object.hasOwn(mimes, extension) && mimes[extension]) || 'application/octet-stream';
  return type.startsWith('text/') ? `${type}; charset=utf-8` : type;
}
