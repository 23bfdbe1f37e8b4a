import { randomUUID } from 'node:crypto';
import { isRefusal, StoreError } from '../store-error.ts';
import type { Headers } from '../wire.ts';
import { md5Header, textContent } from '../wire.ts';
import type { Session } from './calls.ts';
import { act } from './calls.ts';

/**
 * Sends a byte with another byte's MD5. A store looks at the rights and the headers first, so a
 * complaint about the MD5 means that a sound write would pass. Unlike an upload that is begun, this
 * leaves nothing where there is no right to abort.
 */
export async function probe(
  session: Session,
  key: string,
  headersFor: (key: string) => Headers | Promise<Headers>,
): Promise<boolean> {
  // A store that ignores the MD5 must not replace the real object.
  const beside = `${key}.preflight-${randomUUID().slice(0, 8)}`;
  const headers = {
    ...(await headersFor(beside)),
    ...(await md5Header(textContent('!'))),
  };
  try {
    await act(session, {
      method: 'PUT',
      key: beside,
      headers,
      content: textContent('?'),
      guard: 'none',
    });
  } catch (error) {
    if (error instanceof StoreError && (error.isDamage || /md5|checksum/i.test(error.message)))
      return true;
    // A policy may allow the one key alone.
    if (isRefusal(error) && error.code === 'AccessDenied') return false;
    throw error;
  }
  await act(session, { method: 'DELETE', key: beside, isCleanUp: true }).catch((error: unknown) => {
    if (!isRefusal(error)) throw error;
  });
  return true;
}
