import { createHmac } from 'node:crypto';
import { isIP } from 'node:net';
import type { Call, Session } from '../bucket/calls.ts';
import { Renewable } from '../credentials/renewable.ts';
import { escapePath } from '../keys.ts';
import type { AzureLocation } from '../location-types.ts';
import { readSecret } from '../secrets.ts';
import { acceptXml } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import type { Headers } from '../wire.ts';
import { createClient, md5Header, prefixedHeaders, queryString } from '../wire.ts';

const API_VERSION = '2021-12-02';

export interface AzureSession extends Session {
  /** False for a SAS that may only create. */
  mayOverwrite: () => boolean;
}

/** Sends calls to the container at `url`, with a token, a SAS or a shared key. */
export function openAzureSession(
  location: AzureLocation,
  url: URL,
  context: StoreContext,
): AzureSession {
  const client = createClient(context);
  const usesSdk = location.useSDKCreds;
  const mounted = (): string => readSecret(context.paths, location.accountKeySecret).trim();
  if (!usesSdk && mounted() === '') {
    throw new Error(`${location.at}: accountKeySecret is required unless useSDKCreds is true`);
  }
  if (usesSdk && url.protocol !== 'https:') {
    throw new Error(`${location.at}: useSDKCreds needs an https endpoint`);
  }
  const secrets = new Renewable(async () =>
    usesSdk
      ? (await import('../credentials/azure.ts')).fetchAzureToken(context)
      : { value: mounted() },
  );
  const send: Session['call'] = (call) =>
    secrets.use(async (secret) => {
      const { method, key, query = {}, content } = call;
      const resource = key === '' ? url.pathname : `${url.pathname}/${escapePath(key)}`;
      const headers: Headers = {
        ...call.headers,
        'x-ms-date': new Date().toUTCString(),
        'x-ms-version': API_VERSION,
        ...(await md5Header(call.guard === 'none' ? undefined : content)),
      };
      let path = resource + queryString(query);
      if (usesSdk) headers.authorization = `Bearer ${secret}`;
      else if (isSas(secret)) path += (path === resource ? '?' : '&') + secret.replace(/^\?/, '');
      else headers.authorization = sharedKey({ ...call, headers }, resource, url, secret);
      return acceptXml(await client.send({ method, url, path, headers, payload: content }));
    });
  const mayOverwrite = (): boolean =>
    usesSdk || (new URLSearchParams(mounted()).get('sp')?.includes('w') ?? true);
  return { call: send, mayOverwrite };
}

function isSas(secret: string): boolean {
  return /[?&][^=]+=[^&]/.test(secret);
}

function sharedKey(call: Call & { headers: Headers }, path: string, url: URL, key: string): string {
  // An emulator has the account in its path.
  const isLocal = url.hostname === 'localhost' || isIP(url.hostname) !== 0;
  const account = isLocal ? url.pathname.split('/')[1] : url.hostname.split('.')[0];
  const { method, headers, content, query = {} } = call;
  const unused = (count: number): string[] => Array<string>(count).fill('');
  const lines = [
    method,
    ...unused(2),
    content?.size || '',
    headers['content-md5'] ?? '',
    headers['content-type'] ?? '',
    ...unused(5),
    headers.range ?? '',
    ...prefixedHeaders(headers, 'x-ms-'),
    `/${account}${path}`,
    ...Object.keys(query)
      .sort()
      .map((name) => `${name}:${query[name]}`),
  ];
  const hmac = createHmac('sha256', Buffer.from(key, 'base64')).update(lines.join('\n'));
  return `SharedKey ${account}:${hmac.digest('base64')}`;
}
