import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { payloadOf } from '../../../src/net/message.ts';
import { sendFollowing } from '../../../src/net/redirects.ts';
import { clientWith } from '../../support/net.ts';
import { certificate } from '../../support/stores/context.ts';
import { serve } from '../../support/stores/proxy.ts';

const SECRETS = { Authorization: 'a', Cookie: 'b', 'X-JFrog-Art-Api': 'c', 'X-Mine': 'd' };

/** Redirects to its query's `to`, or else answers with the request. */
function mirror(t, options) {
  const answer = async (request, response) => {
    const { method, url, headers } = request;
    const query = new URL(url, 'http://any').searchParams;
    const seen = JSON.stringify({ method, url, headers, body: await text(request) });
    if (query.has('to')) response.writeHead(query.get('status'), { location: query.get('to') });
    response.end(seen);
  };
  return serve(t, answer, options);
}

const via = (server, to, status = 302) => `${server.url}/?${new URLSearchParams({ to, status })}`;

async function follow(url, { request, following, variables } = {}) {
  const { client } = clientWith(variables);
  const first = {
    method: 'GET',
    url: new URL(url),
    headers: { ...SECRETS, Accept: 'e' },
    ...request,
  };
  const reply = await sendFollowing(client, first, { secretHeaders: ['x-mine'], ...following });
  const seen = JSON.parse(await reply.text());
  return {
    ...seen,
    secrets: Object.keys(SECRETS).filter((name) => seen.headers[name.toLowerCase()]),
  };
}

test('credentials follow a redirect within the origin', async (t) => {
  expect((await follow(via(await mirror(t), '/next'))).secrets).toEqual(Object.keys(SECRETS));
});

test('no credential reaches another port, nor comes back from it', async (t) => {
  const [own, other] = [await mirror(t), await mirror(t)];
  for (const target of [other.url, via(other, own.url)]) {
    expect(await follow(via(own, target))).toMatchObject({ secrets: [], headers: { accept: 'e' } });
  }
});

test("a URL's password stays with its origin", async (t) => {
  const [own, other] = [await mirror(t), await mirror(t)];
  const secretsAt = async (target) =>
    (await follow(via(own, target).replace('//', '//me:pw@'), { request: { headers: {} } }))
      .secrets;
  expect(await secretsAt('/next')).toEqual(['Authorization']);
  expect(await secretsAt(other.url)).toEqual([]);
});

test('the operator may trust a host with credentials, but not over plain HTTP after TLS', async (t) => {
  const tls = certificate(t);
  const [own, secure, other] = [await mirror(t), await mirror(t, { tls }), await mirror(t)];
  const variables = {
    ARGOEXEC_TRUSTED_REDIRECTS: `store.test, 127.0.0.1:${other.port}`,
    SSL_CERT_FILE: tls.certFile,
  };
  const secretsAt = async (...hop) => (await follow(via(...hop), { variables })).secrets;
  expect(await secretsAt(own, other.url)).toEqual(Object.keys(SECRETS));
  expect(await secretsAt(own, secure.url)).toEqual([]);
  expect(await secretsAt(secure, other.url)).toEqual([]);
});

test('a body with credentials is not sent to another origin', async (t) => {
  const [own, other] = [await mirror(t), await mirror(t)];
  const following = { staysInOrigin: true };
  await expect(follow(via(own, other.url, 307), { following })).rejects.toThrow(
    `refused a redirect to another origin, ${other.url}`,
  );
});

test.for([
  [302, false, 'GET', ''],
  [303, false, 'GET', ''],
  [307, false, 'PUT', 'bytes'],
  [302, true, 'PUT', 'bytes'],
])(
  'after %i, a PUT that is an upload (%s) goes on as %s',
  async ([status, isUpload, method, body], t) => {
    const request = { method: 'PUT', payload: payloadOf('bytes') };
    const url = via(await mirror(t), '/next', status);
    expect(await follow(url, { request, following: { isUpload } })).toMatchObject({ method, body });
  },
);

test('a signed target is asked for as it was written', async (t) => {
  const server = await mirror(t);
  const target = "/a/../b%2Fc?name='x'&sig=a%2Bb";
  expect((await follow(via(server, server.url + target))).url).toBe(target);
});
