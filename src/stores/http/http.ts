import type { Client, Reply } from '../../net/client.ts';
import { userHeaders } from '../../net/headers.ts';
import { isSuccess } from '../../net/message.ts';
import { sendFollowing } from '../../net/redirects.ts';
import { basicAuthorization, requestTarget } from '../../net/url.ts';
import { oauth2Credentials } from '../credentials/oauth2.ts';
import { Renewable } from '../credentials/renewable.ts';
import type { Content, Download, Driver } from '../driver.ts';
import { headerChecksums } from '../header-checksums.ts';
import { urlWithKey } from '../keys.ts';
import type { ArtifactoryLocation, BasicAuth, HttpLocation } from '../location-types.ts';
import { lackIn, readSecret } from '../secrets.ts';
import { refusal, unlessMissing } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import type { Headers } from '../wire.ts';
import {
  createClient,
  downloadOf,
  isGzipEncoding,
  modifiedOf,
  lengthOf,
  MIB,
  parseUrl,
  rangeHeader,
} from '../wire.ts';

/** As in Go. A server may work for long before it answers, and its URL may be good for one request. */
const NO_TIME_LIMIT = { stallMs: Infinity };

/** Plain GET and PUT, which WebHDFS speaks too. */
export function openHttp(location: HttpLocation, context: StoreContext): Driver {
  const { clientCert, oauth2, basicAuth } = location.auth;
  const cert = readSecret(context.paths, clientCert.clientCertSecret);
  const key = readSecret(context.paths, clientCert.clientKeySecret);
  const hasCert = cert !== '' && key !== '';
  // With a client's certificate upstream knows no proxy.
  const route = { ...NO_TIME_LIMIT, prefersDirect: hasCert };
  const client = createClient(context, hasCert ? { cert, key } : {}, route);
  const hasOAuth2 = oauth2.tokenURLSecret && oauth2.clientIDSecret && oauth2.clientSecretSecret;
  const { clientIDSecret, clientSecretSecret, tokenURLSecret } = oauth2;
  const kinds = {
    clientCert,
    oauth2: { clientIDSecret, clientSecretSecret, tokenURLSecret },
    basicAuth: { ...basicAuth },
  };
  const lack = Object.entries(kinds)
    .map(([name, secrets]) => lackIn(context.paths, `${location.at}.auth.${name}`, secrets))
    .find(Boolean);
  const authorization =
    hasOAuth2 && !hasCert
      ? oauth2Credentials(oauth2, context)
      : passwordOf(basicAuth, false, context, lack);
  return httpDriver(location, client, authorization);
}

export function openArtifactory(location: ArtifactoryLocation, context: StoreContext): Driver {
  const client = createClient(context, {}, NO_TIME_LIMIT);
  const { at, usernameSecret, passwordSecret } = location;
  const lack = lackIn(context.paths, at, { usernameSecret, passwordSecret });
  return httpDriver(location, client, passwordOf(location, true, context, lack));
}

function passwordOf(
  auth: BasicAuth,
  isAlways: boolean,
  { paths }: StoreContext,
  lack: string | undefined,
): Renewable<string> {
  const read = (): string => {
    const user = readSecret(paths, auth.usernameSecret);
    const password = readSecret(paths, auth.passwordSecret);
    return isAlways || (user && password) ? basicAuthorization(user, password) : '';
  };
  read();
  return new Renewable(() => ({ value: read() }), lack);
}

function httpDriver(
  location: HttpLocation | ArtifactoryLocation,
  client: Client,
  authorization: Renewable<string>,
): Driver {
  const given = location.type === 'http' ? location.headers : [];
  // Upstream ignores an artifact's Host header.
  const { Host: _host, ...ownHeaders } = userHeaders(given.map(({ name, value }) => [name, value]));
  const send = (key: string, extra: Headers, payload?: Content): Promise<Reply> =>
    authorization.use(async (value) => {
      const address = urlWithKey(location.url, key);
      const request = {
        method: payload ? 'PUT' : 'GET',
        url: parseUrl(`${location.at}.url`, address),
        path: requestTarget(address),
        headers: { ...extra, ...ownHeaders, ...(value && { Authorization: value }) },
        payload,
        isResumable: true,
      };
      const reply = await sendFollowing(client, request, { isUpload: payload !== undefined });
      if (isSuccess(reply)) return reply;
      reply.discard();
      // Artifactory's answer to bytes that don't match their checksum.
      throw refusal(
        reply,
        reply.status === 409 && 'x-checksum-sha1' in extra ? 'BadDigest' : '',
        '',
      );
    });
  // A signed URL may allow no HEAD and only one GET, so `stat` starts the download and keeps it.
  const begun = new Map<string, Reply>();
  return {
    describe: (key) =>
      urlWithKey(location.url, key)
        .replace(/[?#].*/s, '')
        .replace(/\/\/[^/]*@/, '//'),
    hasRanges: false,
    stat: async (key) => {
      const reply = await unlessMissing(send(key, {}));
      if (!reply) return undefined;
      begun.get(key)?.discard();
      begun.set(key, reply);
      const isEncoded =
        !('Accept-Encoding' in ownHeaders) && isGzipEncoding(reply.header('content-encoding'));
      const object = { key, size: lengthOf(reply), modifiedMs: modifiedOf(reply) };
      return isEncoded ? { ...object, size: undefined, isEncoded } : object;
    },
    get: async (key, start, end) => {
      const reply = begun.get(key);
      begun.delete(key);
      // The user's own range is all there is of the object.
      if (!('Range' in ownHeaders))
        return versioned(reply ?? (await send(key, rangeHeader(start, end))));
      const whole = reply ?? (await send(key, {}));
      return { body: whole, start: 0, size: lengthOf(whole), version: undefined };
    },
    put: async (key, content) => {
      // A server that redirects or refuses can then say so before it has all the bytes.
      const headers: Headers = content.size > MIB ? { expect: '100-continue' } : {};
      // A signed URL may cover a checksum's header, so only Artifactory gets one.
      if (location.type === 'artifactory')
        headers['x-checksum-sha1'] = (await content.digest('sha1')).toString('hex');
      (await send(key, headers, content)).discard();
    },
    // Artifactory asks for the permission to delete, and WebHDFS for its own word.
    canReplace: async () =>
      location.type === 'http' &&
      (!/[?&]op=CREATE/i.test(location.url) || /[?&]overwrite=true/i.test(location.url)),
  };
}

/** A weak tag or a date may stay the same when the bytes don't. */
function versioned(reply: Reply): Download {
  const tag = reply.header('etag');
  // A proxy that compresses leaves the checksum of the plain bytes.
  const checksums = reply.header('content-encoding')
    ? []
    : headerChecksums(reply, reply.header('x-amz-request-id') !== '');
  const whole = checksums.filter(({ partCount }) => !partCount);
  return { ...downloadOf(reply, tag.startsWith('"') ? tag : undefined), checksums: whole };
}
