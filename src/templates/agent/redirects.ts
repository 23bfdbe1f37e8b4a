import { isIP } from 'node:net';
import type { Environment } from '../../base/environment.ts';
import { USER_AGENT } from '../../kube/api.ts';
import { agentFor } from '../../net/agents.ts';
import type { Fetched } from './fetch-once.ts';
import { fetchOnce } from './fetch-once.ts';

export interface HttpRequest {
  method: string;
  url: URL;
  /** A name may be repeated. */
  headers: [string, string][];
  body: Buffer;
  skipsCertificateCheck: boolean;
}

const MOST_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const CREDENTIAL_HEADERS = [
  'authorization',
  'proxy-authorization',
  'www-authenticate',
  'cookie',
  'cookie2',
];
const BODY_HEADERS = ['content-type', 'content-encoding', 'content-language', 'content-location'];
/** The body that is sent decides these. */
const FRAMING_HEADERS = ['content-length', 'transfer-encoding'];

export async function fetchFollowing(
  first: HttpRequest,
  env: Environment,
  signal: AbortSignal,
): Promise<Fetched> {
  let request = first;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const response = await send(request, env, signal);
    const location = response.headers.location?.[0];
    if (!REDIRECTS.includes(response.status) || !location) return response;
    request = redirected(request, response.status, location, first.url);
  }
  throw new Error(`stopped after ${MOST_REDIRECTS} redirects`);
}

/** The text is not shown, since a URL may hold secrets. */
export function parseUrl(subject: string, text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new Error(`${subject} is not an http:// or https:// URL`);
}

function send(request: HttpRequest, env: Environment, signal: AbortSignal): Promise<Fetched> {
  const { method, url, body } = request;
  const headers = new Map<string, [string, string | string[]]>([
    ['user-agent', ['User-Agent', USER_AGENT]],
  ]);
  const given = Map.groupBy(without(request.headers, FRAMING_HEADERS), ([name]) =>
    name.toLowerCase(),
  );
  for (const [key, pairs] of given) {
    // Node writes a byte for each character.
    const values = pairs.map(([, value]) => Buffer.from(value).toString('latin1'));
    headers.set(key, [pairs[0]?.[0] ?? key, key === 'host' ? values.slice(-1).join('') : values]);
  }
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const options = {
    method,
    signal,
    headers: Object.fromEntries(headers.values()),
    agent: agentFor(url, env, { isInsecure: request.skipsCertificateCheck }),
    // Node would take it from a Host header.
    servername: isIP(host) ? '' : host,
  };
  return fetchOnce(url, options, body);
}

/** By the rules of Go's client. */
function redirected(
  request: HttpRequest,
  status: number,
  location: string,
  origin: URL,
): HttpRequest {
  const url = parseUrl("the redirect's location", location, request.url);
  const keepsBody = status >= 307;
  const isTrusted = `.${url.hostname}`.endsWith(`.${origin.hostname}`);
  const dropped = [
    ...(keepsBody ? [] : BODY_HEADERS),
    ...(isTrusted ? [] : CREDENTIAL_HEADERS),
    ...(URL.canParse(location) || url.host !== request.url.host ? ['host'] : []),
  ];
  return {
    ...request,
    url,
    method: keepsBody || request.method === 'HEAD' ? request.method : 'GET',
    headers: without(request.headers, dropped),
    body: keepsBody ? request.body : Buffer.alloc(0),
  };
}

function without(headers: [string, string][], names: string[]): [string, string][] {
  return headers.filter(([name]) => !names.includes(name.toLowerCase()));
}
