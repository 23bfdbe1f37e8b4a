import { unescape } from 'node:querystring';

/** The message leaves out the text, which may hold a secret. */
export function parseHttpUrl(subject: string, text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new Error(`${subject} is not an http:// or https:// URL`);
}

/** The path and query as they were typed, as Go sends them. A URL resolves `..` and escapes a `'`. */
export function requestTarget(text: string): string {
  const [, path = '', query = ''] =
    /^(?:[^:/?#]+:\/\/)?[^/?#]*([^?#]*)([^#]*)/.exec(text.trim()) ?? [];
  const escape = (mark: string): string => encodeURIComponent(mark.toWellFormed());
  return (path.replace(/[^!-~]|["<>\\^`{|}]/gu, escape) || '/') + query.replace(/[^!-~]/gu, escape);
}

/** Without the brackets of an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

export function portOf({ port, protocol }: URL): number {
  return Number(port || ({ 'http:': 80, 'https:': 443 }[protocol] ?? 1080));
}

export function userOf(url: URL): [user: string, password: string] {
  return [unescape(url.username), unescape(url.password)];
}

export function basicAuthorization(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
}
