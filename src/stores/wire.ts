import { createHash } from 'node:crypto';
import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { parseJson, textOf } from '../base/json.ts';
import type { ClientSettings, Reply } from '../net/client.ts';
import { Client } from '../net/client.ts';
import { readNetworkSettings } from '../net/settings.ts';
import type { TlsSettings } from '../net/trust.ts';
import type { Content, Download } from './driver.ts';
import { escapeText } from './location.ts';
import { garbled } from './store-error.ts';
import type { StoreContext } from './store.ts';

// What the protocols over HTTP have in common.

export type Headers = Record<string, string>;

export const MIB = 2 ** 20;

export function createClient(
  context: StoreContext,
  tls: TlsSettings = {},
  more: Pick<ClientSettings, 'stallMs' | 'proxy' | 'prefersDirect'> = {},
): Client {
  const { log, signal } = context;
  const network = context.settings?.network ?? readNetworkSettings(context.env);
  return new Client({ network, log, signal, tls, ...more });
}

/** `scheme` stands in for a missing one. The message leaves out the text, which may hold a secret. */
export function parseUrl(subject: string, text: string, scheme = 'https'): URL {
  const url = URL.parse(text.includes('://') ? text : `${scheme}://${text}`);
  if (url && ['http:', 'https:'].includes(url.protocol)) return url;
  throw new Error(`${subject} is not a valid HTTP or HTTPS address`);
}

/** A bucket's name becomes part of a host name or a path. */
export function readBucketName(json: Json): string {
  const name = textOf(json);
  if (/^[\w$][\w.:-]*$/.test(name)) return name;
  throw new Error(`${json.at}: ${quote(name)} is not a valid name`);
}

/** With its `?`. A parameter without a value has no `=`. */
export function queryString(query: Record<string, string>): string {
  const pairs = Object.entries(query).map(([name, value]) =>
    value === '' ? name : `${name}=${escapeText(value)}`,
  );
  return pairs.length === 0 ? '' : `?${pairs.join('&')}`;
}

export function textContent(text: string): Content {
  const bytes = Buffer.from(text);
  const md5 = createHash('md5').update(bytes).digest('base64');
  const digest = async (name: string): Promise<Buffer> => createHash(name).update(bytes).digest();
  return { size: bytes.length, md5, digest, chunks: () => [bytes] };
}

export function rangeHeader(start: number, end: number | undefined): Headers {
  if (start === 0 && end === undefined) return {};
  return { range: `bytes=${start}-${end === undefined ? '' : end - 1}` };
}

export function lengthOf(reply: Reply): number | undefined {
  const length = reply.header('content-length');
  return /^\d+$/.test(length) ? Number(length) : undefined;
}

export function downloadOf(reply: Reply, version = reply.header('etag') || undefined): Download {
  if (reply.status !== 206) return { body: reply, start: 0, size: lengthOf(reply), version };
  const [, start, size] = /^bytes (\d+)-\d+\/(\d+|\*)$/.exec(reply.header('content-range')) ?? [];
  if (start === undefined) {
    reply.discard();
    throw garbled('a partial answer has no valid Content-Range');
  }
  return { body: reply, start: +start, size: size === '*' ? undefined : Number(size), version };
}

/** Readers expect an encoded object to be decoded, but never an archive that is named as one. */
export function isToDecode(key: string, encoding: string): boolean {
  return encoding.toLowerCase() === 'gzip' && !/\.t?gz$/i.test(key);
}

/** A store's own JSON. */
export async function readJson(reply: Reply): Promise<Json> {
  const text = await reply.text();
  try {
    return parseJson('the answer', text);
  } catch {
    throw garbled('the answer is not JSON');
  }
}

/** A vendor's own headers, as the lines of a text to sign. */
export function prefixedHeaders(headers: Headers, prefix: string): string[] {
  const names = Object.keys(headers).filter((name) => name.startsWith(prefix));
  return names.sort().map((name) => `${name}:${headers[name]}`);
}
