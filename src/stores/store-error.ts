import type { Reply } from '../net/client.ts';
import { HttpError, retryAfterMs } from '../net/transient.ts';
import { xmlText } from './xml.ts';

const TRANSIENT_CODES = [
  'BadDigest',
  'InternalError',
  'InvalidDigest',
  'Md5Mismatch',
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
    return super.isTransient || TRANSIENT_CODES.includes(this.code);
  }

  /** Newer credentials might help. */
  get isDenial(): boolean {
    return [401, 403].includes(this.status) || EXPIRY_CODES.includes(this.code);
  }
}

export function isSuccess({ status }: Reply): boolean {
  return status >= 200 && status <= 299;
}

/** Takes only the code and the message from `body`, whose rest may quote a signed request. */
export function xmlRefusal(reply: Reply, body: string): StoreError {
  const code = xmlText(body, 'Code') || reply.header('x-ms-error-code');
  return refusal(reply, code, xmlText(body, 'Message'));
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
