import { createHash, createHmac } from 'node:crypto';
import { isIP } from 'node:net';
import type { Json } from '../../base/json.ts';
import { field, flagOf, numberOf, textOf } from '../../base/json.ts';
import type { Bucket, Call } from '../bucket.ts';
import { ask, bucketDriver, createIfMissing, once } from '../bucket.ts';
import type { AlibabaKeys } from '../credentials/alibaba.ts';
import { alibabaCredentials } from '../credentials/alibaba.ts';
import type { Driver } from '../driver.ts';
import type { OssLocation } from '../location.ts';
import { escapePath } from '../location.ts';
import { acceptXml } from '../store-error.ts';
import type { StoreContext } from '../store.ts';
import type { Headers } from '../wire.ts';
import {
  createClient,
  MIB,
  parseUrl,
  prefixedHeaders,
  queryString,
  readBucketName,
  textContent,
} from '../wire.ts';
import { element, textElement } from '../xml.ts';

/** The parameters, of those that we send, that a signature covers. */
const SIGNED = ['continuation-token', 'lifecycle', 'partNumber', 'uploadId', 'uploads'];

/** Alibaba Cloud's Object Storage Service. */
export function openOss(location: OssLocation, artifactKey: string, context: StoreContext): Driver {
  const { json } = location;
  const bucket = readBucketName(field(json, 'bucket'));
  const session = { call: openSession(location, bucket, context) };
  const create = once(() => createIfMissing(session, () => ({ content: textContent('') })));
  const rule = lifecycleRule(field(json, 'lifecycleRule'), artifactKey);
  const applyRule = once(() =>
    ask(session, { method: 'PUT', key: '', query: { lifecycle: '' }, content: textContent(rule) }),
  );
  return bucketDriver({
    ...session,
    describe: (key) => `oss://${bucket}/${key}`,
    prepare: async () => {
      if (flagOf(field(json, 'createBucketIfNotPresent'))) await create();
      if (rule !== '') await applyRule();
      return {};
    },
    accessHeaders: () => ({}),
    partSize: 5 * MIB,
    parallelism: 8,
  });
}

function openSession(location: OssLocation, bucket: string, context: StoreContext): Bucket['call'] {
  const client = createClient(context);
  const endpoint = field(location.json, 'endpoint');
  // As in Alibaba's clients, an endpoint without a scheme means plain HTTP.
  const url = parseUrl(endpoint.at, textOf(endpoint), 'http');
  const isByPath = isIP(url.hostname.replace(/^\[|\]$/g, '')) !== 0;
  if (!isByPath) url.hostname = `${bucket}.${url.hostname}`;
  const keys = alibabaCredentials(location, context);
  return (call) =>
    keys.use(async (current) => {
      const { method, key, query = {}, content, isCleanUp } = call;
      const path = `${isByPath ? `/${bucket}` : ''}/${escapePath(key)}${queryString(query)}`;
      const headers = sign(call, bucket, current);
      return acceptXml(
        await client.send({ method, url, path, headers, payload: content, isCleanUp }),
      );
    });
}

/** The call's headers with OSS's signature, version 1. */
function sign(
  { method, key, query = {}, content, ...call }: Call,
  bucket: string,
  keys: AlibabaKeys,
): Headers {
  const headers: Headers = {
    ...call.headers,
    date: new Date().toUTCString(),
    ...(content && { 'content-md5': content.md5 }),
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
function lifecycleRule(json: Json, prefix: string): string {
  const infrequent = numberOf(field(json, 'markInfrequentAccessAfterDays'));
  const deletion = numberOf(field(json, 'markDeletionAfterDays'));
  if (infrequent > deletion) {
    throw new Error(`${json.at}: markInfrequentAccessAfterDays is above markDeletionAfterDays`);
  }
  if (deletion === 0) return '';
  // Such a rule would delete everything in the bucket.
  if (prefix === '') throw new Error(`${json.at} needs a key`);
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
