import { argon2Sync, createHash } from 'node:crypto';
import { parseJson } from '../../base/json.ts';
import type { Paths } from '../../pod/paths.ts';
import type { S3Location } from '../location-types.ts';
import { readSecret } from '../secrets.ts';
import type { Headers } from '../wire.ts';
import { element, textElement } from '../xml.ts';

export interface Encryption {
  /** For the request that makes an object. */
  onCreate: Headers;
  /** For each request that carries the object's bytes. */
  onAccess: (key: string) => Headers;
  /** The configuration that makes this a new bucket's default. Empty if there is none. */
  bucketDefault: string;
}

const SSE = 'x-amz-server-side-encryption';
const NONE: Encryption = { onCreate: {}, onAccess: () => ({}), bucketDefault: '' };
/** More than the objects that can be under way. */
const KEPT_KEYS = 128;

export function readEncryption(location: S3Location, paths: Paths): Encryption {
  const options = location.encryptionOptions;
  if (!options) return NONE;
  const at = `${location.at}.encryptionOptions`;
  const password = readSecret(paths, options.serverSideCustomerKeySecret);
  const { kmsKeyId: keyId, kmsEncryptionContext: context } = options;
  if (password !== '') {
    const subject = `${at}: serverSideCustomerKeySecret`;
    if (keyId !== '') throw new Error(`${subject} and kmsKeyId can't both be set`);
    if (location.insecure) throw new Error(`${subject} needs TLS, so insecure must be false`);
    return { ...NONE, onAccess: customerKeys(password, location.bucket) };
  }
  if (keyId === '') {
    return { ...NONE, onCreate: { [SSE]: 'AES256' }, bucketDefault: bucketDefault('AES256', '') };
  }
  const pairs = context && JSON.stringify(parseJson(`${at}.kmsEncryptionContext`, context).value);
  const onCreate = {
    [SSE]: 'aws:kms',
    [`${SSE}-aws-kms-key-id`]: keyId,
    ...(pairs && { [`${SSE}-context`]: Buffer.from(pairs).toString('base64') }),
  };
  return { ...NONE, onCreate, bucketDefault: bucketDefault('aws:kms', keyId) };
}

/** Each object has its own key, which must be the one that Argo Server derives. */
function customerKeys(password: string, bucket: string): (key: string) => Headers {
  const known = new Map<string, Headers>();
  return (key) => {
    const headers = known.get(key) ?? deriveKey(password, bucket + key);
    if (known.size >= KEPT_KEYS) known.clear();
    known.set(key, headers);
    return headers;
  };
}

/** Blocks, so that only one derivation at a time holds its 64 MiB. */
function deriveKey(message: string, nonce: string): Headers {
  if (Buffer.byteLength(nonce) < 8) {
    throw new Error('with a customer key, the bucket and key together need at least 8 bytes');
  }
  const cost = { passes: 1, memory: 64 * 1024, parallelism: 4, tagLength: 32 };
  const key = argon2Sync('argon2id', { message, nonce, ...cost });
  return {
    [`${SSE}-customer-algorithm`]: 'AES256',
    [`${SSE}-customer-key`]: key.toString('base64'),
    [`${SSE}-customer-key-md5`]: createHash('md5').update(key).digest('base64'),
  };
}

function bucketDefault(algorithm: string, keyId: string): string {
  const rule = element(
    'ApplyServerSideEncryptionByDefault',
    textElement('SSEAlgorithm', algorithm),
    keyId && textElement('KMSMasterKeyID', keyId),
  );
  return element('ServerSideEncryptionConfiguration', element('Rule', rule));
}
