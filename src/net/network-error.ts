import { messageOf } from '../base/errors.ts';

/** A request that got no whole answer. */
export class NetworkError extends Error {
  readonly isTransient: boolean;

  constructor(message: string, isTransient: boolean, cause: unknown) {
    super(message, { cause });
    this.isTransient = isTransient;
  }
}

export const TIMED_OUT = 'i/o timeout';

// The controller's OnTransientError policy looks for Go's wording in a node's message.
const GO_WORDING = new Map([
  ['ECONNREFUSED', 'connect: connection refused'],
  ['ECONNRESET', 'read: connection reset by peer'],
  ['ECONNABORTED', 'read: connection reset by peer'],
  ['EPIPE', 'write: connection reset by peer'],
  ['ERR_STREAM_PREMATURE_CLOSE', 'unexpected error when reading response body'],
  ['ETIMEDOUT', 'connect: connection timed out'],
  ['EHOSTUNREACH', 'connect: no route to host'],
  ['ENETUNREACH', 'connect: network is unreachable'],
  ['EADDRNOTAVAIL', 'connect: cannot assign requested address'],
  ['ENOTFOUND', 'lookup: no such host'],
  ['EAI_AGAIN', `lookup: ${TIMED_OUT}`],
]);

/** Names the request without its query and user, which may hold secrets. */
export function networkError(method: string, url: URL, cause: unknown): NetworkError {
  const code = cause instanceof Error && 'code' in cause ? String(cause.code) : '';
  const wording = GO_WORDING.get(code);
  const verb = method.charAt(0) + method.slice(1).toLowerCase();
  // Node names a proxy with its password.
  const own = messageOf(cause).replace(/\/\/\S*@/g, '//');
  const reason = wording === undefined ? own.trim() : `tcp ${url.host}: ${wording}`;
  // A wrong certificate stays wrong. Anything else on a network may pass.
  const isTransient = !/CERT|SIGNATURE|ERR_OSSL|ERR_INVALID|WRONG_VERSION/.test(code);
  return new NetworkError(`${verb} "${url.origin}${url.pathname}": ${reason}`, isTransient, cause);
}
