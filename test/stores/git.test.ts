import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cloneRepository } from '../../src/stores/git/git.ts';
import { scratchFolder } from '../support/process.ts';
import { certificate, locationOf, shared, storePod } from '../support/stores/context.ts';
import {
  git,
  makeRepositories,
  obstacleToSshd,
  startGitHttp,
  startSshd,
} from '../support/stores/git-servers.ts';
import { faultProxy, first } from '../support/stores/proxy.ts';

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

test('clones the default branch with its submodules, and keeps no password', async (t) => {
  const work = await clone(t, { disableSubmodules: false, branch: 'topic' });
  expect(['file', 'lib/file', 'lib/deep/file'].map(work.read)).toEqual(['two', 'lib', 'deep']);
  expect(work.git('status', '-sb')).toBe('## main...origin/main');
  expect(work.read('.git/config')).not.toMatch(/hidden|Basic/);
});

test.for([
  [{ revision: 'topic' }, 'topic'],
  [{ revision: 'v1' }, 'one'],
  [{ revision: 'main~1' }, 'one'],
  [{ revision: 'origin/topic', depth: 1 }, 'topic'],
  [{ revision: 'pr', fetch: ['refs/pull/1/head:refs/heads/pr'] }, 'pull'],
  [{ revision: 'refs/pull/1/head' }, 'pull'],
])('checks out %j, detached', async ([fields, text], t) => {
  const work = await clone(t, fields);
  expect([work.read('file'), work.has('lib/file')]).toEqual([text, false]);
  expect(work.git('status', '-sb')).toBe('## HEAD (no branch)');
  expect(work.git('branch', '--list', 'topic')).toBe('topic');
});

test('clones one branch to a depth, and fetches a commit beyond it', async (t) => {
  const fields = { singleBranch: true, branch: 'topic', depth: 1 };
  const work = await clone(t, fields);
  expect(work.git('log', '--all', '--format=%s')).toBe('topic');
  expect((await clone(t, { ...fields, revision: repositories().first })).read('file')).toBe('one');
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
  [{ passwordSecret: undefined }, 'check usernameSecret and passwordSecret'],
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
  await expect(clone(t, { repo })).rejects.toThrow('SSL_CERT_FILE');
  expect((await clone(t, { repo, insecureSkipTLS: true })).read('file')).toBe('two');
  const trusting = storePod(t, { SSL_CERT_FILE: tls.certFile });
  expect((await clone(t, { repo }, trusting)).read('file')).toBe('two');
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
