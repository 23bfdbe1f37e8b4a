import { BlockList, isIP } from 'node:net';
import type { Proxies } from './settings.ts';
import { basicAuthorization, hostOf, portOf, userOf } from './url.ts';

const LOOPBACK = ['127.0.0.0/8', '::1'];

/** The address of the proxy for `url`, chosen as Go chooses it. Empty if there is none. */
export function proxyFor(url: URL, proxies: Proxies): string {
  const proxy = url.protocol === 'https:' ? proxies.https : proxies.http;
  const host = hostOf(url);
  if (proxy === '' || host === 'localhost') return '';
  const rules = [...LOOPBACK, ...proxies.exempt];
  return rules.some((rule) => exempts(rule.trim(), host, String(portOf(url)))) ? '' : proxy;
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

function exempts(rule: string, host: string, port: string): boolean {
  if (rule === '*') return true;
  const [network = '', bits] = rule.split('/');
  if (bits !== undefined) return isInSubnet(host, network, Number(bits));
  const [, name = rule, rulePort] = isIP(rule) ? [] : (/^\[?(.*?)\]?:(\d+)$/.exec(rule) ?? []);
  if (name === '' || (rulePort !== undefined && rulePort !== port)) return false;
  const domain = name.replace(/^\*/, '');
  if (domain.startsWith('.')) return host.endsWith(domain);
  return host === domain || (!isIP(host) && host.endsWith(`.${domain}`));
}

function isInSubnet(host: string, network: string, bits: number): boolean {
  const version = isIP(host);
  const isValid = Number.isInteger(bits) && bits >= 0 && bits <= (version === 4 ? 32 : 128);
  if (version === 0 || version !== isIP(network) || !isValid) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, family);
  return subnet.check(host, family);
}
