import type { LookupAddress } from 'node:dns';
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

/** For each host and address, the connections that are open or on their way, and those that failed. */
const loads = new Map<string, number>();
/** A burst of connections asks the resolver once. */
const lookups = new Map<string, Promise<LookupAddress[]>>();

/**
 * A TCP connection to whichever of the host's addresses answers first. Node's own choice drops an
 * attempt when it starts the next, and so never reaches a far host from a pod with one family.
 */
export async function dial(
  url: URL,
  open: (options: TcpNetConnectOpts) => Socket = connect,
): Promise<Socket> {
  const loadOf = (address: string): number => loads.get(`${url.host} ${address}`) ?? 0;
  const addLoad = (address: string, count: number): void => {
    const [key, load] = [`${url.host} ${address}`, loadOf(address) + count];
    if (load === 0) loads.delete(key);
    else loads.set(key, load);
  };
  const untried = inTurn(await addressesOf(hostOf(url)), loadOf);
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
    addLoad(host, 1);
    socket.once('error', failed).once('connect', () => {
      pending.delete(socket);
      socket.once('close', () => addLoad(host, -1));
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

async function addressesOf(host: string): Promise<LookupAddress[]> {
  if (isIP(host)) return [{ address: host, family: isIP(host) }];
  const lookup =
    lookups.get(host) ??
    process
      .getBuiltinModule('node:dns/promises')
      .lookup(host, { all: true })
      .finally(() => lookups.delete(host));
  lookups.set(host, lookup);
  return lookup;
}

/** The resolver's first family leads, and the other's best is second. In each, the least used is first. */
function inTurn(found: LookupAddress[], loadOf: (address: string) => number): string[] {
  const ofFamily = (isFirst: boolean): string[] =>
    found
      .filter(({ family }) => (family === found[0]?.family) === isFirst)
      .map(({ address }) => address)
      .sort((one, other) => loadOf(one) - loadOf(other));
  const [first, second] = [ofFamily(true), ofFamily(false)];
  return [...first.splice(0, 1), ...second.splice(0, 1), ...first, ...second];
}
