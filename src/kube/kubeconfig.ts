import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { dirname, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { parse } from 'yaml';
import { quote, reasonOf } from '../base/errors.ts';
import { field, itemsOf, textOf } from '../base/json.ts';
import { proxyFor } from '../net/proxy.ts';
import { trustedRoots } from '../net/trust.ts';
import type { Connection, ConnectionSettings } from './connection.ts';
import { inClusterNamespace, inClusterServer, tokenReader } from './connection.ts';

type Flag = (name: string) => string | undefined;

interface Choice {
  cluster: Cluster | undefined;
  user: User | undefined;
  tokenFile: string | undefined;
  namespace: string | undefined;
}

export interface KubeconfigConnection extends Connection {
  config: KubeConfig;
}

/** Kubeconfig files, or else the pod's own account, with kubectl's flags laid over them. */
export function connectByKubeconfig(
  files: string[],
  settings: ConnectionSettings,
): KubeconfigConnection {
  const flag: Flag = (name) => settings.flags.get(name)?.at(-1) || undefined;
  const choice = files.length > 0 ? chooseFromFiles(files, flag) : chooseInCluster(settings);
  const cluster = overrideCluster(choice.cluster, flag, settings);
  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, overrideUser(choice.user, flag));
  const token = choice.tokenFile && !flag('token') ? tokenReader(choice.tokenFile) : undefined;
  const impersonation = {
    ...(flag('as-uid') && { 'impersonate-uid': flag('as-uid') }),
    ...(flag('as-group') && { 'impersonate-group': settings.flags.get('as-group') }),
  };
  return {
    config,
    server: cluster.server.replace(/\/+$/, ''),
    namespace: flag('namespace') ?? choice.namespace ?? inClusterNamespace(settings.serviceAccount),
    requestOptions: async () => {
      const headers = { ...impersonation, ...(token && { Authorization: `Bearer ${token()}` }) };
      const options: RequestOptions = { headers };
      await config.applyToHTTPSOptions(options);
      return options;
    },
  };
}

/** As in kubectl, the first file that has a name defines it. */
function chooseFromFiles(files: string[], flag: Flag): Choice {
  const configs = files.map((file) => ({ file, config: loadFile(file) }));
  const named = <T>(
    kind: string,
    name: string | undefined,
    get: (config: KubeConfig, name: string) => T | null,
  ): { file: string; entry: T } | undefined => {
    if (!name) return undefined;
    for (const { file, config } of configs) {
      const entry = get(config, name);
      if (entry) return { file, entry };
    }
    throw new Error(`kubeconfig ${files.join(', ')} has no ${kind} named ${quote(name)}`);
  };
  const current =
    flag('context') ?? configs.find(({ config }) => config.currentContext)?.config.currentContext;
  const context = named('context', current, (config, name) => config.getContextObject(name))?.entry;
  const cluster = named('cluster', flag('cluster') ?? context?.cluster, (config, name) =>
    config.getCluster(name),
  );
  const user = named('user', flag('user') ?? context?.user, (config, name) => config.getUser(name));
  return {
    cluster: cluster?.entry,
    user: user?.entry,
    tokenFile: user && tokenFileOf(user.file, user.entry.name),
    namespace: context?.namespace,
  };
}

function loadFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(resolve(file));
  } catch (error) {
    // A parser's later lines quote the file, which holds credentials.
    const [reason] = reasonOf(error).split('\n');
    throw new Error(`failed to load kubeconfig ${file}: ${reason}`, { cause: error });
  }
  return config;
}

/** KubeConfig drops this field. */
function tokenFileOf(file: string, user: string): string | undefined {
  const users = itemsOf(field({ value: parse(readFileSync(file, 'utf8')), at: file }, 'users'));
  const entry = users.find((candidate) => textOf(field(candidate, 'name')) === user);
  const path = entry && textOf(field(field(entry, 'user'), 'tokenFile'));
  return path ? resolve(dirname(file), path) : undefined;
}

function chooseInCluster({ env, serviceAccount }: ConnectionSettings): Choice {
  const server = inClusterServer(env);
  const caFile = `${serviceAccount}/ca.crt`;
  return {
    cluster: server ? { name: 'in-cluster', server, caFile, skipTLSVerify: false } : undefined,
    user: undefined,
    tokenFile: server && `${serviceAccount}/token`,
    namespace: undefined,
  };
}

function overrideCluster(
  base: Cluster | undefined,
  flag: Flag,
  { env }: ConnectionSettings,
): Cluster {
  const address = flag('server') ?? base?.server;
  if (!address) {
    throw new Error(
      'found no API server: no --kubeconfig, KUBECONFIG, ~/.kube/config or KUBERNETES_SERVICE_HOST',
    );
  }
  const server = address.includes('://') ? address : `https://${address}`;
  if (!URL.canParse(server)) throw new Error("the API server's address is not a URL");
  const skipsCheck = flag('insecure-skip-tls-verify') === 'true' || base?.skipTLSVerify === true;
  const hasAuthority = flag('certificate-authority') ?? base?.caFile ?? base?.caData;
  return {
    ...base,
    // Node would trust its own roots, and know nothing of SSL_CERT_FILE and SSL_CERT_DIR.
    ...(!hasAuthority && { caData: Buffer.from(trustedRoots(env).join('\n')).toString('base64') }),
    ...(flag('certificate-authority') && {
      caFile: flag('certificate-authority'),
      caData: undefined,
    }),
    name: 'chosen',
    server,
    // KubeConfig refuses plain HTTP without it; kubectl doesn't.
    skipTLSVerify: skipsCheck || server.startsWith('http:'),
    tlsServerName: flag('tls-server-name') ?? base?.tlsServerName,
    proxyUrl: flag('proxy-url') ?? base?.proxyUrl ?? proxyFor(new URL(server), env),
  };
}

function overrideUser(base: User | undefined, flag: Flag): User {
  return {
    ...base,
    ...(flag('client-certificate') && {
      certFile: flag('client-certificate'),
      certData: undefined,
    }),
    ...(flag('client-key') && { keyFile: flag('client-key'), keyData: undefined }),
    name: 'chosen',
    token: flag('token') ?? base?.token,
    username: flag('username') ?? base?.username,
    password: flag('password') ?? base?.password,
    impersonateUser: flag('as') ?? base?.impersonateUser,
  };
}
