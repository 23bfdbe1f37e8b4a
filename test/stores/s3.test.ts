import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { fetchAwsKeys } from '../../src/stores/credentials/aws-chain.ts';
import { readAddress } from '../../src/stores/s3/address.ts';
import { xmlText } from '../../src/stores/xml.ts';
import { scratchFolder } from '../support/process.ts';
import {
  certificate,
  chunksOf,
  loadBytes,
  fetchBytes,
  fetchText,
  locationOf,
  MIB,
  noise,
  put,
  shared,
  storePod,
  sumOf,
} from '../support/stores/context.ts';
import { faultProxy, first, serve, tunnelProxy } from '../support/stores/proxy.ts';
import {
  askMinio,
  ossArtifact,
  PASSWORD,
  s3Artifact,
  startMinio,
  startOss,
  USER,
} from '../support/stores/servers.ts';
import { carriesBytes, isData, storeSuite } from '../support/stores/suite.ts';
import { obstacleToMinio as obstacle } from '../support/stores/tools.ts';

const KMS = { MINIO_KMS_SECRET_KEY: `master:${noise(32).toString('base64')}` };
const minio = shared((t) => startMinio(t, { env: KMS }));
const oss = shared(async (t) => startOss(t, await minio()));
const secureMinio = shared(async (t) => {
  const tls = certificate(t, 'IP:127.0.0.1,DNS:store.test,DNS:bucket.store.test');
  const env = { MINIO_SITE_REGION: 'eu-north-1', MINIO_DOMAIN: 'store.test' };
  return { ...tls, port: await startMinio(t, { tls, env }) };
});
const SMALL_PARTS = { ARTIFACT_S3_UPLOAD_PART_SIZE_MIB: '5' };
const LARGE = noise(21 * MIB);

afterEach(() => vi.unstubAllEnvs());

const openUploads = (bucket) => async (key) => {
  const { status, body } = await askMinio(
    await minio(),
    'GET',
    `/${bucket}/?uploads&prefix=${key}`,
  );
  expect(status).toBe(200);
  return String(body).split('<UploadId>').length - 1;
};

async function setUp(t, more, env) {
  t.skip(obstacle !== undefined, obstacle);
  const proxy = await faultProxy(t, await minio());
  const pod = storePod(t, env);
  return { proxy, pod, store: await pod.open(s3Artifact(pod, proxy.port, more)) };
}

const headersOf = async (path) => (await askMinio(await minio(), 'HEAD', path)).headers;

