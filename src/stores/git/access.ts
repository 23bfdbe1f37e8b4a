import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { Client } from '../../net/client.ts';
import { DEFAULT_STALL_MS } from '../../net/settings.ts';
import { basicAuthorization } from '../../net/url.ts';
import type { GitLocation } from '../location.ts';
import { privateFolder } from '../private-folder.ts';
import { readSecret } from '../secrets.ts';
import { settingsOf } from '../settings.ts';
import type { StoreContext } from '../store.ts';
import { processBudget } from '../transfer/budget.ts';
import { createClient } from '../wire.ts';
import { WELL_KNOWN_HOSTS } from './known-hosts.ts';
import type { Login, Relay } from './relay.ts';
import { startRelay } from './relay.ts';

type Variables = Record<string, string>;
type Write = (name: string, lines: string[], mode?: number) => string;

/** git's way to its servers. Disposing of it closes the relay, and deletes the files that it names. */
export interface Access extends Disposable, Pick<Relay, 'takeFailure'> {
  variables: Variables;
}

/** A server may be silent for long while it packs a large repository. */
const STALL_FACTOR = 10;

/** No credential is put in git's arguments, its variables or `.git`. */
export async function prepareAccess(location: GitLocation, context: StoreContext): Promise<Access> {
  const { git } = settingsOf(context);
  const { settings } = createClient(context, { isInsecure: location.insecureSkipTLS });
  const client = new Client({
    ...settings,
    stallMs: (settings.stallMs ?? DEFAULT_STALL_MS) * STALL_FACTOR,
  });
  using opened = new DisposableStack();
  const relay = opened.use(await startRelay(client, loginOf(location, context)));
  const folder = opened.use(privateFolder(context.paths)).path;
  const write: Write = (name, lines, mode = 0o600) => {
    writeFileSync(join(folder, name), `${lines.join('\n')}\n`, { mode });
    return join(folder, name);
  };
  // Argo's executor writes each file as it was committed, whatever .gitattributes says.
  mkdirSync(join(folder, 'template/info'), { recursive: true });
  write('template/info/attributes', ['* -text -ident -filter -working-tree-encoding']);
  const variables = {
    ...git.variables,
    GIT_TEMPLATE_DIR: join(folder, 'template'),
    GIT_TERMINAL_PROMPT: '0',
    LC_ALL: 'C',
    ...configurationVariables(relay),
    ...sshVariables(location, write, context),
  };
  const kept = opened.move();
  return { variables, takeFailure: relay.takeFailure, [Symbol.dispose]: () => kept.dispose() };
}

function loginOf(location: GitLocation, { paths }: StoreContext): Login | undefined {
  const user = readSecret(paths, location.usernameSecret);
  const password = readSecret(paths, location.passwordSecret);
  // An SSH address has no origin that an HTTP one could equal.
  const origin = URL.parse(location.repo)?.origin;
  if (origin === undefined || user + password === '') return undefined;
  return { origin, authorization: basicAuthorization(user, password) };
}

function configurationVariables(relay: Relay): Variables {
  const settings = Object.entries({
    // A volume's root may belong to another user.
    'safe.directory': '*',
    'gc.auto': '0',
    'maintenance.auto': 'false',
    'init.defaultBranch': 'master',
    'core.deltaBaseCacheLimit': String(Math.floor(processBudget().ceiling / 4)),
    'pack.threads': '2',
    ...relay.configuration,
  });
  const variables: Variables = { GIT_CONFIG_COUNT: String(settings.length) };
  for (const [index, [key, value]] of settings.entries()) {
    variables[`GIT_CONFIG_KEY_${index}`] = key;
    variables[`GIT_CONFIG_VALUE_${index}`] = value;
  }
  return variables;
}

function sshVariables(location: GitLocation, write: Write, context: StoreContext): Variables {
  const { git, network } = settingsOf(context);
  const { PATH = '', HOME = '' } = git.variables;
  const key = readSecret(context.paths, location.sshPrivateKeySecret);
  const ssh = PATH.split(delimiter)
    .map((folder) => join(folder, process.platform === 'win32' ? 'ssh.exe' : 'ssh'))
    .find((path) => existsSync(path));
  if (ssh === undefined) return {};
  const isChecked = !location.insecureIgnoreHostKey;
  const defaults = [join('/', HOME, '.ssh/known_hosts'), '/etc/ssh/ssh_known_hosts'];
  const known = git.knownHosts
    ? git.knownHosts.split(delimiter)
    : [...defaults, write('known_hosts', WELL_KNOWN_HOSTS)];
  const seconds = Math.ceil((network.stallMs ?? DEFAULT_STALL_MS) / 1000);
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
  // Git for Windows has a shell, and can't start a script by its first line's options.
  if (process.platform === 'win32')
    return { GIT_SSH_COMMAND: `ssh -F '${write('ssh', lines).replaceAll("'", "'\\''")}'` };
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
