// Every kind of location under `argoexec run`, which has no pod's folders to rely on.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { obstacleToHadoop, startHadoop } from '../../support/hadoop/hadoop.ts';
import { folderWith, startRun } from '../../support/local-run.ts';
import { NO_METADATA, shared, storePod } from '../../support/stores/context.ts';
import { makeRepositories, startGitHttp } from '../../support/stores/git-servers.ts';
import * as servers from '../../support/stores/servers.ts';
import { obstacleToGcs, obstacleToMinio } from '../../support/stores/tools.ts';

const minio = shared(servers.startMinio);
const oss = async (t) => (await servers.startOss(t, await minio())).port;
const hadoop = async (t) => (await startHadoop(t).startCluster({})).addresses;
const http = (_pod, port) => ({ http: { url: `http://127.0.0.1:${port}/key` } });
const hdfs = (_pod, addresses) => ({ hdfs: { addresses, path: '/tmp/key', hdfsUser: 'alice' } });

/** Runs `script` with one artifact at `data`, and gives what it printed. */
async function run(t, pod, side, artifact, script, container) {
  const folder = folderWith(t, {});
  const step = {
    container: { command: ['sh', '-ec', script], workingDir: folder, ...container?.(folder) },
    volumes: [{ name: 'work', emptyDir: {} }],
    [side]: { artifacts: [{ name: 'data', path: join(folder, 'data'), ...artifact }] },
  };
  const args = ['step.json', '--secrets-dir', pod.context.paths.secrets];
  const env = { ...NO_METADATA, ...pod.env };
  const { code, stderr, result } = await startRun(t, folderWith(t, { 'step.json': step }), args, {
    env,
  }).finished;
  expect(code, stderr).toBe(0);
  return result.outputs.result;
}

test.for([
  ['s3', minio, servers.s3Artifact, obstacleToMinio],
  ['oss', oss, servers.ossArtifact, obstacleToMinio],
  ['azure', servers.startAzurite, servers.azureArtifact],
  ['gcs', servers.startGcs, servers.gcsArtifact, obstacleToGcs],
  ['artifactory', servers.startFileServer, servers.artifactoryArtifact],
  ['http', servers.startFileServer, http],
  ['hdfs', hadoop, hdfs, obstacleToHadoop],
])('saves to %s and loads from it', async ([, start, artifactFor, obstacle], t) => {
  t.skip(obstacle !== undefined, obstacle);
  const pod = storePod(t);
  const location = artifactFor(pod, await start(t));
  await run(t, pod, 'outputs', location, 'mkdir data; echo hi >data/f');
  expect(await run(t, pod, 'inputs', location, 'cat data/f')).toBe('hi');
});

test('loads from git and from raw data', async (t) => {
  const pod = storePod(t);
  const { url } = await startGitHttp(t, makeRepositories(t).root, { isPublic: true });
  expect(await run(t, pod, 'inputs', { git: { repo: `${url}/app` } }, 'cat data/file')).toBe('two');
  expect(await run(t, pod, 'inputs', { raw: { data: 'hi' } }, 'cat data')).toBe('hi');
});

test('loads the whole bucket for the key "/"', async (t) => {
  t.skip(obstacleToMinio !== undefined, obstacleToMinio);
  const pod = storePod(t);
  const location = {
    ...servers.s3Artifact(pod, await minio(), { bucket: 'whole', key: '/' }),
    archive: { none: {} },
  };
  await run(t, pod, 'outputs', location, 'mkdir -p data/sub; echo hi >data/sub/f');
  expect(await run(t, pod, 'inputs', location, 'cat data/sub/f')).toBe('hi');
});

test('gives a missing optional input as a pod does', async (t) => {
  const pod = storePod(t);
  const missing = { optional: true, ...http(pod, await servers.startFileServer(t)) };
  const look = 'if rmdir data; then echo empty; else echo absent; fi';
  expect(await run(t, pod, 'inputs', missing, look)).toBe('empty');
  expect(await run(t, pod, 'inputs', { optional: true }, look)).toBe('absent');
  const onVolume = (mountPath) => ({ volumeMounts: [{ name: 'work', mountPath }] });
  expect(await run(t, pod, 'inputs', missing, look, onVolume)).toBe('absent');
});
