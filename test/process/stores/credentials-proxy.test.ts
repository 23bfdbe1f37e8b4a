// Every host of every cloud is one server here, behind a proxy that leads nowhere else.
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { certificateChain } from '../../support/net.ts';
import { scratchFolder } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { NO_METADATA, shared } from '../../support/stores/context.ts';
import { serve, tunnelProxy } from '../../support/stores/proxy.ts';

const HOSTS = [
  'store.test',
  '*.store.test',
  '*.googleapis.com',
  'sts-fips.us-east-2.amazonaws.com',
  'portal.sso.us-east-2.amazonaws.com',
  'login.microsoftonline.com',
  'sts.aliyuncs.com',
];
const chain = shared((t) => certificateChain(t, HOSTS.map((host) => `DNS:${host}`).join()));

const LATER = '2096-01-01T00:00:00Z';
const KEYS = {
  AccessKeyId: 'granted',
  SecretAccessKey: 'hidden',
  AccessKeySecret: 'hidden',
  SecurityToken: 'hidden',
  SessionToken: 'hidden',
  Expiration: LATER,
};
const GRANT = {
  ...KEYS,
  Code: 'Success',
  Credentials: KEYS,
  roleCredentials: {
    accessKeyId: 'granted',
    secretAccessKey: 'hidden',
    sessionToken: 'hidden',
    expiration: 4e12,
  },
  access_token: 'granted-hidden',
  token_type: 'Bearer',
  expires_in: 3600,
};
const object = { bucket: 'bucket', key: 'key', useSDKCreds: true };
const secret = { name: 'store', key: 'url' };
const LOCATIONS = {
  s3: { ...object, endpoint: 'store.test' },
  gcs: { bucket: 'bucket', key: 'key' },
  oss: { ...object, endpoint: 'https://store.test' },
  azure: { endpoint: 'https://store.test', container: 'box', blob: 'key', useSDKCreds: true },
  http: {
    url: 'https://store.test/key',
    auth: {
      oauth2: { tokenURLSecret: secret, clientIDSecret: secret, clientSecretSecret: secret },
    },
  },
};
const FILES = {
  'argo/secret/store/url': 'https://login.store.test/token',
  jwt: 'hidden',
  'federation.json': JSON.stringify({
    type: 'external_account',
    audience: 'pool',
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: 'https://sts.googleapis.com/v1/token',
    credential_source: { file: 'jwt' },
  }),
  'user.json': JSON.stringify({ type: 'authorized_user', refresh_token: 'hidden' }),
  '.aws/config':
    '[profile sso]\nsso_start_url=start\nsso_region=us-east-2\nsso_account_id=1\nsso_role_name=role\n',
  // The SHA-1 of the start URL.
  '.aws/sso/cache/2b020927d3c6eb407223a1baa3d6ce3597a3f88d.json': JSON.stringify({
    accessToken: 'hidden',
    expiresAt: LATER,
  }),
};
const AZURE = {
  AZURE_TOKEN_CREDENTIALS: 'WorkloadIdentityCredential',
  AZURE_TENANT_ID: 'tenant',
  AZURE_CLIENT_ID: 'client',
  AZURE_FEDERATED_TOKEN_FILE: 'jwt',
};

/** Fails once, and then grants in the form of whichever cloud asks. */
function tokenService() {
  let calls = 0;
  return async (request, response) => {
    if (++calls === 1) return response.writeHead(503).end();
    const isXml = (await text(request)).includes('Version=2011');
    const xml = Object.entries(KEYS).map(([name, value]) => `<${name}>${value}</${name}>`);
    response.setHeader('content-type', isXml ? 'text/xml' : 'application/json');
    response.end(isXml ? `<Credentials>${xml.join('')}</Credentials>` : JSON.stringify(GRANT));
  };
}

function answerAsStore({ url, headers }, response) {
  if (!headers.authorization?.includes('granted')) return response.writeHead(403).end();
  const isListing = url.startsWith('/storage/') && !url.includes('alt=media');
  const body = isListing ? '{"name":"key","size":"4"}' : 'data';
  response.writeHead(200, { 'content-length': body.length }).end(body);
}