describe('S3', () => {
  storeSuite({
    server: minio,
    artifactFor: s3Artifact,
    partSize: 5 * MIB,
    openUploads: openUploads('bucket'),
    obstacle,
  });

  test('accepts a completed upload whose answer was lost', async (t) => {
    const { store, proxy } = await setUp(t);
    const isCompletion = ({ method, url }) => method === 'POST' && url.includes('uploadId');
    proxy.fault = first(1, isCompletion, { losesAnswer: true });
    await put(store, 'lost', LARGE);
    expect(proxy.seen.filter(isCompletion)).toHaveLength(2);
    expect(sumOf(await fetchBytes(store, 'lost'))).toBe(sumOf(LARGE));
  });

  test('takes no older object of the same size for an upload that the store has lost', async (t) => {
    const { store, proxy } = await setUp(t, {}, SMALL_PARTS);
    await put(store, 'older', noise(6 * MIB));
    const answers = [
      { status: 503 },
      { status: 404, body: '<Error><Code>NoSuchUpload</Code></Error>' },
    ];
    proxy.fault = ({ method, url }) =>
      method === 'POST' && url.includes('uploadId') ? answers.shift() : undefined;
    await expect(put(store, 'older', noise(6 * MIB, 2))).rejects.toThrow('NoSuchUpload');
  });

  test('sends up to 16 MiB in one request, whether or not it knows the size', async (t) => {
    const { store, proxy } = await setUp(t);
    await put(store, 'one', LARGE.subarray(0, 16 * MIB));
    await store.write('one', chunksOf(LARGE.subarray(0, 16 * MIB)), {
      size: 2 ** 30,
      isExact: false,
    });
    expect(proxy.seen.filter(({ url }) => url.includes('upload'))).toEqual([]);
  });

  test('works, and still checks, where the newer checksum headers are refused', async (t) => {
    const { store, proxy } = await setUp(t, {}, SMALL_PARTS);
    const isNewer = ({ headers }) =>
      Object.keys(headers).some((name) => name.startsWith('x-amz-checksum'));
    for (const bytes of [noise(2 * MIB), noise(6 * MIB)]) {
      const flips = [
        first(1, carriesBytes, { flipsRequestAt: 9 }),
        first(1, ({ method, url }) => method === 'GET' && url.endsWith('plain'), {
          flipsAnswerAt: 9,
        }),
      ];
      proxy.fault = (request) =>
        isNewer(request) ? { status: 501 } : (flips[0](request) ?? flips[1](request));
      await put(store, 'plain', bytes);
      expect(sumOf(await loadBytes(store, 'plain'))).toBe(sumOf(bytes));
    }
    expect(proxy.seen.filter(isNewer).map(({ method }) => method)).toEqual([
      'PUT',
      'PUT',
      'HEAD',
      'POST',
    ]);
  });

  test("checks another program's object by its ETag, though its parts are uneven", async (t) => {
    const { store, proxy } = await setUp(t);
    await put(store, 'first', '');
    const send = async (method, query, body) =>
      askMinio(await minio(), method, `/bucket/uneven?${query}`, { body });
    const id = xmlText(String((await send('POST', 'uploads')).body), 'UploadId');
    const ends = [0, 5 * MIB, 10 * MIB + 7, 10 * MIB + 9];
    let list = '';
    for (const number of [1, 2, 3]) {
      const { headers } = await send(
        'PUT',
        `partNumber=${number}&uploadId=${id}`,
        LARGE.subarray(ends[number - 1], ends[number]),
      );
      list += `<Part><PartNumber>${number}</PartNumber><ETag>${headers.etag}</ETag></Part>`;
    }
    await send(
      'POST',
      `uploadId=${id}`,
      `<CompleteMultipartUpload>${list}</CompleteMultipartUpload>`,
    );
    proxy.fault = first(1, isData, { flipsAnswerAt: 9 });
    expect(sumOf(await loadBytes(store, 'uneven'))).toBe(sumOf(LARGE.subarray(0, ends[3])));
  });

  test('sets the storage class and tags of an object in parts', async (t) => {
    const { store } = await setUp(t, {}, SMALL_PARTS);
    await put(store, 'tagged', noise(6 * MIB), {
      storageClass: 'REDUCED_REDUNDANCY',
      tags: { team: 'a b' },
      contentType: 'text/csv',
    });
    expect(await headersOf('/bucket/tagged')).toMatchObject({
      'x-amz-storage-class': 'REDUCED_REDUNDANCY',
      'content-type': 'text/csv',
    });
    expect(String((await askMinio(await minio(), 'GET', '/bucket/tagged?tagging')).body)).toContain(
      '<Key>team</Key><Value>a b<',
    );
  });

  test('retries an error that comes with the status 200', async (t) => {
    const { store, proxy } = await setUp(t);
    const fault = { status: 200, body: '<Error><Code>InternalError</Code></Error>' };
    proxy.fault = first(
      1,
      ({ method, url }) => method === 'POST' && url.includes('uploadId'),
      fault,
    );
    await put(store, 'late-error', LARGE);
    expect(await store.stat('late-error')).toMatchObject({ size: LARGE.length });
  });

  test('reads over several connections when one is slow', async (t) => {
    const { store, proxy } = await setUp(t);
    const bytes = noise(45 * MIB + 1);
    await put(store, 'slow', bytes);
    let [open, most] = [0, 0];
    proxy.fault = (request) => {
      most = Math.max(most, ++open);
      setTimeout(() => open--, 300);
      return request.method === 'GET' ? { delayMs: 300 } : undefined;
    };
    expect(sumOf(await fetchBytes(store, 'slow'))).toBe(sumOf(bytes));
    expect(most).toBeGreaterThan(3);
  });

  test('obeys the upload settings, and warns of a bad one', async (t) => {
    const env = { ARTIFACT_S3_UPLOAD_PART_SIZE_MIB: '7', ARTIFACT_S3_UPLOAD_THREADS: 'many' };
    const { store, proxy, pod } = await setUp(t, {}, env);
    await put(store, 'sized', LARGE);
    const parts = proxy.seen.filter(({ url }) => url.includes('partNumber'));
    expect(parts.map(({ headers }) => headers['content-length'] / MIB).sort()).toEqual([7, 7, 7]);
    expect(pod.warnings).toMatchObject([{ value: 'many' }]);
  });

  test('types an object by its key, and leaves an encoded one as it is stored', async (t) => {
    const { store } = await setUp(t);
    await put(store, 'report.HTML', 'x');
    expect((await headersOf('/bucket/report.HTML'))['content-type']).toBe(
      'text/html; charset=utf-8',
    );
    const headers = { 'content-encoding': 'gzip' };
    await askMinio(await minio(), 'PUT', '/bucket/encoded', { headers, body: 'as stored' });
    expect(await fetchText(store, 'encoded')).toBe('as stored');
  });

  test.for([
    [
      { bucket: 'absent', createBucketIfNotPresent: undefined },
      /NoSuchBucket.*createBucketIfNotPresent/,
    ],
    [
      { accessKeySecret: { name: 'store', key: 'password' } },
      /InvalidAccessKeyId.*check the credentials/,
    ],
    [
      { accessKeySecret: { name: 'store', key: 'no' } },
      'key "no" of the secret "store": no such file',
    ],
    [{ accessKeySecret: { name: '..', key: 'user' } }, 'is not a valid name'],
    [{ accessKeySecret: undefined }, /failed to get AWS credentials.*IAM role/],
    [{ endpoint: 'http://127.0.0.1' }, 'leave out http://'],
    [{ addressingStyle: 'dns' }, 'neither path nor virtual-hosted'],
  ])('explains %j', async ([more, message], t) => {
    t.skip(obstacle !== undefined, obstacle);
    await expect(setUp(t, more).then(({ store }) => put(store, 'x', 'x'))).rejects.toThrow(message);
  });

  test.for([
    ['locked', {}, 'AES256'],
    ['keyed', { kmsKeyId: 'master', kmsEncryptionContext: '{ "a": "b" }' }, 'aws:kms'],
  ])('creates the bucket %s with locking and encryption', async ([bucket, options, kind], t) => {
    const { store } = await setUp(t, {
      bucket,
      createBucketIfNotPresent: { objectLocking: true },
      encryptionOptions: { enableEncryption: true, ...options },
    });
    await put(store, 'large', LARGE);
    expect(await headersOf(`/${bucket}/large`)).toMatchObject({
      'x-amz-server-side-encryption': kind,
    });
    const setting = async (name) =>
      String((await askMinio(await minio(), 'GET', `/${bucket}/?${name}`)).body);
    expect(await setting('encryption')).toContain(kind);
    expect(await setting('object-lock')).toContain('Enabled');
  });
});

