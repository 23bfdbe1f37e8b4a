import { messageOf } from '../base/errors.ts';
import { isObject } from '../base/json.ts';
import type { Reply } from '../net/client.ts';
import { retryAfterMs } from '../net/exchange.ts';
import { NetworkError } from '../net/network-error.ts';
import { isTransient } from '../net/transient.ts';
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
export class StoreError extends Error {
  readonly status: number;
  readonly code: string;
  readonly retryAfterMs: number;

  constructor(status: number, code: string, text: string, retryAfter = 0) {
    const hint = HINTS.get(code) ?? HINTS.get(String(status));
    super(hint ? `${text} (${hint})` : text);
    this.status = status;
    this.code = code;
    this.retryAfterMs = retryAfter;
  }

  get isTransient(): boolean {
    // 501 is "not implemented" and 507 "no space left".
    if (this.status >= 500) return this.status !== 501 && this.status !== 507;
    return [408, 429].includes(this.status) || TRANSIENT_CODES.includes(this.code);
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

export function mayPass(error: unknown): boolean {
  return error instanceof StoreError ? error.isTransient : isTransient(error);
}

/** Never a StoreError with the status of a token service, whose 404 would read as "no such object". */
export function credentialsError(vendor: string, cause: unknown, hint: string): Error {
  const text = `failed to get ${vendor} credentials: ${messageOf(cause).trim().split('\n')[0]}`;
  if (mayPass(cause) || isOutage(cause)) return new NetworkError(text, true, cause);
  return new Error(`${text} (${hint})`, { cause });
}

/** As the vendors' credential packages report one. */
function isOutage(error: unknown): boolean {
  const status = isObject(error) ? Number(error.status ?? error.statusCode) : 0;
  const isCut = /ECONNREFUSED|ECONNRESET|EAI_AGAIN|socket hang up|network_error/;
  return status === 429 || status >= 500 || isCut.test(messageOf(error));
}
