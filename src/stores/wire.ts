import { quote } from '../base/errors.ts';
import type { Json } from '../base/json.ts';
import { parseJson } from '../base/json.ts';
import type { ClientSettings, Reply } from '../net/client.ts';
import { Client } from '../net/client.ts';
import { readNetworkSettings } from '../net/settings.ts';
import type { TlsSettings } from '../net/trust.ts';
import { contentOf } from './content.ts';
import type { Content, Download } from './driver.ts';
import { escapeText } from './keys.ts';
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
export function checkBucketName({ bucket, at }: { bucket: string; at: string }): string {
  if (/^[\w$][\w.:-]*$/.test(bucket)) return bucket;
  throw new Error(`${at}: ${quote(bucket)} is not a valid name for a bucket or container`);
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
  return contentOf(bytes.length, () => [bytes]);
}

/** A store that gets this header refuses a body that was damaged on the way. */
export async function md5Header(content: Content | undefined): Promise<Headers> {
  return content ? { 'content-md5': (await content.digest('md5')).toString('base64') } : {};
}

/** Tags as S3, OSS and Azure take them in a header. */
export function tagsText(tags: Record<string, string> = {}): string {
  const pairs = Object.entries(tags).map((pair) => pair.map(escapeText).join('='));
  return pairs.join('&');
}

/** Without those that have no value. */
export function givenHeaders(headers: Record<string, string | undefined>): Headers {
  return Object.fromEntries(
    Object.entries(headers).flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
}

export function rangeHeader(start: number, end: number | undefined): Headers {
  if (start === 0 && end === undefined) return {};
  return { range: `bytes=${start}-${end === undefined ? '' : end - 1}` };
}

export function lengthOf(reply: Reply): number | undefined {
  return sizeOf(reply.header('content-length'));
}

export function sizeOf(text: string): number | undefined {
  return /^\d+$/.test(text) ? Number(text) : undefined;
}

export function modifiedOf(reply: Reply): number | undefined {
  return timeOf(reply.header('last-modified'));
}

/** Takes the dates of HTTP and of RFC 3339. */
export function timeOf(text: string): number | undefined {
  return Date.parse(text) || undefined;
}

/** A proxy that compresses makes a tag weak. */
export function versionOf(reply: Reply): string | undefined {
  return reply.header('etag').replace(/^W\/|"/g, '') || undefined;
}

export function downloadOf(reply: Reply, version: string | undefined): Download {
  if (reply.status !== 206) return { body: reply, start: 0, size: lengthOf(reply), version };
  const [, start, size] = /^bytes (\d+)-\d+\/(\d+|\*)$/.exec(reply.header('content-range')) ?? [];
  if (start === undefined) {
    reply.discard();
    throw garbled('a partial answer has no valid Content-Range');
  }
  return { body: reply, start: +start, size: size === '*' ? undefined : Number(size), version };
}

export function isGzipEncoding(encoding: string): boolean {
  return encoding.toLowerCase() === 'gzip';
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
