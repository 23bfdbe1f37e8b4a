import { createHmac } from 'node:crypto';
import { afterEach, expect, test, vi } from 'vitest';
import {
  certificate,
  fetchBytes,
  fetchText,
  keysUnder,
  MIB,
  noise,
  put,
  shared,
  storePod,
  sumOf,
} from '../support/stores/context.ts';
import { faultProxy, serve } from '../support/stores/proxy.ts';
import { AZURE_KEY, azureArtifact, startAzurite } from '../support/stores/servers.ts';
import { storeSuite } from '../support/stores/suite.ts';
import { azuriteProgram } from '../support/stores/tools.ts';

const azurite = shared(startAzurite);

// The first installation may take longer than a test is allowed.
await azuriteProgram();
afterEach(() => vi.unstubAllEnvs());

storeSuite({ server: azurite, artifactFor: azureArtifact, partSize: 4 * MIB });

test('lets two steps write one blob of 30 MB at once', async (t) => {
  const proxy = await faultProxy(t, await azurite());
  const pod = storePod(t);
  const store = await pod.open(azureArtifact(pod, proxy.port));
  const both = [noise(30e6), noise(30e6, 2)];
  await Promise.all(both.map((bytes) => put(store, 'shared', bytes)));
  expect(proxy.seen.map(({ url }) => url)).toEqual(['/account/box/shared', '/account/box/shared']);
  expect(both.map(sumOf)).toContain(sumOf(await fetchBytes(store, 'shared')));
});

test('uses a SAS token', async (t) => {
  const [sp, se, sv] = ['rwdl', '2999-01-01T00:00:00Z', '2018-03-28'];
  const signed = ['account', sp, 'b', 'sco', '', se, '', '', sv, ''].join('\n');
  const sig = createHmac('sha256', Buffer.from(AZURE_KEY, 'base64'))
    .update(signed)
    .digest('base64');
  const pod = storePod(t);
  const token = `?${new URLSearchParams({ sv, ss: 'b', srt: 'sco', sp, se, sig })}\n`;
  const accountKeySecret = pod.secret('sas', token);
  const store = await pod.open(azureArtifact(pod, await azurite(), { accountKeySecret }));
  await put(store, 'sas/a', 'x');
  expect(await keysUnder(store, 'sas/')).toEqual(['sas/a']);
});

test('names a wrong key and a missing container', async (t) => {
  const pod = storePod(t);
  const open = async (more) => pod.open(azureArtifact(pod, await azurite(), more));
  const stranger = await open({ accountKeySecret: pod.secret('wrong', btoa('wrong')) });
  await expect(stranger.stat('a')).rejects.toThrow(/403.*check the credentials/);
  await expect((await open({ container: 'absent' })).stat('a')).rejects.toThrow(
    'ContainerNotFound',
  );
  await expect(open({ accountKeySecret: undefined })).rejects.toThrow(
    'accountKeySecret is required',
  );
});

test('uses a managed identity', async (t) => {
  const tls = certificate(t);
  const port = await startAzurite(t, tls);
  const now = Math.floor(Date.now() / 1000);
  const claims = {
    aud: 'https://storage.azure.com',
    iss: 'https://sts.windows.net/x/',
    iat: now - 9,
    nbf: now - 9,
    exp: now + 3600,
  };
  const parts = [{ alg: 'HS256' }, claims, 'x'].map((part) =>
    Buffer.from(JSON.stringify(part)).toString('base64url'),
  );
  const identity = await serve(t, (_request, response) =>
    response.end(
      JSON.stringify({
        access_token: parts.join('.'),
        expires_on: claims.exp,
        token_type: 'Bearer',
      }),
    ),
  );
  vi.stubEnv('AZURE_TOKEN_CREDENTIALS', 'ManagedIdentityCredential');
  vi.stubEnv('AZURE_POD_IDENTITY_AUTHORITY_HOST', identity.url);
  vi.stubEnv('IDENTITY_ENDPOINT', identity.url);
  vi.stubEnv('IDENTITY_HEADER', 'header');
  const pod = storePod(t, { SSL_CERT_FILE: tls.certFile });
  const more = {
    endpoint: `https://127.0.0.1:${port}/account`,
    useSDKCreds: true,
    accountKeySecret: undefined,
  };
  const store = await pod.open(azureArtifact(pod, port, more));
  await put(store, 'a', 'by token');
  expect(await fetchText(store, 'a')).toBe('by token');
});

test('shows the folders of a hierarchical namespace as markers', async (t) => {
  const blob = (name, metadata) =>
    `<Blob><Name>${name}</Name><Content-Length>0</Content-Length><Metadata>${metadata}</Metadata></Blob>`;
  const listing = blob('d/sub', '<hdi_isfolder>true</hdi_isfolder>') + blob('d/sub/f', '');
  const deleted = [];
  const { port } = await serve(t, ({ method, url }, response) => {
    if (method === 'DELETE') deleted.push(url);
    response.setHeader('x-ms-meta-hdi_isfolder', 'true').setHeader('etag', 'x');
    response.end(`<EnumerationResults>${listing}<NextMarker /></EnumerationResults>`);
  });
  const pod = storePod(t);
  const store = await pod.open(azureArtifact(pod, port));
  expect(await store.stat('d')).toBeUndefined();
  expect(await keysUnder(store, 'd/')).toEqual(['d/sub/', 'd/sub/f']);
  await store.remove('d/sub/');
  expect(deleted).toEqual(['/account/box/d/sub']);
});
