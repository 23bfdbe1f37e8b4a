import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { NO_METADATA } from '../support/stores/context.ts';
import { makeRepositories, startGitHttp } from '../support/stores/git-servers.ts';
import { serve } from '../support/stores/proxy.ts';
import { windowsPod } from './support/pod.ts';
import { needsTool } from './support/processes.ts';

// The protocols are tested on Linux. This shows that each driver and its checksum's code load here.
test('each store gives its object', async (t) => {
  const md5 = createHash('md5').update('123456789').digest('base64');
  const { url } = await serve(t, ({ url: path }, response) => {
    if (path.startsWith('/storage/') && !path.includes('alt=media'))
      return response.end('{"name":"key","size":"9"}');
    // The published check values of these CRCs.
    const sums = {
      'x-goog-hash': 'crc32c=4waSgw==',
      'x-oss-hash-crc64ecma': '11051210869376104954',
    };
    response.writeHead(200, { ...sums, 'content-md5': md5, 'content-length': 9 }).end('123456789');
  });
  const secret = { name: 'store', key: 'key' };
  const object = { bucket: 'bucket', key: 'key' };
  const locations = {
    gcs: object,
    oss: { ...object, endpoint: url, accessKeySecret: secret, secretKeySecret: secret },
    azure: { endpoint: `${url}/account`, container: 'box', blob: 'key', accountKeySecret: secret },
    artifactory: { url: `${url}/key`, usernameSecret: secret, passwordSecret: secret },
  };
  const artifacts = Object.entries(locations).map(([name, location]) => ({
    name,
    path: `/in/${name}`,
    [name]: location,
  }));
  const env = { ...NO_METADATA, STORAGE_EMULATOR_HOST: url };
  const pod = await windowsPod(t, { inputs: { artifacts } }, { env, init: false });
  pod.write('argo/secret/store/key', btoa('key'));
  const { code, stderr } = await pod.init().ended();
  expect(code, stderr).toBe(0);
  for (const { name } of artifacts)
    expect(pod.read(`argo/inputs/artifacts/${name}`)).toBe('123456789');
});

test('a git input is cloned with its password and submodules, each file as it was committed', async (t) => {
  needsTool(t, 'git/cmd/git.exe');
  const { url } = await startGitHttp(t, makeRepositories(t).root);
  const git = {
    repo: `${url}/app`,
    revision: 'topic',
    usernameSecret: { name: 'git', key: 'user' },
    passwordSecret: { name: 'git', key: 'password' },
  };
  const artifacts = [{ name: 'code', path: '/in/code', git }];
  const pod = await windowsPod(t, { inputs: { artifacts } }, { init: false });
  pod.write('argo/secret/git/user', 'me');
  pod.write('argo/secret/git/password', 'hidden');
  const { code, stderr } = await pod.init().ended();
  expect(code, stderr).toBe(0);
  const read = (name) => pod.read(`argo/inputs/artifacts/code/${name}`);
  expect(['file', 'lib/deep/file', 'script'].map(read)).toEqual(['topic', 'deep', '$Id$\n']);
});
