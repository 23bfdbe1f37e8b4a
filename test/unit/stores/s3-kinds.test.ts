// What S3's many kinds do differently, by their documentation. None of them can run here.
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { OptionRefused } from '../../../src/stores/store-error.ts';
import {
  certificate,
  chunksOf,
  fetchText,
  keysUnder,
  MIB,
  noise,
  put,
  storePod,
} from '../../support/stores/context.ts';
import { plainS3, refusal } from '../../support/stores/plain-s3.ts';
import { tunnelProxy } from '../../support/stores/proxy.ts';
import {
  azureArtifact,
  gcsArtifact,
  ossArtifact,
  s3Artifact,
} from '../../support/stores/servers.ts';

const s3 = (pod, port, more) =>
  s3Artifact(pod, port, { region: 'here', createBucketIfNotPresent: undefined, ...more });
const oss = (pod, port, more) =>
  ossArtifact(pod, port, { createBucketIfNotPresent: false, ...more });

async function storeWith(t, quirk, artifactFor = s3) {
  const server = await plainS3(t, { quirk });
  const pod = storePod(t);
  return { ...server, store: await pod.open(artifactFor(pod, server.port)) };
}

/** Every tunnel ends on loopback, at a server that has a certificate for `hosts` alone. */
async function onAws(t, hosts, fields, quirk) {
  const tls = certificate(t, hosts.map((host) => `DNS:${host}`).join());
  const server = await plainS3(t, { tls, quirk });
  const pod = storePod(t, {
    HTTPS_PROXY: (await tunnelProxy(t, server.port)).url,
    SSL_CERT_FILE: tls.certFile,
  });
  return {
    ...server,
    store: await pod.open(s3(pod, 0, { insecure: false, region: '', ...fields })),
  };
}

test.for([
  ['answers', { body: '<LocationConstraint>eu-west-1</LocationConstraint>' }],
  ['refuses', { ...refusal(403, 'AccessDenied'), headers: { 'x-amz-bucket-region': 'eu-west-1' } }],
])(
  "AWS is reached only at the endpoint and in the bucket's region, if it %s ?location",
  async ([, answer], t) => {
    const hosts = ['bucket.s3.amazonaws.com', 'bucket.s3.dualstack.eu-west-1.amazonaws.com'];
    const quirk = ({ query }) => (query.has('location') ? answer : undefined);
    const { store, seen } = await onAws(t, hosts, { endpoint: 's3.amazonaws.com' }, quirk);
    expect(await store.stat('a')).toBeUndefined();
    expect([seen[0].headers.host, seen.at(-1).headers.host]).toEqual(hosts);
    expect(seen.at(-1).headers.authorization).toContain('/eu-west-1/s3/');
  },
);

