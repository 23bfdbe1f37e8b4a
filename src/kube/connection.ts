import { existsSync, readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { delimiter, join } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { reasonOf } from '../base/errors.ts';
import { readTextOrEmpty } from '../base/files.ts';
import type { Log } from '../base/log.ts';
import { Client } from '../net/client.ts';
import { readProxiesAndRoots } from '../net/settings.ts';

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

const HARMLESS_FLAGS = ['namespace', 'request-timeout', 'disable-compression'];

/** The Kubernetes client costs over 20 MB, so the plain case in a pod does without it. */
export async function connect(settings: ConnectionSettings): Promise<Connection> {
  const files = kubeconfigFiles(settings);
  const server = inClusterServer(settings.env);
  const isPlain =
    files.length === 0 && [...settings.flags.keys()].every((flag) => HARMLESS_FLAGS.includes(flag));
  if (isPlain && server !== undefined) return connectInCluster(server, settings);
  const { connectByKubeconfig } = await import('./kubeconfig.ts');
  return connectByKubeconfig(files, settings);
}

function kubeconfigFiles({ flags, env }: ConnectionSettings): string[] {
  const named = flags.get('kubeconfig')?.at(-1);
  if (named) return [named];
  const home = env('HOME') || env('USERPROFILE');
  const listed = env('KUBECONFIG') || (home && join(home, '.kube', 'config'));
  return listed.split(delimiter).filter((file) => file !== '' && existsSync(file));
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

function connectInCluster(server: string, settings: ConnectionSettings): Connection {
  const token = tokenReader(`${settings.serviceAccount}/token`);
  const ca = readCredential(`${settings.serviceAccount}/ca.crt`);
  const network = readProxiesAndRoots(settings.env);
  const client = new Client({ network, log: settings.log, tls: { ca: [ca] }, stallMs: Infinity });
  const namespace =
    settings.flags.get('namespace')?.at(-1) || inClusterNamespace(settings.serviceAccount);
  return connectionOf(server, namespace, async () => ({
    client,
    headers: { authorization: `Bearer ${token()}` },
  }));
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
