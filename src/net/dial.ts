import { connect, isIP } from 'node:net';
import type { Socket, TcpNetConnectOpts } from 'node:net';
import { hostOf, portOf } from './url.ts';

/** How long an address has before the next is tried beside it. */
const HEAD_START_MS = 300;
/** Below the limit on silence, so that this failure is told from that of a server that was reached. */
const CONNECT_MS = 25_000;
/** The kernel's probes find a peer that has gone, however long we would wait for it. */
export const PROBE_AFTER_MS = 30_000;
/** These say only that the pod lacks the address's family. */
const WRONG_FAMILY = /ENETUNREACH|EADDRNOTAVAIL|EAFNOSUPPORT/;

/**
 * A TCP connection to whichever of the host's addresses answers first. Node's own choice drops an
 * attempt when it starts the next, and so never reaches a far host from a pod with one family.
 */
export async function dial(
  url: URL,
  open: (options: TcpNetConnectOpts) => Socket = connect,
): Promise<Socket> {
  const untried = await addressesOf(hostOf(url));
  const { promise, resolve, reject } = Promise.withResolvers<Socket>();
  const pending = new Set<Socket>();
  let failure: Error | undefined;
  let stagger: NodeJS.Timeout | undefined;

  function tryNext(): void {
    clearTimeout(stagger);
    const host = untried.shift();
    if (host === undefined) return pending.size === 0 ? reject(failure) : undefined;
    const socket = open({ host, port: portOf(url), noDelay: true });
    const failed = (error: Error): void => {
      pending.delete(socket);
      if (!failure || WRONG_FAMILY.test(failure.message)) failure = error;
      tryNext();
    };
    pending.add(socket);
    socket.once('error', failed).once('connect', () => {
      pending.delete(socket);
      resolve(socket.off('error', failed).setKeepAlive(true, PROBE_AFTER_MS));
    });
    stagger = setTimeout(tryNext, HEAD_START_MS);
  }

  const limit = setTimeout(
    () => reject(Object.assign(new Error('timed out'), { code: 'ETIMEDOUT', syscall: 'connect' })),
    CONNECT_MS,
  );
  try {
    tryNext();
    return await promise;
  } finally {
    clearTimeout(stagger);
    clearTimeout(limit);
    for (const socket of pending) socket.destroy();
  }
}

/** In the resolver's order, but with the other family's first address second. */
async function addressesOf(host: string): Promise<string[]> {
  if (isIP(host)) return [host];
  const found = await process.getBuiltinModule('node:dns/promises').lookup(host, { all: true });
  const other = found.findIndex(({ family }) => family !== found[0]?.family);
  if (other > 1) found.splice(1, 0, ...found.splice(other, 1));
  return found.map(({ address }) => address);
}
