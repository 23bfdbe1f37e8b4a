// Answers that no server in the tests gives by itself.
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { parseXml, xmlText } from '../../../src/stores/xml.ts';
import {
  fetchText,
  keysUnder,
  loadBytes,
  locationOf,
  MIB,
  noise,
  put,
  storePod,
  sumOf,
} from '../../support/stores/context.ts';
import { serve } from '../../support/stores/proxy.ts';
import {
  azureArtifact,
  gcsArtifact,
  ossArtifact,
  s3Artifact,
} from '../../support/stores/servers.ts';
import { openStore } from '../../../src/stores/open-store.ts';

const REGIONAL = { region: 'here', createBucketIfNotPresent: undefined };
const s3 = (pod, port) => s3Artifact(pod, port, REGIONAL);
const oss = (pod, port) => ossArtifact(pod, port, { createBucketIfNotPresent: false });

async function storeAt(t, artifactFor, handler, env) {
  const { port } = await serve(t, handler);
  const pod = storePod(t, env);
  return pod.open(artifactFor(pod, port));
}

test.for([
  ['a shorter one', noise(50_000)],
  ['another one', noise(100_000, 2)],
])('refuses a broken download that has no version and goes on as %s', async ([, second], t) => {
  let count = 0;
  const store = await storeAt(
    t,
    (_pod, port) => ({ http: { url: `http://127.0.0.1:${port}/a` } }),
    (_request, response) => {
      if (++count > 1) return response.write(second, () => response.end());
      response.write(noise(100_000).subarray(0, 60_000), () => response.destroy());
    },
  );
  await expect(loadBytes(store, '/a').then(sumOf)).rejects.toThrow('changed while it was read');
});

test("refuses a download that differs from Google's hash, unless that is switched off", async (t) => {
  const handler = ({ url }, response) => {
    response.setHeader('x-goog-hash', 'crc32c=AAAAAQ==');
    response.end(url.includes('alt=media') ? 'wrong' : '{"name":"a","size":"5"}');
  };
  await expect(fetchText(await storeAt(t, gcsArtifact, handler), 'a')).rejects.toThrow(
    'gs://bucket/a is damaged: its crc32c',
  );
  const trusting = await storeAt(t, gcsArtifact, handler, {
    ARGOEXEC_STORE_VERIFY_DOWNLOADS: 'False ',
  });
  expect(await fetchText(trusting, 'a')).toBe('wrong');
});

test('ends a listing whose tokens go round', async (t) => {
  const store = await storeAt(t, s3, ({ url }, response) => {
    const token = `<NextContinuationToken>${url.includes('token=a') ? 'b' : 'a'}</NextContinuationToken>`;
    response.end(`<ListBucketResult><IsTruncated>true</IsTruncated>${token}</ListBucketResult>`);
  });
  await expect(keysUnder(store, 'x/')).rejects.toThrow('the listing repeats itself');
});

test('takes no missing size for 0, and no other folder for the one that it asked for', async (t) => {
  const store = await storeAt(t, s3, (_request, response) =>
    response.end('<ListBucketResult><Contents><Key>d/a</Key></Contents></ListBucketResult>'),
  );
  expect(await Array.fromAsync(store.members('d'))).toEqual([
    { key: 'd/a', name: 'a', size: undefined },
  ]);
  await expect(Array.fromAsync(store.members('e'))).rejects.toThrow('listed "d/a" as part of "e/"');
});

test('reads XML as XML, and none that is unclosed', () => {
  expect(
    xmlText('<s:R xmlns:s="x"><!-- <K>no</K> --><K> a&amp;<![CDATA[<b>]]>&#xe9;</K></s:R>', 'K'),
  ).toBe(' a&<b>é');
  expect(parseXml('<Contents>'.repeat(500_000))).toBeUndefined();
  expect(parseXml('<R><K>a</K>')).toBeUndefined();
});

const OPTIONS = { contentType: 'text/csv', storageClass: 'COLD', tags: { 'a b': 'c&d', e: 'f' } };
const TAGS = 'a%20b=c%26d&e=f';

