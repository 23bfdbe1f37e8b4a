import { validateHeaderName, validateHeaderValue } from 'node:http';
import { quote } from '../../base/errors.ts';
import type { Json } from '../../base/json.ts';
import { field, itemsOf, textOf } from '../../base/json.ts';
import type { Client, Reply } from '../../net/client.ts';
import { sendFollowing } from '../../net/redirects.ts';
import type { Content, Download, Driver } from '../driver.ts';
import { urlWithKey } from '../location.ts';
import { Renewable } from '../renewable.ts';
import { namesSecret, readSecret } from '../secrets.ts';
import { isSuccess, refusal, unlessMissing } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import type { Headers } from '../wire.ts';
import {
  basicAuthorization,
  createClient,
  downloadOf,
  isToDecode,
  lengthOf,
  MIB,
  parseUrl,
  rangeHeader,
} from '../wire.ts';
import { fetchOAuth2 } from './oauth2.ts';

/** Plain GET and PUT, which WebHDFS speaks too. */
export function openHttp(json: Json, context: StoreContext): Driver {
  const auth = field(json, 'auth');
  const pair = field(auth, 'clientCert');
  const cert = readSecret(context.paths, field(pair, 'clientCertSecret'));
  const key = readSecret(context.paths, field(pair, 'clientKeySecret'));
  const client = createClient(context, cert && key ? { cert, key } : {});
  const oauth2 = field(auth, 'oauth2');
  const authorization =
    !(cert && key) && namesSecret(field(oauth2, 'tokenURLSecret'))
      ? new Renewable(() => fetchOAuth2(oauth2, client, context.paths))
      : basicAuth(field(auth, 'basicAuth'), false, context);
  return httpDriver(json, client, authorization);
}

export function openArtifactory(json: Json, context: StoreContext): Driver {
  return httpDriver(json, createClient(context), basicAuth(json, true, context));
}

function basicAuth(json: Json, isAlways: boolean, { paths }: StoreContext): Renewable<string> {
  const read = (): string => {
    const user = readSecret(paths, field(json, 'usernameSecret'));
    const password = readSecret(paths, field(json, 'passwordSecret'));
    return isAlways || (user && password) ? basicAuthorization(user, password) : '';
  };
  read();
  return new Renewable(() => ({ value: read() }));
}

function httpDriver(json: Json, client: Client, authorization: Renewable<string>): Driver {
  const urlOf = (key: string): URL => parseUrl(field(json, 'url').at, urlWithKey(json, key));
  const ownHeaders = readHeaders(field(json, 'headers'));
  const send = (key: string, extra: Headers, payload?: Content): Promise<Reply> =>
    authorization.use(async (value) => {
      const headers = { ...ownHeaders, ...extra, ...(value && { authorization: value }) };
      const method = payload ? 'PUT' : 'GET';
      const reply = await sendFollowing(
        client,
        { method, url: urlOf(key), headers, payload },
        { isUpload: payload !== undefined },
      );
      if (isSuccess(reply)) return reply;
      reply.discard();
      throw refusal(reply, '', '');
    });
  // A signed URL may allow no HEAD and only one GET, so `stat` starts the download and keeps it.
  const begun = new Map<string, Reply>();
  return {
    describe: (key) =>
      urlWithKey(json, key)
        .replace(/[?#].*/s, '')
        .replace(/\/\/[^/]*@/, '//'),
    hasRanges: false,
    stat: async (key) => {
      const reply = await unlessMissing(send(key, {}));
      if (!reply) return undefined;
      begun.get(key)?.discard();
      begun.set(key, reply);
      const isEncoded =
        !('accept-encoding' in ownHeaders) && isToDecode(key, reply.header('content-encoding'));
      return isEncoded ? { key, size: undefined, isEncoded } : { key, size: lengthOf(reply) };
    },
    get: async (key, start, end) => {
      const reply = begun.get(key);
      begun.delete(key);
      // The user's own range is all there is of the object.
      if (!('range' in ownHeaders))
        return versioned(reply ?? (await send(key, rangeHeader(start, end))));
      const whole = reply ?? (await send(key, {}));
      return { body: whole, start: 0, size: lengthOf(whole), version: undefined };
    },
    put: async (key, content) => {
      // A server that redirects or refuses can then say so before it has all the bytes.
      const headers: Headers = content.size > MIB ? { expect: '100-continue' } : {};
      (await send(key, headers, content)).discard();
    },
  };
}

/** A weak tag or a date may stay the same when the bytes don't. */
function versioned(reply: Reply): Download {
  const tag = reply.header('etag');
  return { ...downloadOf(reply), version: tag.startsWith('"') ? tag : undefined };
}

function readHeaders(json: Json): Record<string, string[]> {
  const headers = new Map<string, string[]>();
  for (const header of itemsOf(json)) {
    const name = textOf(field(header, 'name')).toLowerCase();
    // Node writes each character as one byte.
    const value = Buffer.from(textOf(field(header, 'value')).trim()).toString('latin1');
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      throw new Error(`${header.at}: ${quote(name)} has a character that a header can't hold`);
    }
    // These are the connection's business.
    if (['host', 'content-length', 'transfer-encoding'].includes(name)) continue;
    headers.set(name, [...(headers.get(name) ?? []), value]);
  }
  return Object.fromEntries(headers);
}