describe('S3 over TLS, in another region', () => {
  async function open(t, more, env) {
    t.skip(obstacle !== undefined, obstacle);
    const server = await secureMinio();
    const pod = storePod(t, env?.(server));
    const caSecret = pod.secret('ca', server.cert);
    return pod.open(s3Artifact(pod, server.port, { insecure: false, caSecret, ...more?.(pod) }));
  }

  test.for([
    ['caSecret', undefined],
    ['SSL_CERT_FILE', ({ certFile }) => ({ SSL_CERT_FILE: certFile })],
    ['SSL_CERT_DIR', ({ folder }) => ({ SSL_CERT_DIR: folder })],
  ])('trusts %s, and finds the region', async ([name, env], t) => {
    const more = () => env && { caSecret: undefined };
    await put(await open(t, more, env), name, name);
    // A new store starts with HEAD, whose refusal has no body to name the region.
    expect(await fetchText(await open(t, more, env), name)).toBe(name);
  });

  test('refuses an unknown certificate, and a wrong region', async (t) => {
    const stranger = await open(t, () => ({ caSecret: undefined }));
    await expect(stranger.stat('x')).rejects.toThrow('self-signed certificate');
    const lost = await open(t, () => ({ region: 'us-west-2' }));
    await expect(put(lost, 'x', 'x')).rejects.toThrow('is in the region eu-north-1');
  });

  test('reaches a virtual host through a proxy', async (t) => {
    t.skip(obstacle !== undefined, obstacle);
    await put(await open(t), 'first', '');
    const proxy = await tunnelProxy(t, (await secureMinio()).port);
    const more = () => ({ endpoint: 'store.test', addressingStyle: 'virtual-hosted' });
    const store = await open(t, more, () => ({ HTTPS_PROXY: proxy.url.replace('//', '//me:pw@') }));
    await put(store, 'virtual', LARGE);
    expect(sumOf(await fetchBytes(await open(t), 'virtual'))).toBe(sumOf(LARGE));
    expect(proxy.seen[0]).toEqual({
      target: 'bucket.store.test:443',
      authorization: `Basic ${btoa('me:pw')}`,
    });
  });

  test("encrypts with a customer's key, which a reader needs", async (t) => {
    const withKey = (password) => (pod) => ({
      encryptionOptions: {
        enableEncryption: true,
        serverSideCustomerKeySecret: pod.secret('sse', password),
      },
    });
    const store = await open(t, withKey('right'));
    await put(store, 'secret', LARGE);
    expect(sumOf(await fetchBytes(store, 'secret'))).toBe(sumOf(LARGE));
    await expect(fetchBytes(await open(t, withKey('wrong')), 'secret')).rejects.toThrow('403');
    await expect(fetchBytes(await open(t), 'secret')).rejects.toThrow('Server Side Encryption');
  });
});

