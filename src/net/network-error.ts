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

/** A wrong certificate or request stays wrong. Anything else on a network may pass. */
const LASTING = /CERT|SIGNATURE|INVALID_(CA|PURPOSE)|ERR_OSSL|ERR_INVALID|UNESCAPED|WRONG_VERSION/;

/** Names the request without its query and user, which may hold secrets. */
export function networkError(method: string, url: URL, cause: unknown): NetworkError {
  const verb = method.charAt(0) + method.slice(1).toLowerCase();
  return peerError(`${verb} "${url.origin}${url.pathname}"`, url, cause);
}

export function proxyError(proxy: URL, cause: unknown): NetworkError {
  return peerError(`the proxy ${proxy.host}`, proxy, cause);
}

/** Whether no connection was made, so that the server has seen nothing of the request. */
export function isUnreachable(error: unknown): boolean {
  const cause = error instanceof NetworkError ? error.cause : undefined;
  const call = cause instanceof Error && 'syscall' in cause ? cause.syscall : '';
  return call === 'connect' || call === 'getaddrinfo';
}

export function peerError(subject: string, peer: URL, cause: unknown): NetworkError {
  const code = cause instanceof Error && 'code' in cause ? String(cause.code) : '';
  const wording = GO_WORDING.get(code);
  const reason = wording === undefined ? messageOf(cause).trim() : `tcp ${peer.host}: ${wording}`;
  const isTransient = cause instanceof NetworkError ? cause.isTransient : !LASTING.test(code);
  return new NetworkError(`${subject}: ${reason}`, isTransient, cause);
}
