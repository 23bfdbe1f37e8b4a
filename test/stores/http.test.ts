import { readdirSync } from 'node:fs';
import { buffer, text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { seeded } from '../support/process.ts';
import {
  certificate,
  fetchBytes,
  fetchText,
  MIB,
  noise,
  put,
  shared,
  storePod,
  sumOf,
} from '../support/stores/context.ts';
import { serve } from '../support/stores/proxy.ts';
import { artifactoryArtifact, startFileServer } from '../support/stores/servers.ts';
import { storeSuite } from '../support/stores/suite.ts';

const server = shared(startFileServer);
const login = (pod) => ({
  usernameSecret: pod.secret('user', 'me'),
  passwordSecret: pod.secret('password', 'pw'),
});
const echoAuthorization = ({ headers }, response) => response.end(headers.authorization ?? 'none');

describe('any file server', () => {
  const artifactFor = (_pod, port) => ({ http: { url: `http://127.0.0.1:${port}/key` } });
  storeSuite({ server, artifactFor, hasFolders: false, isChecked: false, partSize: MIB });
});

describe('Artifactory', () => {
  storeSuite({
    server,
    artifactFor: artifactoryArtifact,
    hasFolders: false,
    partSize: MIB,
    root: '/artifactory/',
    hasOnlyHints: true,
  });
});

test('sends one GET, with the URL and the headers as they were given', async (t) => {
  const seen = [];
  const { url } = await serve(t, (request, response) => response.end(String(seen.push(request))));
  const headers = [
    { name: 'X-Tag', value: 'a' },
    { name: 'x-tag', value: 'b' },
  ];
  const store = await storePod(t).open({ http: { url: `${url}/a%2Fb%20c?sig=x%2By`, headers } });
  expect(await fetchText(store, '/a/b c')).toBe('1');
  expect(seen).toMatchObject([{ url: '/a%2Fb%20c?sig=x%2By', headers: { 'x-tag': 'a, b' } }]);
  expect(store.describe('/a/b c')).toBe(`${url}/a%2Fb%20c`);
});

test.for([
  ['http', (pod) => ({ auth: { basicAuth: login(pod) } })],
  ['artifactory', login],
])('%s sends a password to its own host only', async ([type, fields], t) => {
  const other = await serve(t, echoAuthorization, { host: '127.0.0.2' });
  const { url } = await serve(t, (request, response) => {
    const location = { '/near': '/here', '/far': other.url }[request.url];
    return location
      ? response.writeHead(302, { location }).end()
      : echoAuthorization(request, response);
  });
  const pod = storePod(t);
  const store = await pod.open({ [type]: { url: `${url}/near`, ...fields(pod) } });
  expect(await fetchText(store, '/near')).toBe(`Basic ${btoa('me:pw')}`);
  expect(await fetchText(store, '/far')).toBe('none');
});

test('sends a large upload where WebHDFS redirects it, and leaves no file', async (t) => {
  const bytes = noise(30 * MIB);
  let stored;
  const dataNode = await serve(t, async (request, response) => {
    if (request.method === 'GET') return response.end(stored);
    stored = await buffer(request);
    response.writeHead(201).end();
  });
  const redirect = (request, response) =>
    response.writeHead(307, { location: dataNode.url + request.url, connection: 'close' }).end();
  const nameNode = await serve(t, redirect);
  nameNode.server.on('checkContinue', redirect);
  const pod = storePod(t);
  const open = (op) => pod.open({ http: { url: `${nameNode.url}/webhdfs/v1/f?op=${op}` } });
  await put(await open('CREATE'), '/webhdfs/v1/f', bytes);
  expect(sumOf(await fetchBytes(await open('OPEN'), '/webhdfs/v1/f'))).toBe(sumOf(bytes));
  expect(readdirSync(pod.context.paths.temporary)).toEqual([]);
});

test.for([
  ['the same bytes', 1],
  ['other bytes', 2],
])('starts over where a server has no ranges, and then sends %s', async ([, seed], t) => {
  let count = 0;
  const { url } = await serve(t, (_request, response) => {
    if (count++ > 0) return response.end(noise(MIB, seed));
    response.write(noise(MIB / 2), () => setTimeout(() => response.destroy(), 300));
  });
  const loaded = fetchBytes(await storePod(t).open({ http: { url } }), '').then(sumOf);
  if (seed === 1) expect(await loaded).toBe(sumOf(noise(MIB)));
  else await expect(loaded).rejects.toThrow('the object changed');
});

test('gives up on a server that always breaks at the same place', async (t) => {
  const { url } = await serve(t, (_request, response) =>
    response.writeHead(200, { 'content-length': 9 }).write('half', () => response.destroy()),
  );
  const store = await storePod(t, { ARGOEXEC_STORE_RETRY_TIMEOUT: '300ms' }).open({
    http: { url },
  });
  await expect(fetchBytes(store, '')).rejects.toThrow('connection reset by peer');
});

test('decodes a body unless the URL names an archive', async (t) => {
  const packed = gzipSync('plain');
  const { url } = await serve(t, (_request, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(packed),
  );
  const store = await storePod(t).open({ http: { url } });
  expect(await fetchText(store, '/a.json')).toBe('plain');
  expect(await fetchBytes(store, '/a.tar.gz')).toEqual(packed);
});

// Each chunk's memory is freed once it is read, so no two may share any.
test.for(['identity', 'gzip'])(
  'a large body in uneven pieces arrives whole, as %s',
  async (encoding, t) => {
    const bytes = noise(12 * MIB);
    const sent = encoding === 'gzip' ? gzipSync(bytes, { level: 1 }) : bytes;
    const random = seeded(1);
    const { url } = await serve(t, (_request, response) => {
      response.writeHead(200, { 'content-encoding': encoding });
      for (let at = 0; at < sent.length;)
        response.write(sent.subarray(at, (at += 1 + random.below(random.pick([99, 300_000])))));
      response.end();
    });
    const store = await storePod(t).open({ http: { url } });
    expect(sumOf(await fetchBytes(store, '/key'))).toBe(sumOf(bytes));
  },
);

test('gets OAuth2 tokens from a server that wants the secret in the form', async (t) => {
  const forms = [];
  const { url } = await serve(t, async (request, response) => {
    if (request.url !== '/token') return echoAuthorization(request, response);
    if (request.headers.authorization) return response.writeHead(401).end();
    const count = forms.push(Object.fromEntries(new URLSearchParams(await text(request))));
    response.end(
      JSON.stringify({ access_token: `t${count}`, token_type: 'bearer', expires_in: 3600 }),
    );
  });
  const pod = storePod(t);
  const oauth2 = {
    clientIDSecret: pod.secret('id', 'me'),
    clientSecretSecret: pod.secret('secret', 'pw'),
    tokenURLSecret: pod.secret('url', `${url}/token`),
    scopes: ['a', 'b'],
    endpointParams: [{ key: 'audience', value: 'x' }],
  };
  const store = await pod.open({ http: { url, auth: { oauth2 } } });
  for (const key of ['/a', '/b']) expect(await fetchText(store, key)).toBe('Bearer t1');
  expect(forms).toEqual([
    {
      grant_type: 'client_credentials',
      client_id: 'me',
      client_secret: 'pw',
      scope: 'a b',
      audience: 'x',
    },
  ]);
});

test("shows a client's certificate", async (t) => {
  const [own, client] = [certificate(t), certificate(t)];
  const tls = { key: own.key, cert: own.cert, ca: client.cert, requestCert: true };
  const { url } = await serve(
    t,
    ({ socket }, response) => response.end(String(socket.authorized)),
    { tls },
  );
  const pod = storePod(t, { SSL_CERT_FILE: own.certFile });
  const clientCert = {
    clientCertSecret: pod.secret('cert', client.cert),
    clientKeySecret: pod.secret('key', client.key),
  };
  expect(await fetchText(await pod.open({ http: { url, auth: { clientCert } } }), '/')).toBe(
    'true',
  );
});

test("goes through a proxy, and keeps its password and the URL's out of errors", async (t) => {
  const proxy = await serve(t, (request, response) => response.end(request.url));
  proxy.server.on('connect', (_request, socket) => socket.end('HTTP/1.1 403 No\r\n\r\n'));
  const address = proxy.url.replace('//', '//me:hidden@');
  const pod = storePod(t, {
    http_proxy: address,
    HTTPS_PROXY: address,
    ARGOEXEC_STORE_RETRY_TIMEOUT: '0s',
  });
  expect(await fetchText(await pod.open({ http: { url: 'http://files.test/a' } }), '/a')).toBe(
    'http://files.test/a',
  );
  const store = await pod.open({ http: { url: 'https://me:hidden@files.test/a?hidden' } });
  const { message } = await store.stat('/a').catch((error) => error);
  expect(message).toContain('403');
  expect(message + store.describe('/a')).not.toContain('hidden');
});

test('times out a server that never answers, and ends a loop of redirects', async (t) => {
  const { url } = await serve(
    t,
    (request, response) =>
      request.url === '/loop' && response.writeHead(302, { location: '/loop' }).end(),
  );
  const open = (env) => storePod(t, env).open({ http: { url } });
  const hasty = await open({
    ARGOEXEC_STORE_STALL_TIMEOUT: '100ms',
    ARGOEXEC_STORE_RETRY_TIMEOUT: '0s',
  });
  await expect(hasty.stat('/silent')).rejects.toThrow('i/o timeout');
  await expect(put(hasty, '/silent', noise(20 * MIB))).rejects.toThrow('i/o timeout');
  await expect((await open()).stat('/loop')).rejects.toThrow('stopped after 10 redirects');
});

test('gives raw data', async (t) => {
  const pod = storePod(t);
  for (const data of ['', 'é\n'])
    expect(await fetchText(await pod.open({ raw: { data } }), '')).toBe(data);
});
