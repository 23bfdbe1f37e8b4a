import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadInputs } from '../../src/artifacts/load/load.ts';
import { readTemplate } from '../../src/pod/template.ts';
import { cloneRepository } from '../../src/stores/git/git.ts';
import { startRelay } from '../../src/stores/git/relay.ts';
import { createClient } from '../../src/stores/wire.ts';
import { scratchFolder } from '../support/process.ts';
import { certificate, locationOf, shared, storePod } from '../support/stores/context.ts';
import {
  addParent,
  git,
  makeRepositories,
  obstacleToSshd,
  startGitHttp,
  startSshd,
} from '../support/stores/git-servers.ts';
import { faultProxy, first, serve } from '../support/stores/proxy.ts';

const NO_SECRETS = { usernameSecret: undefined, passwordSecret: undefined };
const repositories = shared(makeRepositories);
const server = shared((t) => startGitHttp(t, repositories().root));
const sshd = shared(startSshd);

async function clone(t, fields, pod = storePod(t)) {
  const folder = join(scratchFolder(t), 'work');
  const usual = {
    repo: `${(await server()).url}/app`,
    usernameSecret: pod.secret('user', 'me'),
    passwordSecret: pod.secret('password', 'hidden'),
    disableSubmodules: true,
  };
  try {
    await cloneRepository(locationOf({ git: { ...usual, ...fields } }), folder, pod.context);
  } finally {
    expect(readdirSync(pod.context.paths.temporary)).toEqual([]);
  }
  return {
    has: (name) => existsSync(join(folder, name)),
    read: (name) => readFileSync(join(folder, name), 'utf8'),
    git: (...args) => git(folder, ...args),
  };
}

async function cloneParent(t, settings, links) {
  const name = addParent(
    repositories().root,
    `[submodule "lib"]\npath = lib\n${settings}\n`,
    links,
  );
  return clone(t, { repo: `${(await server()).url}/${name}`, disableSubmodules: false });
}

test('clones the default branch with its submodules, and keeps no password', async (t) => {
  const work = await clone(t, { disableSubmodules: false, branch: 'topic' });
  expect(['file', 'lib/file', 'lib/deep/file'].map(work.read)).toEqual(['two', 'lib', 'deep']);
  expect(work.git('status', '-sb')).toBe('## main...origin/main');
  expect(work.read('.git/config')).not.toMatch(/hidden|Basic/);
});

test.for([
  [{ revision: 'v1' }, 'one'],
  [{ revision: 'main~1' }, 'one'],
  [{ revision: 'origin/topic', depth: 1 }, 'topic'],
  [{ revision: 'refs/pull/1/head' }, 'pull'],
])('checks out %j, detached', async ([fields, text], t) => {
  const work = await clone(t, fields);
  expect([work.read('file'), work.has('lib/file')]).toEqual([text, false]);
  expect(work.git('status', '-sb')).toBe('## HEAD (no branch)');
  expect(work.git('branch', '--list', 'topic')).toBe('topic');
});

test.for([
  [{ revision: 'topic' }, 'topic', 'topic...origin/topic'],
  [{ revision: 'refs/heads/main', depth: 1 }, 'two', 'main...origin/main'],
  [{ revision: 'topic', singleBranch: true, branch: 'main' }, 'topic', 'topic'],
  [{ revision: 'pr', fetch: ['refs/pull/1/head:refs/heads/pr'] }, 'pull', 'pr'],
])('leaves HEAD on the branch that %j names', async ([fields, text, status], t) => {
  const work = await clone(t, fields);
  expect([work.read('file'), work.git('status', '-sb')]).toEqual([text, `## ${status}`]);
});

test('clones one branch to a depth, and fetches a commit beyond it', async (t) => {
  const fields = { singleBranch: true, branch: 'topic', depth: 1 };
  const work = await clone(t, fields);
  expect(work.git('log', '--branches', '--remotes', '--format=%s')).toBe('topic');
  expect((await clone(t, { ...fields, revision: repositories().first })).read('file')).toBe('one');
});

test('keeps the tags of other branches in a clone of one', async (t) => {
  const work = await clone(t, { singleBranch: true, branch: 'topic', depth: 1 });
  expect(work.git('tag')).toBe('v1');
});

test('writes files as they were committed, whatever .gitattributes says', async (t) => {
  const work = await clone(t, { disableSubmodules: false });
  expect(['script', 'lib/script'].map(work.read)).toEqual(['$Id$\n', '$Id$\n']);
  expect(work.git('-C', 'lib', 'check-attr', 'ident', 'script')).toBe('script: ident: set');
});

