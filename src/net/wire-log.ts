import type { Fields } from '../base/log.ts';

/** Anything that is not listed might be a secret. */
const PLAIN_HEADER =
  /^(accept(-encoding|-ranges)?|connection|content-(encoding|length|md5|range|type)|date|etag|expect|host|if-(none-)?match|last-modified|range|retry-after|server|transfer-encoding|user-agent|x-goog-(hash|generation)|x-ms-(date|error-code|version)|x-amz-(bucket-region|date|id-2)|.*-request-id|.*-checksum-.*|audit-id)$/i;
const PLAIN_PARAMETER =
  /^(alt|api-version|comp|delimiter|(field|label)Selector|limit|list-type|location|max-?(keys|results)|name|op|partNumber|prefix|restype|timeoutSeconds|uploads|uploadType|watch)$/i;
const MASK = '***';

/** A request or an answer as the log shows it. Bodies are never shown. */
export function wireFields(method: string, target: string, headers: object): Fields {
  const lines = Object.entries(headers).map(([name, value]) => {
    if (name === 'location') return `${name}: ${maskUrl(String(value))}`;
    return `${name}: ${PLAIN_HEADER.test(name) ? value : MASK}`;
  });
  return { method, url: maskUrl(target), headers: lines.join('; ') };
}

function maskUrl(text: string): string {
  const [, address = '', query] = /^([^?#]*)(?:\?([^#]*))?/.exec(text) ?? [];
  const parameters = query?.split('&').map((parameter) => {
    const [name = ''] = parameter.split('=');
    if (PLAIN_PARAMETER.test(name)) return parameter;
    return name === parameter ? MASK : `${name}=${MASK}`;
  });
  return address.replace(/\/\/[^/]*@/, `//${MASK}@`) + (query ? `?${parameters?.join('&')}` : '');
}
