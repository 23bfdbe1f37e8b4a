import { expect, test } from 'vitest';
import { addressOf, readImage } from '../../../src/control/doctor/registry.ts';
import { Client } from '../../../src/net/client.ts';
import { readNetworkSettings } from '../../../src/net/settings.ts';
import { webServer } from '../../support/web-server.ts';

test.for([
  ['busybox', 'https://registry-1.docker.io/v2/library/busybox', 'latest'],
  ['me/exec:v1', 'https://registry-1.docker.io/v2/me/exec', 'v1'],
  ['registry.example:5000/a/b:v1@sha256:00', 'https://registry.example:5000/v2/a/b', 'sha256:00'],
  ['localhost:5000/a:v1', 'http://localhost:5000/v2/a', 'v1'],
])('%s is at %s', ([image, base, reference]) => {
  expect(addressOf(image)).toEqual({ base, reference });
});

test('takes an anonymous token, and keeps it from the server that has the blobs', async (t) => {
  const config = { os: 'linux', architecture: 'arm64', config: { User: '8737' } };
  const blobs = await webServer(t, (_request, response) => response.end(JSON.stringify(config)));
  const registry = await webServer(t, ({ url, headers }, response) => {
    const challenge = `Bearer realm="${registry.url}/token",service="s",scope="repository:a:pull"`;
    if (url === '/token?service=s&scope=repository%3Aa%3Apull') response.end('{"token":"t"}');
    else if (headers.authorization?.[0] !== 'Bearer t')
      response.writeHead(401, { 'www-authenticate': challenge }).end();
    else if (url === '/v2/a/manifests/v1') response.end('{"config":{"digest":"sha256:00"}}');
    else response.writeHead(307, { location: blobs.url }).end();
  });
  const client = new Client({ network: readNetworkSettings(() => '') });
  expect(await readImage(client, `${new URL(registry.url).host}/a:v1`)).toEqual({
    platforms: [{ os: 'linux', architecture: 'arm64', build: '' }],
    user: '8737',
  });
  expect(blobs.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});
