import { BlockList, isIP } from 'node:net';
import { hostOf, portOf } from './url.ts';

/** Whether a rule in the syntax of Go's NO_PROXY names the host of `url`. */
export function matchesHost(url: URL, rules: string[]): boolean {
  return rules.some((rule) => matches(rule.trim(), hostOf(url), String(portOf(url))));
}

function matches(rule: string, host: string, port: string): boolean {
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
