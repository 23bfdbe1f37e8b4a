import { BlockList, isIP } from 'node:net';
import type { Environment } from '../base/environment.ts';

/** The proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY choose for `url`, read as Go reads them. */
export function proxyFor(url: URL, env: Environment): string | undefined {
  const either = (name: string): string => env(name) || env(name.toLowerCase());
  const proxy = either(url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  if (proxy === '') return undefined;
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const port = url.port || (url.protocol === 'https:' ? '443' : '80');
  const rules = ['127.0.0.0/8', '::1', ...either('NO_PROXY').toLowerCase().split(',')];
  if (host === 'localhost' || rules.some((rule) => exempts(rule.trim(), host, port)))
    return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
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
