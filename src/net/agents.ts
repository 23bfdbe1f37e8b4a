import { Agent as PlainAgent } from 'node:http';
import { Agent as SecureAgent } from 'node:https';
import { createSecureContext } from 'node:tls';
import type { Environment } from '../base/environment.ts';
import { largeReads } from './large-reads.ts';
import { proxyFor } from './proxy.ts';
import { lendRootsToLibraries, trustedRoots } from './trust.ts';

export interface TlsSettings {
  /** Replaces the system's roots. */
  ca?: string[];
  /** Joins the system's roots. */
  extraCa?: string[];
  /** Checks no certificate. */
  isInsecure?: boolean;
  cert?: string;
  key?: string;
}

/** Shorter than the 20 s after which S3 closes an idle connection. */
const IDLE_CONNECTION_MS = 15_000;

const agents = new WeakMap<Environment, Map<string, PlainAgent>>();

/** A pool of connections that goes through the environment's proxy and trusts its roots. */
export function agentFor(url: URL, env: Environment, tls: TlsSettings = {}): PlainAgent {
  const known = agents.get(env) ?? new Map<string, PlainAgent>();
  agents.set(env, known);
  const proxy = proxyFor(url, env);
  const identity = JSON.stringify([url.protocol, proxy, tls]);
  const agent = known.get(identity) ?? createAgent(url, proxy, env, tls);
  known.set(identity, agent);
  return agent;
}

function createAgent(
  url: URL,
  proxy: string | undefined,
  env: Environment,
  tls: TlsSettings,
): PlainAgent {
  if (proxy !== undefined && !/^https?:$/.test(URL.parse(proxy)?.protocol ?? '')) {
    throw new Error('HTTP_PROXY and HTTPS_PROXY must be valid http:// or https:// addresses');
  }
  // Node connects to the proxy itself with none of our options.
  if (proxy !== undefined && new URL(proxy).protocol === 'https:') lendRootsToLibraries(env);
  const options = {
    keepAlive: true,
    timeout: IDLE_CONNECTION_MS,
    ...(proxy && { proxyEnv: { HTTP_PROXY: proxy, HTTPS_PROXY: proxy } }),
  };
  if (url.protocol === 'http:') return new PlainAgent({ ...options, ...(!proxy && largeReads()) });
  // One context for all connections, since each would parse every root again.
  const ca = [...(tls.ca ?? trustedRoots(env)), ...(tls.extraCa ?? [])];
  const secureContext = createSecureContext({ ca, cert: tls.cert, key: tls.key });
  return new SecureAgent({ ...options, secureContext, rejectUnauthorized: !tls.isInsecure });
}
