import { describe, expect, test } from 'vitest';
import { annotated, asNode } from '../support/checkpoints.ts';
import { needsLab, tool } from '../support/cluster/api.ts';
import { windowsPod } from './support/pod.ts';

const { LAB_S3_ENDPOINT, LAB_S3_BUCKET, LAB_S3_ACCESS_KEY, LAB_S3_SECRET_KEY } = process.env;

function s3(key) {
  const [accessKeySecret, secretKeySecret] = ['user', 'password'].map((key) => ({
    name: 'store',
    key,
  }));
  return {
    endpoint: LAB_S3_ENDPOINT,
    bucket: LAB_S3_BUCKET,
    insecure: true,
    accessKeySecret,
    secretKeySecret,
    key,
  };
}

async function podWithStore(t, template, env) {
  needsLab(t);
  const pod = await windowsPod(t, template, { env, init: false });
  pod.write('argo/secret/store/user', LAB_S3_ACCESS_KEY);
  pod.write('argo/secret/store/password', LAB_S3_SECRET_KEY);
  return pod;
}

async function download(key, file) {
  const user = `${LAB_S3_ACCESS_KEY}:${LAB_S3_SECRET_KEY}`;
  const url = `http://${LAB_S3_ENDPOINT}/${LAB_S3_BUCKET}/${encodeURI(key)}`;
  const signed = [
    '--aws-sigv4',
    'aws:amz:us-east-1:s3',
    '--user',
    user,
    '-H',
    'x-amz-content-sha256: UNSIGNED-PAYLOAD',
  ];
  expect(await tool('curl', '-fsS', ...signed, '-o', file, url)).toMatchObject({ code: 0 });
  return file;
}

describe.concurrent('artifacts', () => {
  test.for(['the container', 'a volume'])(
    'in %s are saved with / in keys and names, and load again',
    async (place, t) => {
      const prefix = `windows-${crypto.randomUUID()}`;
      const artifacts = [
        { name: 'tar' },
        { name: 'zip', archive: { zip: {} } },
        { name: 'plain', archive: { none: {} } },
      ];
      const pod = await podWithStore(t, {
        container: { volumeMounts: [{ name: 'data', mountPath: '/data' }] },
        archiveLocation: { archiveLogs: true, s3: s3(prefix) },
        outputs: { artifacts },
      });
      const isOnVolume = place === 'a volume';
      for (const artifact of artifacts)
        artifact.path = isOnVolume ? 'C:\\data\\out' : `${pod.root}\\out`;
      pod.write(`${isOnVolume ? 'mainctrfs/data/' : ''}out/sub/é.txt`, 'content');
      expect(await pod.init().ended()).toMatchObject({ code: 0 });
      const wait = await pod.wait();
      expect(await pod.emissary(['cmd', '/c', 'echo', 'logged']).ended()).toMatchObject({
        code: 0,
        stderr: '',
      });
      expect(await wait.ended()).toMatchObject({ code: 0 });

      const saved = (await pod.result()).outputs.artifacts;
      const keys = Object.fromEntries(
        saved.map(({ name, s3 }) => [name, s3.key.replace(prefix, '')]),
      );
      expect(keys).toEqual({
        tar: '/tar.tgz',
        zip: '/zip.zip',
        plain: '/out',
        'main-logs': '/main.log',
      });
      await download(`${prefix}/out/sub/é.txt`, pod.path('plain'));
      await download(`${prefix}/main.log`, pod.path('log'));
      expect([pod.read('plain'), pod.read('log')]).toEqual(['content', 'logged\r\n']);
      const archive = await download(`${prefix}/tar.tgz`, pod.path('tar.tgz'));
      const listing = await tool('tar', '--quoting-style=literal', '-tvf', archive);
      // A Linux step must be able to enter the folders.
      expect(listing.stdout).toMatch(/^drwx.* out\ndrwx.* out\/sub\n-rw.* out\/sub\/é.txt\n$/);

      const inputs = saved.slice(0, 3).map(({ name, archive, s3: { key } }) => ({
        name,
        archive,
        path: `C:\\in\\${name}`,
        s3: s3(key),
      }));
      inputs.push({ name: 'raw', path: '/data/raw.txt', raw: { data: 'text' } });
      // The controller doesn't see that this is on the volume, and mounts it by itself.
      inputs.push({ name: 'drive', path: 'C:\\data\\drive.txt', raw: { data: 'text' } });
      const container = { volumeMounts: [{ name: 'data', mountPath: '/data' }] };
      const next = await podWithStore(t, { container, inputs: { artifacts: inputs } });
      next.write('mainctrfs/data/.keep', '');
      expect(await next.init().ended()).toMatchObject({ code: 0 });
      for (const { name } of artifacts)
        expect(next.read(`argo/inputs/artifacts/${name}/sub/é.txt`)).toBe('content');
      expect(next.read('mainctrfs/data/raw.txt')).toBe('text');
      expect(next.read('argo/inputs/artifacts/drive')).toBe('text');
    },
  );
});

test('a cache is given to the next step', async (t) => {
  const folder = `windows-${crypto.randomUUID()}`;
  const template = {
    ...annotated({ 'deps.cache': `${folder}/cache`, 'deps.cache-files': 'src/*.lock' }),
    archiveLocation: { s3: s3(`${folder}/pod`) },
    outputs: { artifacts: [{ name: 'deps', path: 'deps' }] },
  };
  const run = async (name) => {
    const pod = await podWithStore(t, template);
    expect(await pod.init().ended()).toMatchObject({ code: 0 });
    pod.write('src/é.lock', 'v1');
    pod.write(`deps/sub/${name}`, 'content');
    const wait = await pod.wait();
    const main = await pod
      .emissary(['cmd', '/c', 'echo %ARGOEXEC_CACHE_DEPS%& type deps\\sub\\é.txt'])
      .ended();
    await wait.ended();
    return main.stdout.split(/\s+/);
  };
  expect(await run('é.txt')).toEqual(['miss', 'content']);
  expect(await run('other.txt')).toEqual(['hit', 'content']);
});

test("a checkpoint is given to the step's next attempt", async (t) => {
  const folder = `windows-${crypto.randomUUID()}`;
  const template = {
    name: 'train',
    retryStrategy: { limit: '1' },
    // Each of these pods has a workflow of its own.
    ...annotated({ 'ckpt.checkpoint': '200ms', 'ckpt.checkpoint-key': `${folder}/resumed` }),
    archiveLocation: { s3: s3(`${folder}/pod`) },
    outputs: { artifacts: [{ name: 'ckpt', path: 'ckpt' }] },
  };
  const attempt = async (node) => {
    const pod = await podWithStore(t, template, asNode(node));
    expect(await pod.init().ended()).toMatchObject({ code: 0 });
    return [pod, await pod.wait()];
  };
  const [first, wait] = await attempt('flow(0)');
  const main = first.emissary(['probe', 'idle']);
  await main.ready();
  first.write('ckpt/sub/é.txt', 'state');
  await wait.printed('saved an artifact');
  for (const each of [wait, main]) each.terminate();

  const [second] = await attempt('flow(1)');
  const shown = await second.emissary(['cmd', '/c', 'type', 'ckpt\\sub\\é.txt']).ended();
  expect(shown, shown.stderr).toMatchObject({ code: 0, stdout: 'state' });
});