test.for([
  { endpoint: 's3express-control.us-west-2.amazonaws.com' },
  { endpoint: 's3express-usw2-az1.us-west-2.amazonaws.com' },
  { endpoint: 's3.amazonaws.com', region: 'us-west-2' },
])('a directory bucket at %j is used in its zone, in one session', async (fields, t) => {
  const bucket = 'fast--usw2-az1--x-s3';
  const keys = `<AccessKeyId>brief</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>${new Date(Date.now() + 300_000).toISOString()}</Expiration>`;
  const quirk = ({ query, headers }) => {
    if (headers['content-md5']) return refusal(501, 'NotImplemented');
    if (query.has('session'))
      return {
        body: `<CreateSessionResult><Credentials>${keys}</Credentials></CreateSessionResult>`,
      };
  };
  const host = `${bucket}.s3express-usw2-az1.us-west-2.amazonaws.com`;
  const { store, seen } = await onAws(t, [host], { bucket, ...fields }, quirk);
  await put(store, 'a', 'x');
  expect([await store.probe('b'), await fetchText(store, 'a')]).toEqual([true, 'x']);
  const [opening, ...rest] = seen.map(({ headers }) => headers);
  expect(opening.authorization).toMatch(/=store-user\/\d+\/us-west-2\/s3express\//);
  for (const headers of rest) {
    expect(headers.authorization).toMatch(
      /=brief\/\d+\/us-west-2\/s3express\/.*x-amz-s3session-token/,
    );
    expect([headers['x-amz-s3session-token'], headers['x-amz-security-token']]).toEqual([
      't',
      undefined,
    ]);
  }
});

test('a directory bucket without a region is refused by name', async (t) => {
  const pod = storePod(t);
  const fields = { endpoint: 's3.amazonaws.com', bucket: 'fast--usw2-az1--x-s3', region: '' };
  await expect(pod.open(s3(pod, 0, fields))).rejects.toThrow(
    'region is required for a directory bucket',
  );
});

test('R2 gets each object once, never with two checksums', async (t) => {
  const { store, seen } = await storeWith(t, ({ headers }) =>
    headers['content-md5'] && headers['x-amz-checksum-crc32']
      ? refusal(400, 'InvalidRequest')
      : undefined,
  );
  for (const key of ['a', 'b']) await put(store, key, key);
  expect(seen.map(({ key }) => key)).toEqual(['/bucket/a', '/bucket/b']);
});

test('a first upload that a store took damaged, ignoring its checksums, is sent again', async (t) => {
  const { store, seen } = await storeWith(
    t,
    (request) => void (seen.length === 1 && (request.body[0] ^= 1)),
  );
  await put(store, 'a', 'x');
  expect(await fetchText(store, 'a')).toBe('x');
});

test('an object that will grow needs no parts, and a refused append is not tried again', async (t) => {
  const { store, seen, uploads } = await storeWith(t, ({ query }) =>
    query.has('partNumber') ? refusal(403, 'AccessDenied', 'kms:Decrypt') : undefined,
  );
  await put(store, 'log', noise(6 * MIB), { willGrow: true });
  for (let round = 0; round < 2; round++)
    expect(await store.append('log', 6 * MIB, chunksOf(noise(1)), 1)).toBe(false);
  expect([seen.filter(({ query }) => query.has('uploads')).length, uploads.size]).toEqual([1, 0]);
});

test("the completion has the whole object's CRC", async (t) => {
  const { store, seen } = await storeWith(t);
  const bytes = noise(16 * MIB + 1);
  await put(store, 'a', bytes);
  expect(Buffer.from(seen.at(-1).headers['x-amz-checksum-crc32'], 'base64').readUInt32BE()).toBe(
    crc32(bytes),
  );
});

test.for([
  ['OSS', oss, 'Cg+/='],
  ['S3', s3, 'Cg%2B%2F%3D'],
])("%s gets its listing's token back as it means it", async ([, artifactFor, token], t) => {
  const more =
    '<IsTruncated>true</IsTruncated><NextContinuationToken>Cg%2B%2F%3D</NextContinuationToken>';
  const quirk = ({ query }) => ({
    body: `<ListBucketResult><EncodingType>url</EncodingType>${query.has('continuation-token') ? '' : more}</ListBucketResult>`,
  });
  const { store, seen } = await storeWith(t, quirk, artifactFor);
  await keysUnder(store, 'a/');
  expect(seen[1].query.get('continuation-token')).toBe(token);
});

test('a probe leaves nothing under a policy that allows neither an abort nor a delete', async (t) => {
  const { store, uploads, objects } = await storeWith(t, ({ method }) =>
    method === 'DELETE' ? refusal(403, 'AccessDenied') : undefined,
  );
  expect([await store.probe('a'), uploads.size, objects.size]).toEqual([true, 0, 0]);
});

test('an Azure SAS that may only create passes a probe, and stores a live log, without blocks', async (t) => {
  const sas = (pod, port) =>
    azureArtifact(pod, port, { accountKeySecret: pod.secret('sas', '?sv=1&sp=c&sig=x') });
  const { store, objects } = await storeWith(
    t,
    ({ query }) =>
      query.has('comp') ? refusal(403, 'AuthorizationPermissionMismatch') : undefined,
    sas,
  );
  expect([await store.probe('a'), objects.size]).toEqual([true, 0]);
  await put(store, 'log', noise(5 * MIB), { willGrow: true });
  expect(objects.size).toBe(1);
});

const BOTH = { storageClass: 'COLD', tags: { a: 'b' } };
const hasClass = ({ headers, body }) => /COLD/.test(JSON.stringify(headers) + body);

test.for([
  ['s3', 'storageClass', s3, refusal(400, 'InvalidStorageClass')],
  [
    's3',
    'tags',
    s3,
    refusal(403, 'AccessDenied', 'not authorized to perform: s3:PutObjectTagging'),
  ],
  ['s3', undefined, s3, refusal(403, 'AccessDenied', 'Access Denied')],
  ['oss', 'tags', oss, refusal(400, 'InvalidTaggingFormat')],
  ['azure', 'storageClass', azureArtifact, refusal(400, 'InvalidBlobTier')],
  [
    'gcs',
    'storageClass',
    gcsArtifact,
    { status: 400, body: '{"error":{"message":"Invalid storage class"}}' },
  ],
])(
  '%s refuses the option %s in a write and in a probe',
  async ([, option, artifactFor, answer], t) => {
    const passed = { headers: { etag: 'x', location: 'http://store/upload' } };
    const { store } = await storeWith(
      t,
      (request) => (hasClass(request) ? answer : passed),
      artifactFor,
    );
    for (const attempt of [() => put(store, 'a', 'x', BOTH), () => store.probe('a', BOTH)]) {
      const error = await attempt().catch((thrown) => thrown);
      expect([error instanceof OptionRefused, error.option]).toEqual([true, option]);
    }
  },
);

test("a probe doesn't blame the options for a write that is refused without them too", async (t) => {
  const { store } = await storeWith(t, () => refusal(403, 'AccessDenied'));
  await expect(store.probe('a', BOTH)).rejects.toThrow(/^403 AccessDenied/);
});

const web = (auth) => (pod, port) => ({
  http: { url: `http://127.0.0.1:${port}/a`, auth: auth(pod.secret('x', 'x')) },
});

test.for([
  ['s3.secretKeySecret is missing', (pod, port) => s3(pod, port, { secretKeySecret: undefined })],
  ['s3.accessKeySecret is missing', (pod, port) => s3(pod, port, { accessKeySecret: undefined })],
  [
    's3.secretKeySecret names an empty value',
    (pod, port) => s3(pod, port, { secretKeySecret: pod.secret('none', '\n') }),
  ],
  ['oss.secretKeySecret is missing', (pod, port) => oss(pod, port, { secretKeySecret: undefined })],
  [
    'http.auth.basicAuth.passwordSecret is missing',
    web((usernameSecret) => ({ basicAuth: { usernameSecret } })),
  ],
  [
    'http.auth.oauth2.clientSecretSecret is missing',
    web((clientIDSecret) => ({ oauth2: { clientIDSecret } })),
  ],
  [
    'http.auth.clientCert.clientKeySecret is missing',
    web((clientCertSecret) => ({ clientCert: { clientCertSecret } })),
  ],
])('the error leads with "%s"', async ([start, artifactFor], t) => {
  const denied = storeWith(t, () => refusal(403, 'AccessDenied'), artifactFor);
  await expect(denied.then(({ store }) => store.stat('a'))).rejects.toThrow(
    new RegExp(`^artifact.${start}`),
  );
});
