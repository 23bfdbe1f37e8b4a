import { generateKeyPairSync } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import {
  certificate,
  fetchBytes,
  fetchText,
  MIB,
  put,
  shared,
  storePod,
} from '../support/stores/context.ts';
import { faultProxy, first, serve, tunnelProxy } from '../support/stores/proxy.ts';
import { gcsArtifact, startGcs } from '../support/stores/servers.ts';
import { storeSuite } from '../support/stores/suite.ts';
import { obstacleToGcs as obstacle } from '../support/stores/tools.ts';

const emulator = shared(startGcs);

/** The emulator has no pages. */
async function smallPages({ url }) {
  const target = new URL(url, `http://127.0.0.1:${await emulator()}`);
  const from = Number(target.searchParams.get('pageToken'));
  target.searchParams.delete('pageToken');
  const { items } = await (await fetch(target)).json();
  const nextPageToken = from + 2 < items.length ? String(from + 2) : undefined;
  return {
    status: 200,
    body: JSON.stringify({ items: items.slice(from, from + 2), nextPageToken }),
  };
}

storeSuite({
  server: emulator,
  artifactFor: gcsArtifact,
  partSize: 8 * MIB,
  checksParts: false,
  smallPages,
  obstacle,
});

/** Stands in for Google's servers, behind a proxy that leads nowhere else. */
async function fakeGoogle(t, handler) {
  const tls = certificate(t, 'DNS:*.googleapis.com');
  const { port } = await serve(t, handler, { tls });
  const { url } = await tunnelProxy(t, port);
  return { HTTPS_PROXY: url, SSL_CERT_FILE: tls.certFile };
}

test("trades a service account's key for tokens, again after a refusal", async (t) => {
  t.skip(obstacle !== undefined, obstacle);
  const grants = [];
  const env = await fakeGoogle(t, async (request, response) => {
    const count = grants.push(new URLSearchParams(await text(request)).get('assertion'));
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ access_token: `token-${count}`, expires_in: 3600 }));
  });
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const account = {
    type: 'service_account',
    client_email: 'flows@example.test',
    private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
  };
  const proxy = await faultProxy(t, await emulator());
  const pod = storePod(t, env);
  const serviceAccountKeySecret = pod.secret('account', JSON.stringify(account));
  const store = await pod.open(gcsArtifact(pod, proxy.port, { serviceAccountKeySecret }));
  await put(store, 'a', 'x');
  proxy.fault = first(1, () => true, { status: 401 });
  await store.stat('a');
  const sent = proxy.seen.map(({ headers }) => headers.authorization);
  expect(sent).toEqual(['Bearer token-1', 'Bearer token-1', 'Bearer token-2']);
  expect(JSON.parse(Buffer.from(grants[0].split('.')[1], 'base64url'))).toMatchObject({
    iss: account.client_email,
    scope: 'https://www.googleapis.com/auth/devstorage.read_write',
  });
});

test('uses Workload Identity, and decodes an object unless it is named as an archive', async (t) => {
  const metadata = await serve(t, (_request, response) => {
    response.writeHead(200, { 'metadata-flavor': 'Google', 'content-type': 'application/json' });
    response.end(JSON.stringify({ access_token: 'workload', expires_in: 3600 }));
  });
  const packed = gzipSync('plain');
  const env = await fakeGoogle(t, ({ url, headers }, response) => {
    if (headers.authorization !== 'Bearer workload') return response.writeHead(401).end();
    const object = {
      name: url.split('/').at(-1),
      size: `${packed.length}`,
      contentEncoding: 'gzip',
    };
    response
      .setHeader('etag', 'x')
      .end(url.includes('alt=media') ? packed : JSON.stringify(object));
  });
  env.GCE_METADATA_HOST = `127.0.0.1:${metadata.port}`;
  const store = await storePod(t, env).open({ gcs: { bucket: 'bucket', key: 'a' } });
  expect(await fetchText(store, 'a.json')).toBe('plain');
  expect(await fetchBytes(store, 'a.tgz')).toEqual(packed);
});

test('keeps a broken key out of its message', async (t) => {
  const pod = storePod(t);
  const serviceAccountKeySecret = pod.secret('account', '{"private_key": hidden}');
  const { port } = await serve(t, (_request, response) => response.end());
  const store = await pod.open(gcsArtifact(pod, port, { serviceAccountKeySecret }));
  const { message } = await store.stat('a').catch((error) => error);
  expect(message).toContain('serviceAccountKeySecret is not valid JSON');
  expect(message).not.toContain('hidden');
});
