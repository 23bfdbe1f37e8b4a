import type { Client } from './client.ts';
import { matchesHost } from './host-rules.ts';
import type { Reply, Request } from './message.ts';
import { parseHttpUrl, requestTarget } from './url.ts';

export interface Following {
  /** The payload must arrive, so it is sent again where Go would turn to a GET. WebHDFS relies on this. */
  isUpload?: boolean;
  /** Headers that hold credentials, although their names don't say so. */
  secretHeaders?: string[];
  /** The body holds credentials, so a redirect to another origin is an error. */
  staysInOrigin?: boolean;
  /** Told of each request that a redirect leads to, before it is sent. */
  onRedirect?: (next: Request) => void;
}

const MOST_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const CREDENTIAL_HEADER =
  /auth|cookie|credential|jwt|(?<!idempotency-)key|passw|secret|session|signature|token|-api$/i;
const BODY_HEADER = /^content-(type|encoding|language|location)$/i;

/** Follows redirects as Go does, except that no credential leaves the origin that it was given for. */
export async function sendFollowing(
  client: Client,
  first: Request,
  { isUpload = false, secretHeaders = [], staysInOrigin = false, onRedirect }: Following = {},
): Promise<Reply> {
  const secrets = new Set(secretHeaders.map((name) => name.toLowerCase()));
  const isSecret = (name: string): boolean =>
    CREDENTIAL_HEADER.test(name) || secrets.has(name.toLowerCase());
  const withheld = new Set<string>();
  let request = first;
  for (let count = 0; count <= MOST_REDIRECTS; count++) {
    const reply = await client.send(request);
    const { status } = reply;
    if (withheld.size > 0 && (status === 401 || status === 403)) {
      const fields = { origin: request.url.origin, headers: [...withheld].join(', ') };
      client.settings.log?.warn(
        'a redirect led to another origin, which gets no credentials unless ARGOEXEC_TRUSTED_REDIRECTS names it',
        fields,
      );
    }
    const location = reply.header('location');
    // After a 303 an upload is either done or lost, and nothing tells which.
    if (location === '' || !REDIRECTS.includes(status) || (isUpload && status === 303))
      return reply;
    reply.discard();
    const next = redirected(request, location, isUpload || status >= 307);
    if (!keepsCredentials(request.url, next.url, client.settings.network.trustedRedirects)) {
      if (staysInOrigin)
        throw new Error(`refused a redirect to another origin, ${next.url.origin}`);
      for (const name of Object.keys(next.headers).filter(isSecret)) {
        withheld.add(name);
        delete next.headers[name];
      }
    }
    onRedirect?.(next);
    request = next;
  }
  throw new Error(`stopped after ${MOST_REDIRECTS} redirects`);
}

function redirected(
  request: Request,
  location: string,
  keepsBody: boolean,
): Request & Required<Pick<Request, 'headers'>> {
  // Node reads a header as one character a byte.
  const text = Buffer.from(location, 'latin1').toString();
  const url = parseHttpUrl("a redirect's target", text, request.url);
  const keepsHost = !URL.canParse(text) && url.host === request.url.host;
  const headers = Object.entries(request.headers ?? {}).filter(
    ([name]) => (keepsBody || !BODY_HEADER.test(name)) && (keepsHost || !/^host$/i.test(name)),
  );
  return {
    ...request,
    url,
    path: /^https?:\/\//i.test(text) ? requestTarget(text) : undefined,
    method: keepsBody || request.method === 'HEAD' ? request.method : 'GET',
    headers: Object.fromEntries(headers),
    payload: keepsBody ? request.payload : undefined,
  };
}

/** The usual move of a site from http to https counts as staying. */
function keepsCredentials(from: URL, to: URL, trusted: string[]): boolean {
  if (from.protocol === 'https:' && to.protocol === 'http:') return false;
  const isMove = from.port === '' && to.origin === `https://${from.host}`;
  return from.origin === to.origin || isMove || matchesHost(to, trusted);
}