describe('S3 credentials', () => {
  const NO_KEYS = { accessKeySecret: undefined, secretKeySecret: undefined };
  const ROOT_KEYS = { AWS_ACCESS_KEY_ID: USER, AWS_SECRET_ACCESS_KEY: PASSWORD };

  /** Temporary keys that MinIO's STS gives its root user. */
  async function temporaryKeys(t) {
    const pod = storePod(t, {
      ...ROOT_KEYS,
      AWS_ENDPOINT_URL_STS: `http://127.0.0.1:${await minio()}`,
    });
    const identity = { roleARN: 'arn:aws:iam::1:role/any', region: '', bucketRegion: '', ca: [] };
    return fetchAwsKeys(identity, pod.context);
  }

  test('takes a rotated secret and its session token after a refusal', async (t) => {
    const { pod, proxy } = await setUp(t);
    const keys = await temporaryKeys(t);
    const sessionTokenSecret = pod.secret('token', 'expired');
    const store = await pod.open(s3Artifact(pod, proxy.port, { sessionTokenSecret }));
    await expect(put(store, 'rotated', 'x')).rejects.toThrow(/token/i);
    pod.secret('user', keys.accessKeyId);
    pod.secret('password', keys.secretAccessKey);
    pod.secret('token', keys.sessionToken);
    await put(store, 'rotated', 'x');
    expect(proxy.seen.at(-1).headers['x-amz-security-token']).toBe(keys.sessionToken);
  });

  test.for([
    [{ useSDKCreds: true }, false],
    [{ roleARN: 'arn:aws:iam::1:role/any' }, true],
  ])("builds %j on the SDK's chain", async ([more, isTemporary], t) => {
    const { store, proxy, pod } = await setUp(t, { ...NO_KEYS, ...more });
    pod.env.AWS_ENDPOINT_URL_STS = proxy.url;
    Object.assign(pod.env, ROOT_KEYS);
    await put(store, 'chained', 'x');
    expect('x-amz-security-token' in proxy.seen.at(-1).headers).toBe(isTemporary);
  });

  test.for([{}, { useSDKCreds: true }])('renews a web identity with %j', async (more, t) => {
    const { store, pod } = await setUp(t, { ...NO_KEYS, ...more });
    const keys = await temporaryKeys(t);
    const forms = [];
    const sts = await serve(t, async (request, response) => {
      if (forms.push(new URLSearchParams(await text(request))) === 1)
        return response.writeHead(503).end();
      response.end(
        '<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>' +
          `<AccessKeyId>${keys.accessKeyId}</AccessKeyId><SecretAccessKey>${keys.secretAccessKey}</SecretAccessKey>` +
          `<SessionToken>${keys.sessionToken}</SessionToken><Expiration>${new Date().toISOString()}</Expiration>` +
          '</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>',
      );
    });
    const file = join(scratchFolder(t), 'token');
    const variables = {
      AWS_WEB_IDENTITY_TOKEN_FILE: file,
      AWS_ROLE_ARN: 'role',
      AWS_ENDPOINT_URL_STS: sts.url,
    };
    Object.assign(pod.env, variables);
    for (const token of ['one', 'two']) {
      writeFileSync(file, token);
      await put(store, 'web', 'x');
      expect(Object.fromEntries(forms.at(-1))).toMatchObject({
        WebIdentityToken: token,
        RoleArn: 'role',
      });
    }
  });

  test.for(['AWS_CONTAINER_CREDENTIALS_FULL_URI', 'AWS_EC2_METADATA_SERVICE_ENDPOINT'])(
    'asks the service at %s',
    async (variable, t) => {
      const { store, pod, proxy } = await setUp(t, NO_KEYS);
      const keys = await temporaryKeys(t);
      const answer = JSON.stringify({
        AccessKeyId: keys.accessKeyId,
        SecretAccessKey: keys.secretAccessKey,
        Token: keys.sessionToken,
        Expiration: keys.expiration,
      });
      const service = await serve(t, ({ url }, response) =>
        response.end(/token$|credentials\/$/.test(url) ? 'name' : answer),
      );
      const variables = {
        AWS_EC2_METADATA_SERVICE_ENDPOINT: service.url,
        AWS_EC2_METADATA_DISABLED: 'false',
      };
      Object.assign(pod.env, variables, { [variable]: service.url });
      await put(store, 'role', 'x');
      expect(proxy.seen.at(-1).headers['x-amz-security-token']).toBe(keys.sessionToken);
    },
  );
});

