import type { Client, Reply, Request } from '../../net/client.ts';
import { parseUrl } from '../wire.ts';

const MOST_REDIRECTS = 10;
const FOR_FIRST_HOST_ONLY = ['authorization', 'cookie', 'proxy-authorization'];

/** Follows redirects. An upload is sent again as it was, which WebHDFS relies on. */
export async function sendFollowing(client: Client, first: Request): Promise<Reply> {
  let request = first;
  for (let count = 0; count <= MOST_REDIRECTS; count++) {
    const reply = await client.send(request);
    const target = reply.header('location');
    // After a 303 an upload is either done or lost, and nothing tells which.
    const followed = request.payload ? [301, 302, 307, 308] : [301, 302, 303, 307, 308];
    if (target === '' || !followed.includes(reply.status)) return reply;
    reply.discard();
    const url = parseUrl("a redirect's target", URL.parse(target, request.url.href)?.href ?? '');
    const dropped = isSameSite(first.url, url) ? [] : FOR_FIRST_HOST_ONLY;
    const kept = Object.entries(request.headers ?? {}).filter(([name]) => !dropped.includes(name));
    const { method, payload } = request;
    request = { method, url, payload, headers: Object.fromEntries(kept) };
  }
  throw new Error(`stopped after ${MOST_REDIRECTS} redirects`);
}

function isSameSite(from: URL, to: URL): boolean {
  if (from.protocol === 'https:' && to.protocol !== 'https:') return false;
  return to.hostname === from.hostname || to.hostname.endsWith(`.${from.hostname}`);
}
