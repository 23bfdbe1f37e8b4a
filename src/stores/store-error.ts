import type { Reply } from '../net/client.ts';
import { isSuccess } from '../net/message.ts';
import { HttpError, retryAfterMs } from '../net/transient.ts';
import { parseXml, xmlText } from './xml.ts';

const TRANSIENT_CODES = [
  'InternalError',
  'OperationAborted',
  'RequestError',
  'RequestLimitExceeded',
  'RequestThrottled',
  'RequestTimeout',
  'ServiceUnavailable',
  'SlowDown',
  'Throttling',
  'ThrottlingException',
  'IDPCommunicationError',
];
const DAMAGE_CODES = [
  'BadDigest',
  'InvalidDigest',
  'Md5Mismatch',
  'XAmzContentChecksumMismatch',
  'XAmzContentSHA256Mismatch',
];
const EXPIRY_CODES = ['ExpiredToken', 'InvalidToken', 'TokenRefreshRequired', 'InvalidTokenId'];

const CHECK_KEYS = 'check the credentials in the secrets that the artifact or its repository names';
const HINTS = new Map([
  ['NoSuchBucket', "check the bucket's name, or set createBucketIfNotPresent"],
  ['ContainerNotFound', "check the container's name, or create it"],
  ['InvalidAccessKeyId', CHECK_KEYS],
  ['SignatureDoesNotMatch', CHECK_KEYS],
  ['AuthenticationFailed', CHECK_KEYS],
  ['RequestTimeTooSkewed', "check the node's clock"],
  ['401', CHECK_KEYS],
  ['403', 'check the credentials, and what they are allowed to do'],
]);

/** A store's refusal. */
export class StoreError extends HttpError {
  readonly code: string;

  constructor(status: number, code: string, text: string, retryAfter = 0) {
    const hint = HINTS.get(code) ?? HINTS.get(String(status));
    super(status, hint ? `${text} (${hint})` : text, retryAfter);
    this.code = code;
  }

  override get isTransient(): boolean {
    return super.isTransient || this.isDamage || TRANSIENT_CODES.includes(this.code);
  }

  /** The bytes that the store got didn't match their checksum. */
  get isDamage(): boolean {
    return DAMAGE_CODES.includes(this.code);
  }

  /** Newer credentials might help. */
  get isDenial(): boolean {
    return [401, 403].includes(this.status) || EXPIRY_CODES.includes(this.code);
  }
}

/** A refusal of a write that may well succeed without its storage class and tags. */
export class OptionRefused extends Error {
  /** Undefined if the write had both, and the store didn't say which it minds. */
  readonly option: 'storageClass' | 'tags' | undefined;

  constructor(option: OptionRefused['option'], cause: StoreError) {
    const names = { storageClass: 'storage class', tags: 'tags', both: 'storage class or tags' };
    super(`the store refused a write with its ${names[option ?? 'both']}: ${cause.message}`, {
      cause,
    });
    this.option = option;
  }
}

/** Takes only the code and the message from `body`, whose rest may quote a signed request. */
export function xmlRefusal(reply: Reply, body: string): StoreError {
  const xml = parseXml(body);
  return refusal(
    reply,
    xmlText(xml, 'Code') || reply.header('x-ms-error-code'),
    xmlText(xml, 'Message'),
  );
}

export function refusal(reply: Reply, code: string, message: string): StoreError {
  const said = message.trim().split('\n')[0]?.slice(0, 300);
  const text = [`${reply.status} ${code || reply.statusText}`.trim(), said].filter(Boolean);
  return new StoreError(
    reply.status,
    code,
    text.join(': '),
    retryAfterMs(reply.header('retry-after')),
  );
}

/** Gives the reply back, or throws the refusal in it. */
export async function acceptXml(reply: Reply): Promise<Reply> {
  if (isSuccess(reply)) return reply;
  throw xmlRefusal(reply, await reply.text());
}

/** An answer that makes no sense, such as a proxy's page. It may pass. */
export function garbled(what: string): StoreError {
  return new StoreError(502, '', `unexpected error when reading response body: ${what}`);
}

/** A proxy may answer in the store's place, with a page and the status 200. */
export function rejectPage(reply: Reply): Reply {
  const isOfObject = ['etag', 'last-modified', 'x-goog-hash'].some((name) => reply.header(name));
  const isPage = reply.header('content-type') !== '' && reply.header('content-length') !== '0';
  if (reply.status !== 200 || isOfObject || !isPage) return reply;
  reply.discard();
  throw garbled("a page came in place of the store's answer");
}

/** Undefined in place of a 404, unless that is for the whole bucket. */
export async function unlessMissing<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    const isMissing = error instanceof StoreError && error.status === 404;
    if (isMissing && !['NoSuchBucket', 'ContainerNotFound'].includes(error.code)) return undefined;
    throw error;
  }
}

/** Whether a store said no, and would say so again. */
export function isRefusal(error: unknown): error is StoreError {
  return error instanceof StoreError && !error.isTransient;
}
