// The vendors' packages are split off and rewritten by the bundler, so the built program must try each.
import { generateKeyPairSync, hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { expect, inject, test } from 'vitest';
import { installedTls } from '../../support/installed-tls.ts';
import { scratchFolder } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { certificate } from '../../support/stores/context.ts';
import { serve, tunnelProxy } from '../../support/stores/proxy.ts';

const AWS_KEYS = { AWS_ACCESS_KEY_ID: 'granted', AWS_SECRET_ACCESS_KEY: 'x' };
const OSS_KEYS = { ALIBABA_CLOUD_ACCESS_KEY_ID: 'granted', ALIBABA_CLOUD_ACCESS_KEY_SECRET: 'x' };
const object = { bucket: 'bucket', key: 'key', useSDKCreds: true };
const LOCATIONS = {
  s3: (host) => ({ ...object, endpoint: host }),
  oss: (host) => ({ ...object, endpoint: `https://${host}` }),
  azure: (host) => ({
    endpoint: `https://${host}`,
    container: 'box',
    blob: 'key',
    useSDKCreds: true,
  }),
};

/** Gives Azure's token, with `more` for the other clouds. */
function serveGrant(t, more, options) {
  const grant = { access_token: 'granted', expires_on: 4e9, token_type: 'Bearer', ...more };
  return serve(t, (_request, response) => response.end(JSON.stringify(grant)), options);
}

/** Loads from a store that takes only the granted credentials. */
async function loadWith(t, type, env) {
  const answer = ({ headers }, response) =>
    response
      .writeHead(headers.authorization?.includes('granted') ? 200 : 403, { 'content-length': 4 })
      .end('data');
  const { port } = await serve(t, answer, { tls: installedTls() });
  return load(
    t,
    { [type]: LOCATIONS[type](`127.0.0.1:${port}`) },
    {
      SSL_CERT_FILE: inject('install').cert,
      AWS_EC2_METADATA_DISABLED: 'true',
      ALIBABA_CLOUD_ECS_METADATA_DISABLED: 'true',
      AZURE_TOKEN_CREDENTIALS: 'ManagedIdentityCredential',
      AZURE_POD_IDENTITY_AUTHORITY_HOST: env.IDENTITY_ENDPOINT,
      IDENTITY_HEADER: 'header',
      ...env,
    },
  );
}

async function load(t, location, env) {
  const artifacts = [{ name: 'a', path: '/a', ...location }];
  const pod = await scratchPod(t, { inputs: { artifacts } }, { env, init: false });
  const { code, stderr } = await pod.init().ended;
  expect(code, stderr).toBe(0);
  return pod.read('argo/inputs/artifacts/a');
}

test.for([
  ['s3', AWS_KEYS],
  ['oss', OSS_KEYS],
  ['azure', {}],
])('the built program gets credentials for %s', async ([type, keys], t) => {
  const identity = await serveGrant(t);
  expect(await loadWith(t, type, { ...keys, IDENTITY_ENDPOINT: identity.url })).toBe('data');
});

test.for([
  ['s3', 'AWS_CONTAINER_CREDENTIALS_FULL_URI'],
  ['oss', 'ALIBABA_CLOUD_CREDENTIALS_URI'],
  ['azure', 'IDENTITY_ENDPOINT'],
])(
  "the credentials of %s may come from a server with the operator's CA",
  async ([type, name], t) => {
    const grant = {
      Code: 'Success',
      AccessKeyId: 'granted',
      AccessKeySecret: 'x',
      SecretAccessKey: 'x',
      SecurityToken: 'x',
      Token: 'x',
      Expiration: '2096-01-01T00:00:00Z',
    };
    const identity = await serveGrant(t, grant, { tls: installedTls() });
    expect(await loadWith(t, type, { [name]: identity.url })).toBe('data');
  },
);

test("an HTTPS proxy may have the operator's CA, beside a certificate that is broken", async (t) => {
  const proxy = await serve(t, (_request, response) => response.end('data'), {
    tls: installedTls(),
  });
  const folder = scratchFolder(t);
  writeFileSync(`${folder}/broken`, '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----');
  const env = {
    HTTP_PROXY: proxy.url,
    SSL_CERT_FILE: inject('install').cert,
    SSL_CERT_DIR: folder,
  };
  expect(await load(t, { http: { url: 'http://store.test/key' } }, env)).toBe('data');
});

test("the built program trades a service account's key for a token", async (t) => {
  const tls = certificate(t, 'DNS:*.googleapis.com');
  const answer = ({ url, headers }, response) => {
    response.setHeader('content-type', 'application/json');
    if (url.endsWith('/token')) return response.end('{"access_token":"granted","expires_in":3600}');
    if (headers.authorization !== 'Bearer granted') return response.writeHead(403).end();
    if (!url.includes('alt=media')) return response.end('{"name":"key","size":"4"}');
    response.setHeader('x-goog-hash', `md5=${hash('md5', 'data', 'base64')}`).end('data');
  };
  const proxy = await tunnelProxy(t, (await serve(t, answer, { tls })).port);
  const gcs = {
    bucket: 'bucket',
    key: 'key',
    serviceAccountKeySecret: { name: 'store', key: 'account' },
  };
  const env = { HTTPS_PROXY: proxy.url, SSL_CERT_FILE: tls.certFile };
  const pod = await scratchPod(
    t,
    { inputs: { artifacts: [{ name: 'a', path: '/a', gcs }] } },
    { env, init: false },
  );
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const private_key = privateKey.export({ type: 'pkcs8', format: 'pem' });
  const account = { type: 'service_account', client_email: 'flows@example.test', private_key };
  pod.write('argo/secret/store/account', JSON.stringify(account));
  const { code, stderr } = await pod.init().ended;
  expect(code, stderr).toBe(0);
  expect(pod.read('argo/inputs/artifacts/a')).toBe('data');
});
