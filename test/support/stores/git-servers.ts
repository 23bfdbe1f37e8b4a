import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { isRoot, requirePackages } from '../../../scripts/build/tools.ts';
import { urlHost } from '../listen.ts';
import { scratchFolder } from '../process.ts';
import { serve } from './proxy.ts';
import { startServer } from './servers.ts';

const PLAIN = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1' };

export function git(cwd, ...args) {
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.test'];
  return execFileSync('git', [...author, ...args], { cwd, env: PLAIN, encoding: 'utf8' }).trim();
}

/**
 * A folder of repositories. In `app`, `file` holds "one" at the tag v1, "two" on main, "topic" on
 * that branch and "pull" at refs/pull/1/head. Its submodule `lib` has the submodule `deep`.
 */
export function makeRepositories(t) {
  const root = scratchFolder(t);
  const commit = (name, text) => {
    writeFileSync(join(root, name, 'file'), text);
    writeFileSync(join(root, name, 'script'), '$Id$\n');
    writeFileSync(join(root, name, '.gitattributes'), 'script ident eol=crlf');
    git(join(root, name), '-c', 'core.safecrlf=false', 'add', 'file', 'script', '.gitattributes');
    git(join(root, name), 'commit', '-qm', text);
    return git(join(root, name), 'rev-parse', 'HEAD');
  };
  const link = (name, child, hash) => {
    const section = `[submodule "${child}"]\npath = ${child}\nurl = ../${child}\n`;
    writeFileSync(join(root, name, '.gitmodules'), section);
    git(join(root, name), 'update-index', '--add', '--cacheinfo', `160000,${hash},${child}`);
    git(join(root, name), 'add', '.gitmodules');
  };
  for (const name of ['app', 'lib', 'deep', 'empty']) git(root, 'init', '-qb', 'main', name);
  link('lib', 'deep', commit('deep', 'deep'));
  link('app', 'lib', commit('lib', 'lib'));
  const app = join(root, 'app');
  const first = commit('app', 'one');
  git(app, 'tag', 'v1');
  for (const [ref, text] of [
    ['refs/heads/topic', 'topic'],
    ['refs/pull/1/head', 'pull'],
  ]) {
    git(app, 'update-ref', ref, commit('app', text));
    git(app, 'reset', '-q', '--soft', first);
  }
  commit('app', 'two');
  return { root, first };
}

/** Adds a repository to `root`, with `gitmodules` as that file and a link to `lib`'s commit at each path. */
export function addParent(root, gitmodules, paths = ['lib']) {
  const folder = mkdtempSync(join(root, 'parent-'));
  const hash = git(join(root, 'lib'), 'rev-parse', 'HEAD');
  git(folder, 'init', '-qb', 'main');
  writeFileSync(join(folder, '.gitmodules'), gitmodules);
  git(folder, 'add', '.gitmodules');
  for (const path of paths)
    git(folder, 'update-index', '--add', '--cacheinfo', `160000,${hash},${path}`);
  git(folder, 'commit', '-qm', 'parent');
  return basename(folder);
}

/** git's own CGI program, for the user `me` with the password `hidden` unless it `isPublic`. */
export function startGitHttp(t, root, { isPublic = false, ...options } = {}) {
  const handler = async (request, response) => {
    if (!isPublic && request.headers.authorization !== `Basic ${btoa('me:hidden')}`) {
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    }
    const [PATH_INFO, QUERY_STRING = ''] = request.url.split('?');
    const env = {
      ...PLAIN,
      PATH_INFO,
      QUERY_STRING,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: request.headers['git-protocol'],
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers['content-type'],
    };
    const backend = spawn('git', ['http-backend'], { env, stdio: ['pipe', 'pipe', 'ignore'] });
    request.pipe(backend.stdin.on('error', () => {}));
    const output = await buffer(backend.stdout);
    const end = output.indexOf('\r\n\r\n');
    const lines = String(output.subarray(0, end)).split('\r\n');
    const { Status = '200', ...headers } = Object.fromEntries(
      lines.map((line) => line.split(': ')),
    );
    response.writeHead(parseInt(Status), headers).end(output.subarray(end + 4));
  };
  return serve(t, handler, options);
}

export const obstacleToSshd = isRoot() ? undefined : 'needs root for sshd';

/** An sshd that lets root in with `key`, and runs git's commands only. */
export async function startSshd(t, host = '127.0.0.1') {
  requirePackages(['openssh-server']);
  mkdirSync('/run/sshd', { recursive: true });
  const folder = scratchFolder(t);
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  for (const name of ['host', 'user']) {
    execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(folder, name)]);
  }
  const settings = [
    `ListenAddress=${host}`,
    `HostKey=${folder}/host`,
    `AuthorizedKeysFile=${folder}/user.pub`,
    'StrictModes=no',
    'PidFile=none',
    'AuthenticationMethods=publickey',
    'AcceptEnv=GIT_PROTOCOL',
    'ForceCommand=git-shell -c "$SSH_ORIGINAL_COMMAND"',
  ].flatMap((setting) => ['-o', setting]);
  const argvFor = (port) => ['/usr/sbin/sshd', '-De', '-f', '/dev/null', '-p', port, ...settings];
  const port = await startServer(t, argvFor, {}, host);
  return {
    url: `ssh://root@${urlHost(host)}:${port}`,
    key: read('user'),
    knownHosts: `[${host}]:${port} ${read('host.pub')}`,
  };
}
