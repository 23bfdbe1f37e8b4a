import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { put, shared, storePod } from '../support/stores/context.ts';
import { faultProxy } from '../support/stores/proxy.ts';
import {
  askMinio,
  gcsArtifact,
  s3Artifact,
  startGcs,
  startMinio,
} from '../support/stores/servers.ts';
import { obstacleToGcs, obstacleToMinio } from '../support/stores/tools.ts';

const minio = shared(startMinio);

/** A bucket with versioning, which has two versions of `piece` and one of `piece-2`. */
async function versioned(t, bucket) {
  t.skip(obstacleToMinio !== undefined, obstacleToMinio);
  const port = await minio();
  await askMinio(port, 'PUT', `/${bucket}`);
  const body = '<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>';
  const headers = {
    'content-md5': createHash('md5').update(body).digest('base64'),
    'content-length': String(body.length),
  };
  expect((await askMinio(port, 'PUT', `/${bucket}?versioning=`, { headers, body })).status).toBe(
    200,
  );
  const [pod, proxy] = [storePod(t), await faultProxy(t, port)];
  const store = await pod.open(s3Artifact(pod, proxy.port, { bucket }));
  for (const key of ['piece', 'piece', 'piece-2']) await put(store, key, 'x');
  const versions = async () =>
    String((await askMinio(port, 'GET', `/${bucket}?versions=`)).body).match(/(?<=<Key>)[^<]+/g);
  return { store, proxy, versions };
}

test('a purge on S3 leaves no version and no marker of that key', async (t) => {
  const { store, versions } = await versioned(t, 'purged');
  await store.remove('piece', true);
  expect(await versions()).toEqual(['piece-2']);
});

test('a purge is a plain delete for an account that may not delete versions, which is asked once', async (t) => {
  const { store, proxy, versions } = await versioned(t, 'refused');
  proxy.fault = ({ url }) => (url.includes('versionId') ? { status: 403 } : undefined);
  for (const key of ['piece', 'piece-2']) await store.remove(key, true);
  expect([await store.stat('piece'), await store.stat('piece-2')]).toEqual([undefined, undefined]);
  expect([
    (await versions()).length,
    proxy.seen.filter(({ url }) => url.includes('versionId')).length,
  ]).toEqual([5, 1]);
});

test("a purge on GCS names the object's generation", async (t) => {
  t.skip(obstacleToGcs !== undefined, obstacleToGcs);
  const [pod, proxy] = [storePod(t), await faultProxy(t, await startGcs(t))];
  const store = await pod.open(gcsArtifact(pod, proxy.port));
  await put(store, 'piece', 'x');
  const { version } = await store.stat('piece');
  for (let count = 0; count < 2; count++) await store.remove('piece', true);
  expect(await store.stat('piece')).toBeUndefined();
  expect(proxy.seen.find(({ method }) => method === 'DELETE').url).toContain(
    `?generation=${version}`,
  );
});
