import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { readTextOrEmpty } from '../base/files.ts';
import { Client } from '../net/client.ts';
import { readProxiesAndRoots } from '../net/settings.ts';
import { certificatesIn } from '../net/trust.ts';
import type { Connection, ConnectionSettings } from './connection.ts';
import { connectionOf, inClusterNamespace, inClusterServer, tokenReader } from './connection.ts';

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

function connectInCluster(server: string, settings: ConnectionSettings): Connection {
  const token = tokenReader(`${settings.serviceAccount}/token`);
  const ca = certificatesIn(readTextOrEmpty(`${settings.serviceAccount}/ca.crt`));
  // As in client-go, the system's roots stand in for a file with no certificate.
  const tls = ca.length > 0 ? { ca } : {};
  const network = readProxiesAndRoots(settings.env);
  const client = new Client({ network, log: settings.log, tls, stallMs: Infinity, isStrict: true });
  const namespace =
    settings.flags.get('namespace')?.at(-1) || inClusterNamespace(settings.serviceAccount);
  return connectionOf(server, namespace, async () => ({
    client,
    headers: { authorization: `Bearer ${token()}` },
  }));
}
