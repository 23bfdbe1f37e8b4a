import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import type { Environment } from '../base/environment.ts';
import { reasonOf } from '../base/errors.ts';
import { readTextOrEmpty } from '../base/files.ts';
import type { Log } from '../base/log.ts';
import type { Client } from '../net/client.ts';

/** How to reach the API server. */
export interface Connection {
  server: string;
  namespace: string;
  /** Asked for each request, so that a rotated token is used. */
  access: () => Promise<Access>;
  /** The same for a library that makes its own requests. */
  requestOptions: () => Promise<RequestOptions>;
}

export interface Access {
  client: Client;
  headers: Record<string, string | string[]>;
}

/** kubectl's connection flags, by their names on the command line. */
export type ConnectionFlags = ReadonlyMap<string, string[]>;

export interface ConnectionSettings {
  flags: ConnectionFlags;
  env: Environment;
  log?: Log;
  /** The folder of the pod's token, CA and namespace. */
  serviceAccount: string;
}

export function inClusterServer(env: Environment): string | undefined {
  const host = env('KUBERNETES_SERVICE_HOST');
  if (host === '') return undefined;
  const port = env('KUBERNETES_SERVICE_PORT') || '443';
  return `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
}

export function inClusterNamespace(serviceAccount: string): string {
  return readTextOrEmpty(`${serviceAccount}/namespace`).trim() || 'default';
}

export function connectionOf(
  server: string,
  namespace: string,
  access: () => Promise<Access>,
): Connection {
  const requestOptions = async (): Promise<RequestOptions> => {
    const { client, headers } = await access();
    return { agent: client.agentFor(new URL(server)), headers };
  };
  return { server, namespace, access, requestOptions };
}

/** Throws now if there is no token. Later the last one stands in for a file that can't be read. */
export function tokenReader(file: string): () => string {
  let token = readCredential(file).trim();
  return () => (token = readTextOrEmpty(file).trim() || token);
}

function readCredential(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    const hint = 'with automountServiceAccountToken: false, set executor.serviceAccountName';
    throw new Error(`failed to read ${file}: ${reasonOf(error)} (${hint})`, { cause: error });
  }
}