async function load(t, type, variables, service = tokenService()) {
  const answer = (request, response) =>
    (/^((bucket\.)?store|storage)\./.test(request.headers.host) ? answerAsStore : service)(
      request,
      response,
    );
  const proxy = await tunnelProxy(t, (await serve(t, answer, { tls: chain().tls })).port);
  const root = scratchFolder(t);
  const env = {
    ...NO_METADATA,
    ALIBABA_CLOUD_ECS_METADATA_DISABLED: 'true',
    HOME: root,
    HTTP_PROXY: proxy.url,
    // Go needs no scheme.
    HTTPS_PROXY: new URL(proxy.url).host,
    SSL_CERT_FILE: chain().intermediate.file,
    ARGOEXEC_STORE_RETRY_TIMEOUT: '20s',
    ...variables,
  };
  const artifacts = [{ name: 'a', path: '/a', [type]: LOCATIONS[type] }];
  const pod = await scratchPod(t, { inputs: { artifacts } }, { env, root, init: false });
  for (const [name, content] of Object.entries(FILES)) pod.write(name, content);
  const { code, stderr } = await pod.init({ flags: ['--loglevel', 'debug'] }).ended;
  expect(stderr).not.toContain('hidden');
  const data = code === 0 && pod.read('argo/inputs/artifacts/a');
  return { data, stderr, targets: proxy.seen.map(({ target }) => target) };
}

describe('the built program, behind a proxy and with an intermediate CA', () => {
  test.for([
    [
      's3',
      'sts-fips.us-east-2.amazonaws.com',
      {
        AWS_WEB_IDENTITY_TOKEN_FILE: 'jwt',
        AWS_ROLE_ARN: 'role',
        AWS_REGION: 'us-east-2',
        AWS_USE_FIPS_ENDPOINT: 'true',
      },
    ],
    ['s3', 'portal.sso.us-east-2.amazonaws.com', { AWS_PROFILE: 'sso' }],
    ['gcs', 'sts.googleapis.com', { GOOGLE_APPLICATION_CREDENTIALS: 'federation.json' }],
    ['gcs', 'oauth2.googleapis.com', { GOOGLE_APPLICATION_CREDENTIALS: 'user.json' }],
    ['azure', 'login.microsoftonline.com', AZURE],
    [
      'oss',
      'sts.aliyuncs.com',
      {
        ALIBABA_CLOUD_ROLE_ARN: 'role',
        ALIBABA_CLOUD_OIDC_PROVIDER_ARN: 'provider',
        ALIBABA_CLOUD_OIDC_TOKEN_FILE: 'jwt',
      },
    ],
    ['http', 'login.store.test', {}],
  ])(
    'gets credentials for %s from %s, after a 503, and logs the call',
    async ([type, host, env], t) => {
      const { data, stderr, targets } = await load(t, type, env);
      expect(data, stderr).toBe('data');
      expect(targets).toContain(`${host}:443`);
      expect(stderr).toMatch(new RegExp(`"HTTP answer".* status=200 .*https://${host}/`));
    },
  );

  test.for([
    ['gcs', (host) => ({ GCE_METADATA_HOST: host })],
    ['s3', (host) => ({ AWS_EC2_METADATA_SERVICE_ENDPOINT: host, AWS_EC2_METADATA_DISABLED: '' })],
    ['oss', (host) => ({ ALIBABA_CLOUD_CREDENTIALS_URI: `http://${host}` })],
    [
      'azure',
      (host) => ({
        AZURE_TOKEN_CREDENTIALS: 'ManagedIdentityCredential',
        AZURE_POD_IDENTITY_AUTHORITY_HOST: `http://${host}`,
      }),
    ],
  ])('asks the metadata service of %s without the proxy', async ([type, variablesFor], t) => {
    const { port } = await serve(t, ({ url }, response) =>
      response.end(/api\/token$|credentials\/$/.test(url) ? 'name' : JSON.stringify(GRANT)),
    );
    // This reaches loopback too, but is not exempt from proxies.
    const { data, stderr } = await load(t, type, variablesFor(`0.0.0.0:${port}`));
    expect(data, stderr).toBe('data');
  });

  test("shows Azure's reason for a refusal", async (t) => {
    const refusal = {
      error: 'invalid_client',
      error_description: 'AADSTS70021: No matching record',
    };
    const { data, stderr } = await load(t, 'azure', AZURE, (_request, response) =>
      response.writeHead(400, { 'content-type': 'application/json' }).end(JSON.stringify(refusal)),
    );
    expect([data, stderr]).toEqual([
      false,
      expect.stringMatching(/Error: .*AADSTS70021: No matching/),
    ]);
  });
});
