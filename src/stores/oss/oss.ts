import { createHash, createHmac } from 'node:crypto';
import { isIP } from 'node:net';
import type { Environment } from '../../base/environment.ts';
import type { Json } from '../../base/json.ts';
import { field, flagOf, numberOf, textOf } from '../../base/json.ts';
import { lendRootsToLibraries } from '../../net/trust.ts';
import type { Bucket, Call } from '../bucket.ts';
import { ask, bucketDriver, createIfMissing, once } from '../bucket.ts';
import type { Driver } from '../driver.ts';
import { escapePath } from '../location.ts';
import type { Lease } from '../renewable.ts';
import { Renewable } from '../renewable.ts';
import { readSecret } from '../secrets.ts';
import { acceptXml, credentialsError } from '../store-error.ts';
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

interface Keys {
  accessKeyId: string;
  accessKeySecret: string;
  securityToken: string;
}

/** The parameters, of those that we send, that a signature covers. */
const SIGNED = ['continuation-token', 'lifecycle', 'partNumber', 'uploadId', 'uploads'];
const HINT = 'set accessKeySecret and secretKeySecret, or give the pod a RAM role';

/** Alibaba Cloud's Object Storage Service. */
export function openOss(json: Json, artifactKey: string, context: StoreContext): Driver {
  const bucket = readBucketName(field(json, 'bucket'));
  const session = { call: openSession(json, bucket, context) };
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

function openSession(json: Json, bucket: string, context: StoreContext): Bucket['call'] {
  const client = createClient(context);
  const endpoint = field(json, 'endpoint');
  // As in Alibaba's clients, an endpoint without a scheme means plain HTTP.
  const url = parseUrl(endpoint.at, textOf(endpoint), 'http');
  const isByPath = isIP(url.hostname.replace(/^\[|\]$/g, '')) !== 0;
  if (!isByPath) url.hostname = `${bucket}.${url.hostname}`;
  const keys = readKeys(json, context);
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

function readKeys(json: Json, { env, paths }: StoreContext): Renewable<Keys> {
  if (flagOf(field(json, 'useSDKCreds'))) return new Renewable(() => askDefaultChain(env));
  const mounted = (): Keys => ({
    accessKeyId: readSecret(paths, field(json, 'accessKeySecret')).trim(),
    accessKeySecret: readSecret(paths, field(json, 'secretKeySecret')).trim(),
    securityToken: textOf(field(json, 'securityToken')),
  });
  mounted();
  return new Renewable(() => ({ value: mounted() }));
}

async function askDefaultChain(env: Environment): Promise<Lease<Keys>> {
  try {
    lendRootsToLibraries(env);
    return { value: await (await import('./chain.ts')).alibabaChain.getCredentials() };
  } catch (error) {
    throw credentialsError('Alibaba Cloud', error, HINT);
  }
}

/** The call's headers with OSS's signature, version 1. */
function sign(
  { method, key, query = {}, content, ...call }: Call,
  bucket: string,
  keys: Keys,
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