test.for([
  ['as a rule', {}, false],
  ['with no /tmp to write to', { hasNoTmp: true }, false],
  ['unless told to', { ARGOEXEC_GIT_CLONE_IN_PLACE: 'true' }, true],
])('lets git work on no volume, %s', async ([, { hasNoTmp, ...variables }, isInPlace], t) => {
  const pod = storePod(t, variables);
  const { paths } = pod.context;
  const volume = join(paths.mainVolumes, 'work');
  for (const folder of [volume, paths.shared]) mkdirSync(folder, { recursive: true });
  if (hasNoTmp) paths.temporary = '/dev/null/tmp';
  const { port } = await startGitHttp(t, repositories().root, { isPublic: true });
  const proxy = await faultProxy(t, port);
  const seen = [];
  proxy.fault = () => void seen.push(...readdirSync(volume, { recursive: true }));
  const value = {
    container: { volumeMounts: [{ name: 'work', mountPath: '/work' }] },
    inputs: {
      artifacts: [{ name: 'source', path: '/work/source', git: { repo: `${proxy.url}/deep` } }],
    },
  };
  await loadInputs(readTemplate({ value, at: 'template' }), pod.context);
  expect(seen.some((name) => name.endsWith('.git/config'))).toBe(isInPlace);
  expect(readFileSync(join(volume, 'source/file'), 'utf8')).toBe('deep');
});

test('gives an empty repository for an empty remote', async (t) => {
  const repo = `${(await server()).url}/empty`;
  const work = await clone(t, { repo, revision: 'start' });
  expect(work.git('remote', 'get-url', 'origin')).toBe(repo);
  expect(work.git('branch', '--show-current')).toBe('start');
});

test.for([
  [{ revision: 'absent' }, 'revision "absent" was not found'],
  [{ revision: '--help' }, 'revision "--help" was not found'],
  [{ fetch: ['--all'] }, "couldn't find remote ref --all"],
  [{ singleBranch: true }, 'single branch mode without a branch specified'],
  [{ passwordSecret: undefined }, '401 Unauthorized (check usernameSecret and passwordSecret)'],
])('explains %j', async ([fields, message], t) => {
  await expect(clone(t, fields)).rejects.toThrow(message);
});

test("retries a broken clone, and ends in Go's words with no password", async (t) => {
  const proxy = await faultProxy(t, (await server()).port);
  const faults = [
    first(1, () => true, { status: 503 }),
    first(1, ({ method }) => method === 'POST', { cutAfter: 20 }),
  ];
  proxy.fault = (request) => faults[0](request) ?? faults[1](request);
  expect((await clone(t, { repo: `${proxy.url}/app` })).read('file')).toBe('two');
  proxy.goDown();
  const repo = `${proxy.url.replace('//', '//me:hidden@')}/app`;
  const pod = storePod(t, { ARGOEXEC_STORE_RETRY_TIMEOUT: '0s' });
  const { message } = await clone(t, { repo }, pod).catch((error) => error);
  expect(message).toContain('connect: connection refused');
  expect(message).not.toContain('hidden');
});

test('checks the certificate unless told not to', async (t) => {
  const tls = certificate(t);
  const repo = `${(await startGitHttp(t, repositories().root, { tls })).url}/app`;
  await expect(clone(t, { repo })).rejects.toThrow('certificate');
  expect((await clone(t, { repo, insecureSkipTLS: true })).read('file')).toBe('two');
  const trusting = storePod(t, { SSL_CERT_FILE: tls.certFile });
  expect((await clone(t, { repo }, trusting)).read('file')).toBe('two');
});

test('trusts a CA file that holds only an intermediate, or only the leaf', async (t) => {
  const root = certificate(t);
  const file = (name) => join(root.folder, name);
  const issue = (name, [cert, key], extension) => {
    const kind = ['-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes'];
    const fields = ['-subj', `/CN=${name}`, '-addext', extension, '-CA', cert, '-CAkey', key];
    const made = [file(`${name}.crt`), file(`${name}.key`)];
    const files = ['-out', made[0], '-keyout', made[1]];
    execFileSync('openssl', ['req', ...kind, ...fields, ...files], { stdio: 'ignore' });
    return made;
  };
  const middle = issue('middle', [root.certFile, file('private.key')], 'keyUsage=keyCertSign');
  const leaf = issue('leaf', middle, 'subjectAltName=IP:127.0.0.1');
  const [cert, key, chain] = [...leaf, middle[0]].map((path) => readFileSync(path, 'utf8'));
  const { url } = await startGitHttp(t, repositories().root, { tls: { cert: cert + chain, key } });
  for (const [SSL_CERT_FILE] of [middle, leaf]) {
    const work = await clone(t, { repo: `${url}/app` }, storePod(t, { SSL_CERT_FILE }));
    expect(work.read('file')).toBe('two');
  }
});