test.for([
  ['s3.amazonaws.com', 'b', 'https://b.s3.dualstack.eu-west-1.amazonaws.com', ''],
  ['s3.amazonaws.com:443', 'a.b', 'https://s3.dualstack.eu-west-1.amazonaws.com/a.b', ''],
  ['s3-external-1.amazonaws.com', 'b', 'https://b.s3.dualstack.eu-west-1.amazonaws.com', ''],
  [
    's3-us-west-2.amazonaws.com',
    'b',
    'https://b.s3.dualstack.eu-west-1.amazonaws.com',
    'us-west-2',
  ],
  [
    's3.us-gov-west-1.amazonaws.com',
    'b',
    'https://b.s3.dualstack.eu-west-1.amazonaws.com',
    'us-gov-west-1',
  ],
  [
    's3-fips.us-east-2.amazonaws.com',
    'b',
    'https://b.s3-fips.us-east-2.amazonaws.com',
    'us-east-2',
  ],
  ['s3-accelerate.amazonaws.com', 'b', 'https://b.s3-accelerate.amazonaws.com', ''],
  [
    'bucket.vpce-1.s3.us-east-2.vpce.amazonaws.com',
    'b',
    'https://bucket.vpce-1.s3.us-east-2.vpce.amazonaws.com/b',
    'us-east-2',
  ],
  ['storage.googleapis.com', 'b', 'https://b.storage.googleapis.com', ''],
  ['minio:9000', 'b', 'https://minio:9000/b', ''],
])('addresses a bucket at %s named %s', ([endpoint, bucket, expected, region]) => {
  const address = readAddress(locationOf({ s3: { endpoint, bucket, key: 'k' } }));
  const { url, root } = address.locate('eu-west-1');
  expect([url.origin + root, address.region]).toEqual([expected, region]);
});

describe('OSS', () => {
  const server = async () => (await oss()).port;
  storeSuite({
    server,
    artifactFor: ossArtifact,
    partSize: 5 * MIB,
    smallPages: ({ url }) => ({ url: `${url}&max-keys=2` }),
    openUploads: openUploads('oss'),
    obstacle,
  });

  test("sets a lifecycle rule for each artifact's key", async (t) => {
    t.skip(obstacle !== undefined, obstacle);
    const pod = storePod(t);
    const front = await startOss(t, await minio(), { token: 'inline' });
    const lifecycleRule = { markInfrequentAccessAfterDays: 3, markDeletionAfterDays: 9 };
    for (const key of ['one', 'two']) {
      const store = await pod.open(
        ossArtifact(pod, front.port, { key, lifecycleRule, securityToken: 'inline' }),
      );
      await Promise.all(['a', 'b'].map((name) => put(store, `${key}/${name}`, 'x')));
    }
    const id = createHash('sha256').update('two').digest('hex');
    expect(front.rules).toHaveLength(2);
    expect(front.rules[1]).toMatch(
      new RegExp(`<ID>${id}</ID><Prefix>two<.*<Expiration><Days>9<.*<Days>3<`),
    );
  });

  test("uses Alibaba's default chain", async (t) => {
    t.skip(obstacle !== undefined, obstacle);
    vi.stubEnv('ALIBABA_CLOUD_ECS_METADATA_DISABLED', 'true');
    vi.stubEnv('ALIBABA_CLOUD_ACCESS_KEY_ID', USER);
    vi.stubEnv('ALIBABA_CLOUD_ACCESS_KEY_SECRET', PASSWORD);
    const pod = storePod(t);
    const store = await pod.open(
      ossArtifact(pod, await server(), { useSDKCreds: true, accessKeySecret: undefined }),
    );
    await put(store, 'chained', 'x');
    expect(await fetchText(store, 'chained')).toBe('x');
  });
});
