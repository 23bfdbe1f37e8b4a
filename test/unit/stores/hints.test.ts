// Intact objects whose checksums on record are wrong, and damaged ones that must not pass for those.
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import {
  downloadBytes,
  EARLY_PARTS,
  fetchBytes,
  loadBytes,
  MIB,
  noise,
  put,
  storePod,
  sumOf,
} from '../../support/stores/context.ts';
import { md5, plainS3, refusal } from '../../support/stores/plain-s3.ts';
import { faultProxy, first } from '../../support/stores/proxy.ts';
import { azureArtifact, s3Artifact } from '../../support/stores/servers.ts';
import { isData } from '../../support/stores/suite.ts';

const SMALL = noise(1000);
const LARGE = noise(5 * MIB + 1);
const STALE = Buffer.from(md5('old'), 'hex').toString('base64');
const s3 = (pod, port) =>
  s3Artifact(pod, port, { region: 'here', createBucketIfNotPresent: undefined });
const http = (_pod, port) => ({ http: { url: `http://127.0.0.1:${port}/` } });
const sealed = (bytes) => ({
  etag: `"${md5(`sealed${bytes.length}`)}"`,
  'x-amz-server-side-encryption': 'AES256',
});
const wronglyJoined = () => ({
  'x-amz-checksum-crc32': 'AAAAAQ==',
  'x-amz-checksum-type': 'FULL_OBJECT',
});

function open(t, artifactFor, port) {
  const pod = storePod(t, EARLY_PARTS);
  return pod.open(artifactFor(pod, port));
}

test.for([
  ['an ETag that is no MD5', s3, sealed(SMALL)],
  ["Azure's stale MD5", azureArtifact, { etag: '"1"', 'content-md5': STALE }],
  ['the same over plain HTTP', http, { 'x-ms-blob-type': 'BlockBlob', 'content-md5': STALE }],
  ["Artifactory's stale SHA-1", http, { 'x-checksum-sha1': 'a'.repeat(40) }],
])('%s gives way to two readings, on two connections', async ([, artifactFor, headers], t) => {
  const server = await plainS3(t, { quirk: () => ({ headers, body: SMALL }) });
  const store = await open(t, artifactFor, server.port);
  expect(await loadBytes(store, 'a')).toEqual(SMALL);
  const readings = server.seen.filter(({ method }) => method === 'GET');
  expect([readings.length, new Set(readings.map(({ connection }) => connection)).size]).toEqual([
    2, 2,
  ]);
  expect(await fetchBytes(store, 'a')).toEqual(SMALL);
});

test('a damaged reading of an object with a stale hint is not taken', async (t) => {
  const server = await plainS3(t, { quirk: () => ({ headers: sealed(SMALL), body: SMALL }) });
  const proxy = await faultProxy(t, server.port);
  const store = await open(t, s3, proxy.port);
  proxy.fault = first(1, isData, { flipsAnswerAt: 9 });
  expect(await loadBytes(store, 'a')).toEqual(SMALL);
  proxy.fault = first(1, isData, { flipsAnswerAt: 9 });
  await expect(fetchBytes(store, 'a')).rejects.toThrow('is damaged');
});

test.for([
  ['keeps no CRC', SMALL, {}],
  ['encrypts its ETags', SMALL, { describe: sealed }],
  ["joins the parts' CRCs wrongly", LARGE, { describe: wronglyJoined }],
  [
    'also refuses the right CRC of the whole',
    LARGE,
    {
      describe: wronglyJoined,
      quirk: ({ method, headers }) =>
        method === 'POST' && headers['x-amz-checksum-crc32']
          ? refusal(400, 'BadDigest')
          : undefined,
    },
  ],
])(
  'our own object loads from a store that %s, but never with a flipped bit',
  async ([, bytes, quirks], t) => {
    const proxy = await faultProxy(t, (await plainS3(t, quirks)).port);
    const store = await open(t, s3, proxy.port);
    await put(store, 'a', bytes);
    expect(sumOf(await downloadBytes(t, store, 'a'))).toBe(sumOf(bytes));
    proxy.fault = first(Infinity, isData, { flipsAnswerAt: 9 });
    await expect(downloadBytes(t, store, 'a').then(sumOf)).rejects.toThrow('is damaged');
  },
);

test('our note on an object that another program has changed since does no harm', async (t) => {
  const server = await plainS3(t);
  const store = await open(t, s3, server.port);
  await put(store, 'a', SMALL);
  const [object] = server.objects.values();
  object.body = noise(SMALL.length, 2);
  object.headers.etag = `"${md5(object.body)}"`;
  expect(await loadBytes(store, 'a')).toEqual(object.body);
});

test('a gzip file that a server compresses once more loses only that layer', async (t) => {
  const packed = gzipSync(SMALL);
  const headers = { 'content-encoding': 'gzip' };
  const server = await plainS3(t, { quirk: () => ({ headers, body: gzipSync(packed) }) });
  expect(await loadBytes(await open(t, http, server.port), 'a.tgz')).toEqual(packed);
});
