import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import type { Json } from '../../base/json.ts';
import { field, flagOf } from '../../base/json.ts';
import { trustedRoots } from '../../net/trust.ts';
import { readSecret } from '../secrets.ts';
import type { StoreContext } from '../store.ts';
import { processBudget } from '../transfer/budget.ts';
import { basicAuthorization, readStallMs } from '../wire.ts';
import { WELL_KNOWN_HOSTS } from './known-hosts.ts';

type Variables = Record<string, string>;

/** git's environment. Disposing of it deletes the files that it names. */
export interface Access extends Disposable {
  variables: Variables;
}

const PASSED_ON = ['PATH', 'HOME', 'SSH_AUTH_SOCK', 'SystemRoot'];
const PROXY_VARIABLES = ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'];

/** Credentials travel in variables and private files: never in arguments, nor into `.git`. */
export function prepareAccess(json: Json, repo: string, context: StoreContext): Access {
  const { env } = context;
  const variables: Variables = { GIT_TERMINAL_PROMPT: '0', LC_ALL: 'C' };
  for (const name of PASSED_ON) if (env(name)) variables[name] = env(name);
  for (const name of PROXY_VARIABLES) {
    // curl reads only the lower case.
    variables[name.toLowerCase()] = env(name) || env(name.toLowerCase());
  }
  variables.no_proxy = `localhost,127.0.0.1,::1,${variables.no_proxy}`;
  const settings = Object.entries(configuration(json, repo, context));
  variables.GIT_CONFIG_COUNT = String(settings.length);
  for (const [index, [key, value]] of settings.entries()) {
    variables[`GIT_CONFIG_KEY_${index}`] = key;
    variables[`GIT_CONFIG_VALUE_${index}`] = value;
  }
  const key = readSecret(context.paths, field(json, 'sshPrivateKeySecret'));
  const folder = privateFolder(context);
  const write: Write = (name, lines, mode = 0o600) => {
    writeFileSync(join(folder, name), `${lines.join('\n')}\n`, { mode });
    return join(folder, name);
  };
  Object.assign(variables, sshVariables(json, key, write, context));
  if (env('SSL_CERT_FILE') || env('SSL_CERT_DIR')) {
    variables.GIT_SSL_CAINFO = write('roots.pem', trustedRoots(env));
  }
  return { variables, [Symbol.dispose]: () => rmSync(folder, { recursive: true, force: true }) };
}

type Write = (name: string, lines: string[], mode?: number) => string;

function configuration(json: Json, repo: string, context: StoreContext): Variables {
  const user = readSecret(context.paths, field(json, 'usernameSecret'));
  const password = readSecret(context.paths, field(json, 'passwordSecret'));
  const origin = /^https?:/i.test(repo) ? URL.parse(repo)?.origin : undefined;
  const header = `Authorization: ${basicAuthorization(user, password)}`;
  return {
    // A volume's root may belong to another user.
    'safe.directory': '*',
    'gc.auto': '0',
    'maintenance.auto': 'false',
    'init.defaultBranch': 'master',
    'core.deltaBaseCacheLimit': String(Math.floor(processBudget().ceiling / 4)),
    'pack.threads': '2',
    'http.lowSpeedLimit': '1',
    // A server may take a while to pack a large repository.
    'http.lowSpeedTime': String(Math.ceil(readStallMs(context) / 500)),
    ...(flagOf(field(json, 'insecureSkipTLS')) && { 'http.sslVerify': 'false' }),
    // A submodule on another server doesn't get the password.
    ...(origin && (user || password) && { [`http.${origin}/.extraHeader`]: header }),
  };
}

/** `init` may have a read-only root, and has no volume at /tmp. */
function privateFolder({ paths }: StoreContext): string {
  try {
    return mkdtempSync(join(paths.temporary, 'git-'));
  } catch {
    return mkdtempSync(join(paths.shared, 'git-'));
  }
}

function sshVariables(json: Json, key: string, write: Write, context: StoreContext): Variables {
  const { env } = context;
  const folders = env('PATH').split(delimiter);
  const ssh = folders.map((folder) => join(folder, 'ssh')).find((path) => existsSync(path));
  if (ssh === undefined) return {};
  const isChecked = !flagOf(field(json, 'insecureIgnoreHostKey'));
  const defaults = [join(env('HOME'), '.ssh/known_hosts'), '/etc/ssh/ssh_known_hosts'];
  const known = env('SSH_KNOWN_HOSTS')
    ? env('SSH_KNOWN_HOSTS').split(delimiter)
    : [...defaults, write('known_hosts', WELL_KNOWN_HOSTS)];
  const seconds = Math.ceil(readStallMs(context) / 1000);
  const identity = key && write('key', [key.replaceAll('\r', '').trim()]);
  // git needs a shell to give ssh options, and the image has none. So this file is both the
  // program that git starts and, through its first line, that program's configuration.
  const lines = [
    `#!${ssh} -F`,
    'User git',
    'BatchMode yes',
    'LogLevel ERROR',
    `ConnectTimeout ${seconds}`,
    `ServerAliveInterval ${Math.ceil(seconds / 3)}`,
    'HostKeyAlgorithms +ssh-rsa',
    'PubkeyAcceptedKeyTypes +ssh-rsa',
    'UserKnownHostsFile /dev/null',
    `GlobalKnownHostsFile ${isChecked ? known.map(quoted).join(' ') : '/dev/null'}`,
    `StrictHostKeyChecking ${isChecked ? 'yes' : 'no'}`,
    ...(identity ? ['IdentitiesOnly yes', `IdentityFile ${quoted(identity)}`] : []),
  ];
  return { GIT_SSH: write('ssh', lines, 0o700), GIT_SSH_VARIANT: 'ssh', ...standInUser(write) };
}

function quoted(path: string): string {
  return JSON.stringify(path);
}

/** ssh refuses to run as a UID that /etc/passwd lacks, and a pod may have any. */
function standInUser(write: Write): Variables {
  try {
    userInfo();
    return {};
  } catch {
    const gid = process.getgid?.();
    return {
      LD_PRELOAD: 'libnss_wrapper.so',
      NSS_WRAPPER_PASSWD: write('passwd', [`argo:x:${process.getuid?.()}:${gid}::/:/sbin/nologin`]),
      NSS_WRAPPER_GROUP: write('group', [`argo:x:${gid}:`]),
    };
  }
}
