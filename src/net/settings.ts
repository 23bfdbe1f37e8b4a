import { delimiter } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { readTimeoutMs, settingOf } from '../pod/settings.ts';

/** What the pod's variables say about every connection. */
export interface NetworkSettings {
  proxies: Proxies;
  roots: Roots;
  /** The hosts that credentials may follow a redirect to, as rules like those of NO_PROXY. */
  trustedRedirects: string[];
  /** How long a connection may be silent, if the operator has set that. */
  stallMs?: number | undefined;
}

/** An empty address means no proxy. */
export interface Proxies {
  http: string;
  https: string;
  /** The rules of NO_PROXY. */
  exempt: string[];
}

/** Where the trusted certificates are. The system's stand in for an empty part. */
export interface Roots {
  file: string;
  folders: string[];
}

export const DEFAULT_STALL_MS = 30_000;

/** For stores and their credentials. */
export function readNetworkSettings(env: Environment): NetworkSettings {
  const stallMs = readTimeoutMs(env, 'store-stall-timeout') || undefined;
  return { ...readProxiesAndRoots(env), stallMs };
}

/** Never throws, so that a mistake in a setting can still be reported to the API server. */
export function readProxiesAndRoots(env: Environment): NetworkSettings {
  const either = (name: string): string => (env(name) || env(name.toLowerCase())).trim();
  return {
    proxies: {
      http: either('HTTP_PROXY'),
      https: either('HTTPS_PROXY'),
      exempt: either('NO_PROXY').toLowerCase().split(','),
    },
    trustedRedirects: settingOf(env, 'trusted-redirects').text.toLowerCase().split(','),
    roots: {
      file: env('SSL_CERT_FILE'),
      folders: env('SSL_CERT_DIR').split(delimiter).filter(Boolean),
    },
  };
}
