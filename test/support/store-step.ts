import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { readTar } from '../../src/archive/read-tar.ts';
import { bytesOf } from '../../src/tree/item.ts';
import { bytesFrom } from './archives.ts';
import { scratchFolder } from './process.ts';
import { scratchPod } from './scratch-pod.ts';
import { fetchBytes, keysUnder, put, shared, storePod } from './stores/context.ts';
import { faultProxy } from './stores/proxy.ts';
import { PASSWORD, s3Artifact, startMinio, USER } from './stores/servers.ts';
import { obstacleToMinio } from './stores/tools.ts';

export const NONE = { archive: { none: {} } };

/**
 * Call this at the top of a test file. It gives a function that makes a `scratchPod` whose archive
 * location is the key `step` in a bucket of its own, behind a `faultProxy`.
 * `templateFor` gets the path of the step's one volume, which commands also know as `volume`.
 * With `beside`, it has the bucket of that other pod.
 */
export function storeSteps() {
  const minio = shared(startMinio);
  let buckets = 0;
  return async (t, templateFor, { archiveLogs, objects = {}, beside, ...options } = {}) => {
    t.skip(obstacleToMinio !== undefined, obstacleToMinio);
    const bucket = beside?.bucket ?? `bucket-${buckets++}`;
    const own = storePod(t);
    const store = await own.open(s3Artifact(own, await minio(), { bucket }));
    for (const [key, bytes] of Object.entries({ 'made-the-bucket': '', ...objects })) {
      await put(store, key, bytes);
    }
    const proxy = await faultProxy(t, await minio());
    const root = scratchFolder(t);
    const volume = join(root, 'volume');
    mkdirSync(join(root, 'mainctrfs', volume), { recursive: true });
    symlinkSync(join(root, 'mainctrfs', volume), volume);
    const archive = { bucket, key: 'step', createBucketIfNotPresent: undefined };
    const template = {
      container: { volumeMounts: [{ name: 'volume', mountPath: volume }] },
      archiveLocation: { archiveLogs, ...s3Artifact(own, proxy.port, archive) },
      ...templateFor(volume),
    };
    const pod = await scratchPod(t, template, { root, ...options, init: false });
    pod.write('argo/secret/store/user', USER);
    pod.write('argo/secret/store/password', PASSWORD);
    if (options.init !== false) {
      const { code, stderr } = await pod.init().ended;
      if (code !== 0) throw new Error(`init failed: ${stderr}`);
    }
    const bytes = async (key) => (await store.stat(key)) && fetchBytes(store, key);
    return Object.assign(pod, {
      template,
      bucket,
      store,
      proxy,
      bytes,
      keys: () => keysUnder(store, 'step'),
      text: async (key) => String((await bytes(key)) ?? ''),
      /** The files of a stored tgz, by name. */
      async untar(key) {
        const files = {};
        for await (const { kind, name, content } of readTar(
          bytesOf(gunzipSync(await bytes(key))),
        )) {
          if (kind === 'file') files[name] = String(await bytesFrom(content));
        }
        return files;
      },
    });
  };
}

export function outputs(...artifacts) {
  return { outputs: { artifacts } };
}

export function inputs(...artifacts) {
  return { inputs: { artifacts } };
}

export function artifactNames(result) {
  return (result?.outputs?.artifacts ?? []).map(({ name }) => name);
}
