import { matchesHost } from './host-rules.ts';
import type { Proxies } from './settings.ts';
import { basicAuthorization, userOf } from './url.ts';

const LOOPBACK = ['127.0.0.0/8', '::1'];

/** The address of the proxy for `url`, chosen as Go chooses it. Empty if there is none. */
export function proxyFor(url: URL, proxies: Proxies): string {
  const proxy = url.protocol === 'https:' ? proxies.https : proxies.http;
  if (proxy === '') return '';
  const isExempt =
    url.hostname === 'localhost' || matchesHost(url, [...LOOPBACK, ...proxies.exempt]);
  return isExempt ? '' : proxy;
}

/** The message leaves out the address, which may hold a password. */
export function parseProxy(address: string): URL {
  const url = URL.parse(address.includes('://') ? address : `http://${address}`);
  if (url && /^(https?|socks5h?):$/.test(url.protocol)) return url;
  throw new Error(
    'a proxy, as in HTTP_PROXY or HTTPS_PROXY, must be an http://, https:// or socks5:// address',
  );
}

export function isSocks(proxy: URL): boolean {
  return proxy.protocol.startsWith('socks');
}

/** For an HTTP proxy whose address has a user. */
export function proxyHeaders(proxy: URL): Record<string, string> {
  if (proxy.username === '' && proxy.password === '') return {};
  return { 'Proxy-Authorization': basicAuthorization(...userOf(proxy)) };
}