test.for([
  ['s3', s3, { 'content-type': 'text/csv', 'x-amz-storage-class': 'COLD', 'x-amz-tagging': TAGS }],
  [
    'oss',
    oss,
    { 'content-type': 'text/csv', 'x-oss-storage-class': 'COLD', 'x-oss-tagging': TAGS },
  ],
  [
    'azure',
    azureArtifact,
    { 'x-ms-blob-content-type': 'text/csv', 'x-ms-access-tier': 'COLD', 'x-ms-tags': TAGS },
  ],
])('gives %s the options of a write', async ([, artifactFor, expected], t) => {
  const seen = [];
  const store = await storeAt(t, artifactFor, ({ headers }, response) =>
    response.writeHead(201).end(void seen.push(headers)),
  );
  await put(store, 'a', 'x', OPTIONS);
  expect(seen).toMatchObject([expected]);
});

test('gives gcs the options of a write, under a clean key', async (t) => {
  let fields;
  const store = await storeAt(t, gcsArtifact, async (request, response) => {
    fields = /\{.*\}/.exec(await buffer(request))[0];
    response.end(fields);
  });
  await put(store, './dir//a.txt', 'x', OPTIONS);
  expect(JSON.parse(fields)).toMatchObject({
    name: 'dir/a.txt',
    contentType: 'text/csv',
    storageClass: 'COLD',
    metadata: OPTIONS.tags,
  });
});

const DELETE = { permissions: ['storage.objects.delete'] };
const google =
  (granted, bucket) =>
  ({ url }, response) =>
    url.includes('testPermissions')
      ? response.end(JSON.stringify(granted))
      : response.writeHead(bucket ? 200 : 403).end(JSON.stringify(bucket));
const answer = (status, headers, body) => (_request, response) =>
  response.writeHead(status, { etag: 'x', ...headers }).end(body);
const sas = (rights) => (pod, port) =>
  azureArtifact(pod, port, { accountKeySecret: pod.secret('sas', `?sv=1&sp=${rights}&sig=x`) });

test.for([
  ['gcs, for one who may delete', gcsArtifact, google(DELETE), true],
  ['gcs, for one who may only create', gcsArtifact, google({}), false],
  ['gcs with a retention policy', gcsArtifact, google(DELETE, { retentionPolicy: {} }), false],
  ['azure', sas('rcw'), answer(200), true],
  ['azure, for one who may only create', sas('rc'), answer(200), false],
  ['azure with a legal hold', azureArtifact, answer(200, { 'x-ms-has-legal-hold': 'true' }), false],
  ['oss', oss, answer(404), true],
  [
    'oss with a retention policy',
    oss,
    answer(200, {}, '<WormConfiguration><WormId>1</WormId></WormConfiguration>'),
    false,
  ],
  ['s3', s3, answer(403), true],
])(
  'knows whether an object can be replaced on %s',
  async ([, artifactFor, handler, expected], t) => {
    expect(await (await storeAt(t, artifactFor, handler)).canReplace()).toBe(expected);
  },
);

test("needs neither parts nor a second write on Google's S3 endpoint", async (t) => {
  const stored = [];
  // It is the proxy, so no request leaves this machine.
  const { url } = await serve(t, async (request, response) => {
    const { length } = await buffer(request);
    if (request.method !== 'PUT') return response.writeHead(403).end();
    response.writeHead(200, { etag: 'x' }).end(void stored.push(length));
  });
  const pod = storePod(t, { HTTP_PROXY: url });
  const store = await pod.open(
    s3Artifact(pod, 0, { ...REGIONAL, endpoint: 'storage.googleapis.com' }),
  );
  await put(store, 'a', noise(17 * MIB));
  expect([stored, await store.canReplace()]).toEqual([[17 * MIB], false]);
});

test("warns of a bucket that gives way to the repository's", async (t) => {
  const pod = storePod(t);
  await openStore(locationOf({ s3: { bucket: 'own', key: 'a' } }, s3(pod, 1)), pod.context);
  expect(pod.warnings).toMatchObject([{ named: 'own', used: 'bucket' }]);
});
