import { Agent as PlainAgent } from 'node:http';
import { Agent as SecureAgent } from 'node:https';
import type { RequestOptions } from 'node:https';
import { connect, isIP, Socket } from 'node:net';
import type { LookupFunction } from 'node:net';
import type { SecureContext } from 'node:tls';
import { connect as connectTls } from 'node:tls';
import { callbackify } from 'node:util';
import { dial, PROBE_AFTER_MS } from './dial.ts';
import { withLargeReads } from './large-reads.ts';
import { proxyError } from './network-error.ts';
import { isSocks } from './proxy.ts';
import type { Roots } from './settings.ts';
import type { TlsSettings } from './trust.ts';
import { secureContextOf } from './trust.ts';
import { hostOf } from './url.ts';

/** How to reach a server. */
export interface Route {
  proxy: URL | undefined;
  tls: TlsSettings;
  roots: Roots;
}

/** Shorter than the 20 s after which S3 closes an idle connection, and than a NAT's memory of it. */
const IDLE_CONNECTION_MS = 15_000;
const POOLING = { keepAlive: true, keepAliveMsecs: PROBE_AFTER_MS, timeout: IDLE_CONNECTION_MS };

const pools = new WeakMap<Roots, Map<string, PlainAgent>>();
const contexts = new WeakMap<Roots, Map<string, SecureContext>>();

/** The pool of connections to the origin of `url`. */
export function poolFor(url: URL, route: Route): PlainAgent {
  const identity = JSON.stringify([url.origin, route.proxy, route.tls]);
  return remembered(pools, route.roots, identity, () => createPool(new URL(url.origin), route));
}

function createPool(origin: URL, route: Route): PlainAgent {
  const isSecure = origin.protocol === 'https:';
  const pool = isSecure ? new SecureAgent(POOLING) : new PlainAgent(POOLING);
  // Node's own function resumes TLS sessions.
  const secure = pool.createConnection.bind(pool);
  const tls = isSecure && tlsOptions(origin, route.tls, route.roots);
  const createConnection = callbackify(async (options: RequestOptions) => {
    // Node reads into a buffer of ours only if TLS makes the connection itself.
    if (tls && !route.proxy && !route.tls.serverName) {
      return dial(origin, ({ host = '', ...tcp }) =>
        withLargeReads((reads) => {
          const lookup: LookupFunction = (_name, _hints, found) => found(null, host, isIP(host));
          const socket = secure(
            Object.assign({}, options, tls, tcp, reads, { lookup, autoSelectFamily: false }),
          );
          if (socket instanceof Socket) return socket;
          throw new Error('the agent gave no socket');
        }),
      );
    }
    const socket = await reach(origin, route);
    return tls ? secure(Object.assign({}, options, tls, { socket })) : socket;
  });
  return Object.assign(pool, { createConnection });
}

async function reach(origin: URL, { proxy, roots }: Route): Promise<Socket> {
  if (!proxy)
    return dial(origin, (tcp) =>
      origin.protocol === 'http:'
        ? withLargeReads((reads) => connect({ ...tcp, ...reads }))
        : connect(tcp),
    );
  try {
    if (isSocks(proxy)) return await (await import('./socks.ts')).dialBySocks(proxy, origin);
    const { openTunnel } = await import('./tunnel.ts');
    const socket = await dial(proxy);
    const isSecure = proxy.protocol === 'https:';
    const link = isSecure ? connectTls({ ...tlsOptions(proxy, {}, roots), socket }) : socket;
    return await openTunnel(link, proxy, origin);
  } catch (error) {
    throw proxyError(proxy, error);
  }
}

function tlsOptions(url: URL, tls: TlsSettings, roots: Roots): object {
  const host = (tls.serverName || hostOf(url)).replace(/\.$/, '');
  return {
    host,
    // Node would take it from a Host header.
    servername: isIP(host) ? '' : host,
    rejectUnauthorized: !tls.isInsecure,
    // One context for all servers, since each would parse every root again.
    secureContext: remembered(contexts, roots, JSON.stringify(tls), () =>
      secureContextOf(tls, roots),
    ),
  };
}

function remembered<T>(
  all: WeakMap<Roots, Map<string, T>>,
  roots: Roots,
  identity: string,
  create: () => T,
): T {
  const known = all.get(roots) ?? new Map<string, T>();
  const value = known.get(identity) ?? create();
  all.set(roots, known.set(identity, value));
  return value;
}
