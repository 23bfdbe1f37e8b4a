import { createHash, createHmac } from 'node:crypto';
import { isIP } from 'node:net';
import { createIfMissing, crcSupport } from '../bucket/bucket.ts';
import type { Call, Session } from '../bucket/calls.ts';
import { ask, once } from '../bucket/calls.ts';
import { bucketDriver } from '../bucket/driver.ts';
import type { AlibabaKeys } from '../credentials/alibaba.ts';
import { alibabaCredentials } from '../credentials/alibaba.ts';
import type { Driver } from '../driver.ts';
import { escapePath } from '../keys.ts';
import type { OssLocation } from '../location-types.ts';
import { acceptXml } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import type { Headers } from '../wire.ts';
import {
  checkBucketName,
  createClient,
  md5Header,
  MIB,
  parseUrl,
  prefixedHeaders,
  queryString,
  textContent,
} from '../wire.ts';
import { element, textElement, xmlText } from '../xml.ts';

/** The parameters, of those that we send, that a signature covers. */
const SIGNED = [
  'continuation-token',
  'lifecycle',
  'partNumber',
  'uploadId',
  'uploads',
  'versionId',
  'versions',
  'worm',
];

/** Alibaba Cloud's Object Storage Service. */
export function openOss(location: OssLocation, context: StoreContext): Driver {
  const bucket = checkBucketName(location);
  const session = { call: openSession(location, bucket, context) };
  const create = once(() => createIfMissing(session, () => ({ content: textContent('') })));
  const rule = lifecycleRule(location);
  const applyRule = once(() =>
    ask(session, { method: 'PUT', key: '', query: { lifecycle: '' }, content: textContent(rule) }),
  );
  return bucketDriver({
    ...session,
    name: bucket,
    vendor: 'x-oss',
    describe: (key) => `oss://${bucket}/${key}`,
    prepare: async () => {
      if (location.createBucketIfNotPresent) await create();
      if (rule !== '') await applyRule();
      return {};
    },
    accessHeaders: () => ({}),
    limits: { partSize: 5 * MIB, maxParts: 10_000, parallelism: Infinity },
    partsOptionalUpTo: 5120 * MIB,
    // A retention policy holds from the moment that it is made.
    canReplace: async () =>
      xmlText(await ask(session, { method: 'GET', key: '', query: { worm: '' } }), 'WormId') === '',
    crc: crcSupport(false),
  });
}

function openSession(
  location: OssLocation,
  bucket: string,
  context: StoreContext,
): Session['call'] {
  const client = createClient(context);
  // As in Alibaba's clients, an endpoint without a scheme means plain HTTP.
  const url = parseUrl(`${location.at}.endpoint`, location.endpoint, 'http');
  const isByPath = isIP(url.hostname.replace(/^\[|\]$/g, '')) !== 0;
  if (!isByPath) url.hostname = `${bucket}.${url.hostname}`;
  const keys = alibabaCredentials(location, context);
  return (call) =>
    keys.use(async (current) => {
      const { method, key, query = {}, content, isCleanUp } = call;
      const path = `${isByPath ? `/${bucket}` : ''}/${escapePath(key)}${queryString(query)}`;
      const headers = sign(
        {
          ...call,
          headers: {
            ...call.headers,
            ...(await md5Header(call.guard === 'none' ? undefined : content)),
          },
        },
        bucket,
        current,
      );
      return acceptXml(
        await client.send({ method, url, path, headers, payload: content, isCleanUp }),
      );
    });
}

/** The call's headers with OSS's signature, version 1. */
function sign(
  { method, key, query = {}, ...call }: Call,
  bucket: string,
  keys: AlibabaKeys,
): Headers {
  const headers: Headers = {
    ...call.headers,
    date: new Date().toUTCString(),
    ...(keys.securityToken && { 'x-oss-security-token': keys.securityToken }),
  };
  if (keys.accessKeyId === '') return headers;
  const parameters = SIGNED.filter((name) => name in query).map((name) =>
    query[name] ? `${name}=${query[name]}` : name,
  );
  const lines = [
    method,
    ...['content-md5', 'content-type', 'date'].map((name) => headers[name] ?? ''),
    ...prefixedHeaders(headers, 'x-oss-'),
    `/${bucket}/${key}${parameters.length > 0 ? '?' : ''}${parameters.join('&')}`,
  ];
  const hmac = createHmac('sha1', keys.accessKeySecret).update(lines.join('\n'));
  return { ...headers, authorization: `OSS ${keys.accessKeyId}:${hmac.digest('base64')}` };
}

/** Empty if there is no rule. */
function lifecycleRule({ lifecycleRule: given, key: prefix, at }: OssLocation): string {
  if (!given) return '';
  const { markInfrequentAccessAfterDays: infrequent, markDeletionAfterDays: deletion } = given;
  if (infrequent > deletion) {
    throw new Error(
      `${at}.lifecycleRule: markInfrequentAccessAfterDays is above markDeletionAfterDays`,
    );
  }
  if (deletion === 0) return '';
  // Such a rule would delete everything in the bucket.
  if (prefix === '') throw new Error(`${at}.lifecycleRule needs a key`);
  const days = (count: number): string => textElement('Days', count);
  const rule = element(
    'Rule',
    textElement('ID', createHash('sha256').update(prefix).digest('hex')),
    textElement('Prefix', prefix),
    textElement('Status', 'Enabled'),
    element('Expiration', days(deletion)),
    infrequent ? element('Transition', days(infrequent), textElement('StorageClass', 'IA')) : '',
    element('AbortMultipartUpload', days(deletion)),
  );
  return element('LifecycleConfiguration', rule);
}
