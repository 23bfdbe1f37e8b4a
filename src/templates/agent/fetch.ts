import { gunzipSync } from 'node:zlib';
import { messageOf } from '../../base/errors.ts';
import type { Client } from '../../net/client.ts';
import type { Reply, Request } from '../../net/message.ts';
import { networkError } from '../../net/network-error.ts';
import { sendFollowing } from '../../net/redirects.ts';

export interface Fetched {
  status: number;
  statusText: string;
  /** With names in lower case. */
  headers: NodeJS.Dict<string[]>;
  body: string;
}

/** No API server takes a larger request, so a larger body could never be reported. */
export const BODY_LIMIT_BYTES = 3 * 1024 * 1024;

/** One request and its whole answer. */
export async function fetchWhole(
  client: Client,
  request: Request,
  secretHeaders: string[] = [],
): Promise<Fetched> {
  const { method, url, signal } = request;
  // A pooled connection may have been closed just now, and a request is never repeated.
  const headers = { Connection: 'close', ...request.headers };
  try {
    const reply = await sendFollowing(client, { ...request, headers }, { secretHeaders });
    // Some servers compress unasked. Whoever did ask gets the bytes as they are.
    const unpacks = reply.header('content-encoding') === 'gzip' && !('Accept-Encoding' in headers);
    const bytes = await bytesOf(reply, url);
    const body = String(unpacks && bytes.length > 0 ? unpack(bytes, url) : bytes);
    return { status: reply.status, statusText: reply.statusText, headers: reply.headers(), body };
  } catch (error) {
    if (!signal?.aborted) throw error;
    throw networkError(method, url, new Error('context deadline exceeded'));
  }
}

async function bytesOf(reply: Reply, url: URL): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of reply) {
    size += chunk.length;
    if (size > BODY_LIMIT_BYTES) throw tooLarge(url);
    chunks.push(Buffer.from(chunk));
  }
  return Buffer.concat(chunks);
}

function unpack(bytes: Buffer, url: URL): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: BODY_LIMIT_BYTES });
  } catch (cause) {
    if (cause instanceof RangeError) throw tooLarge(url);
    throw new Error(`the response of ${url.origin} is not gzip: ${messageOf(cause)}`, { cause });
  }
}

function tooLarge(url: URL): Error {
  return new Error(
    `the response of ${url.origin} is too large for a result: it has more than ${BODY_LIMIT_BYTES} bytes`,
  );
}
