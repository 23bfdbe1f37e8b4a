import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { dirname, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { parse } from 'yaml';
import { quote, reasonOf } from '../base/errors.ts';
import { field, itemsOf, textOf } from '../base/json.ts';
import { Client } from '../net/client.ts';
import { configureLibraries } from '../net/libraries.ts';
import { readProxiesAndRoots } from '../net/settings.ts';
import type { TlsSettings } from '../net/trust.ts';
import { certificatesIn } from '../net/trust.ts';
import type { Access, Connection, ConnectionSettings } from './connection.ts';
import { connectionOf, inClusterNamespace, inClusterServer, tokenReader } from './connection.ts';

type Flag = (name: string) => string | undefined;

interface Choice {
  cluster: Cluster | undefined;
  user: User | undefined;
  tokenFile: string | undefined;
  namespace: string | undefined;
}

/** Kubeconfig files, or else the pod's own account, with kubectl's flags laid over them. */
export function connectByKubeconfig(files: string[], settings: ConnectionSettings): Connection {
  const flag: Flag = (name) => settings.flags.get(name)?.at(-1) || undefined;
  const choice = files.length > 0 ? chooseFromFiles(files, flag) : chooseInCluster(settings);
  const cluster = overrideCluster(choice.cluster, flag);
  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, overrideUser(choice.user, flag));
  const token = choice.tokenFile && !flag('token') ? tokenReader(choice.tokenFile) : undefined;
  const [uid, groups] = [flag('as-uid'), settings.flags.get('as-group')];
  const impersonation = {
    ...(uid && { 'impersonate-uid': uid }),
    ...(groups?.at(-1) && { 'impersonate-group': groups }),
  };
  const network = readProxiesAndRoots(settings.env);
  // An OIDC provider renews its token by itself.
  if (choice.user?.authProvider) configureLibraries(network.roots);
  const proxy = flag('proxy-url') ?? (choice.cluster?.proxyUrl || undefined);
  const access = async (): Promise<Access> => {
    const headers = { ...impersonation, ...(token && { Authorization: `Bearer ${token()}` }) };
    const options: RequestOptions = { headers };
    await config.applyToHTTPSOptions(options);
    const basic = options.auth && {
      Authorization: `Basic ${Buffer.from(options.auth).toString('base64')}`,
    };
    const tls = tlsOf(options);
    const client = new Client({
      network,
      log: settings.log,
      tls,
      proxy,
      stallMs: Infinity,
      isStrict: true,
    });
    return { client, headers: { ...basic, ...headers } };
  };
  const namespace =
    flag('namespace') ?? choice.namespace ?? inClusterNamespace(settings.serviceAccount);
  return connectionOf(cluster.server.replace(/\/+$/, ''), namespace, access);
}

function tlsOf({ ca, cert, key, servername, rejectUnauthorized }: RequestOptions): TlsSettings {
  return {
    ca: ca ? certificatesIn(ca.toString()) : undefined,
    cert: cert?.toString(),
    key: key?.toString(),
    serverName: servername,
    isInsecure: rejectUnauthorized === false,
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

function overrideCluster(base: Cluster | undefined, flag: Flag): Cluster {
  const address = flag('server') ?? base?.server;
  if (!address) {
    throw new Error(
      'found no API server: no --kubeconfig, KUBECONFIG, ~/.kube/config or KUBERNETES_SERVICE_HOST',
    );
  }
  const server = address.includes('://') ? address : `https://${address}`;
  if (!URL.canParse(server)) throw new Error("the API server's address is not a URL");
  const skipsCheck = flag('insecure-skip-tls-verify') === 'true' || base?.skipTLSVerify === true;
  return {
    ...base,
    ...(flag('certificate-authority') && {
      caFile: flag('certificate-authority'),
      caData: undefined,
    }),
    name: 'chosen',
    server,
    // KubeConfig refuses plain HTTP without it; kubectl doesn't.
    skipTLSVerify: skipsCheck || server.startsWith('http:'),
    tlsServerName: flag('tls-server-name') ?? base?.tlsServerName,
    proxyUrl: undefined,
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