describe('a password', () => {
  /** A server that needs none, and the credentials that it was sent. */
  async function otherServer(t) {
    const { port } = await startGitHttp(t, repositories().root, { isPublic: true });
    const { url, seen } = await faultProxy(t, port);
    return { url, sent: () => [...new Set(seen.map(({ headers }) => headers.authorization))] };
  }

  function redirectTo(t, url) {
    return serve(t, (request, response) => {
      const isKnown = request.headers.authorization === `Basic ${btoa('me:hidden')}`;
      response.writeHead(isKnown ? 302 : 401, { location: url + request.url }).end();
    });
  }

  test.for([
    ['a secret', (url) => ({ repo: url })],
    ['the URL', (url) => ({ ...NO_SECRETS, repo: url.replace('//', '//me:hidden@') })],
  ])('in %s does not follow a redirect to another server', async ([, fieldsFor], t) => {
    const other = await otherServer(t);
    const { url } = await redirectTo(t, other.url);
    const work = await clone(t, { ...fieldsFor(`${url}/app`), disableSubmodules: false });
    expect([work.read('lib/deep/file'), other.sent()]).toEqual(['deep', [undefined]]);
  });

  test('is said to be withheld when the other server asks for one', async (t) => {
    const { url } = await redirectTo(t, (await server()).url);
    await expect(clone(t, { repo: `${url}/app` })).rejects.toThrow('it got no password');
  });

  test('follows a redirect on its own server', async (t) => {
    const { server: own, url } = await startGitHttp(t, repositories().root);
    const [handler] = own.listeners('request');
    own.removeAllListeners('request').on('request', (request, response) => {
      if (!request.url.startsWith('/old/')) return handler(request, response);
      return response.writeHead(301, { location: request.url.replace('old', 'app') }).end();
    });
    const work = await clone(t, { repo: `${url}/old` });
    expect([work.read('file'), work.git('remote', 'get-url', 'origin')]).toEqual([
      'two',
      `${url}/old`,
    ]);
  });

  test("does not go to a submodule's server", async (t) => {
    const other = await otherServer(t);
    const work = await cloneParent(t, `url = ${other.url}/lib`);
    expect([work.read('lib/deep/file'), other.sent()]).toEqual(['deep', [undefined]]);
  });

  test('is not lent to another process that finds the relay', async (t) => {
    const { url, seen } = await faultProxy(t, (await server()).port);
    using relay = await startRelay(createClient(storePod(t).context), {
      origin: url,
      authorization: 'Basic x',
    });
    const [, own] = /^url\.(.*)\.insteadOf$/.exec(Object.keys(relay.configuration)[0]);
    const { status } = await fetch(`${url.replace('http://', own)}/app/info/refs`);
    expect([status, seen]).toEqual([403, []]);
  });
});

describe('a submodule', () => {
  test.for(['', 'file://'])(
    "is refused if it is on the executor's disk, as %sPATH",
    async (scheme, t) => {
      await expect(cloneParent(t, `url = ${scheme}${repositories().root}/lib`)).rejects.toThrow(
        "a submodule's URL must be an http, https, ssh or git address",
      );
    },
  );

  test('is checked out against the advice of .gitmodules, and beside a link that it omits', async (t) => {
    const work = await cloneParent(t, 'url = ../lib\nupdate = none', ['lib', 'stray']);
    expect(work.read('lib/deep/file')).toBe('deep');
  });
});

describe('over SSH', () => {
  async function cloneBySsh(t, fields, { isKnown, key }) {
    t.skip(obstacleToSshd !== undefined, obstacleToSshd);
    const host = await sshd();
    const pod = storePod(t);
    pod.secret('hosts', isKnown ? host.knownHosts : '');
    pod.env.SSH_KNOWN_HOSTS = join(pod.context.paths.secrets, 'store/hosts');
    const sshPrivateKeySecret = pod.secret('key', key ?? host.key.trim());
    const repo = `${host.url}${repositories().root}/app`;
    return clone(t, { repo, sshPrivateKeySecret, ...fields }, pod);
  }

  test('clones from a known host, with submodules', async (t) => {
    const work = await cloneBySsh(t, { disableSubmodules: false }, { isKnown: true });
    expect(work.read('lib/deep/file')).toBe('deep');
  });

  test('refuses an unknown host unless told not to, and a bad key', async (t) => {
    expect((await cloneBySsh(t, { insecureIgnoreHostKey: true }, {})).read('file')).toBe('two');
    await expect(cloneBySsh(t, {}, {})).rejects.toThrow('SSH_KNOWN_HOSTS');
    await expect(cloneBySsh(t, {}, { isKnown: true, key: 'x' })).rejects.toThrow(
      'sshPrivateKeySecret',
    );
  });
});
