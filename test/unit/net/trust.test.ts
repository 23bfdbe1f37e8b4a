import { copyFileSync, writeFileSync } from 'node:fs';
import { get as libraryGet } from 'node:https';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { Api } from '../../../src/kube/api.ts';
import { connect } from '../../../src/kube/connect.ts';
import { configureLibraries } from '../../../src/net/libraries.ts';
import { isTransient } from '../../../src/net/transient.ts';
import { certificateChain, clientWith } from '../../support/net.ts';
import { scratchFolder } from '../../support/process.ts';
import { fetchText, shared, storePod } from '../../support/stores/context.ts';
import { serve } from '../../support/stores/proxy.ts';

const site = shared(async (t) => {
  const chain = certificateChain(t);
  const answer = (_request, response) => response.setHeader('content-length', 2).end('{}');
  return { ...chain, ...(await serve(t, answer, { tls: chain.tls })) };
});

async function askApi(t, { variables, flags = {}, ca }) {
  const serviceAccount = scratchFolder(t);
  writeFileSync(`${serviceAccount}/token`, 'token');
  if (ca !== undefined) writeFileSync(`${serviceAccount}/ca.crt`, ca);
  const { port } = await site();
  const all = {
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: `${port}`,
    ...variables,
  };
  const env = (name) => all[name] ?? '';
  const connection = await connect({ flags: new Map(Object.entries(flags)), env, serviceAccount });
  return new Api(connection, 60_000).requestText('GET', '/');
}

/** Each asks the site, and is given the certificate in its own way. */
const SOURCES = {
  SSL_CERT_FILE: (_t, { file }, url) => clientWith({ SSL_CERT_FILE: file }).get(url),
  SSL_CERT_DIR(t, { file }, url) {
    const folder = scratchFolder(t);
    copyFileSync(file, `${folder}/any`);
    return clientWith({ SSL_CERT_DIR: folder }).get(url);
  },
  "a proxy's connection": (_t, { file }, url) =>
    clientWith({ SSL_CERT_FILE: file, HTTP_PROXY: url }).get('http://store.test'),
  'ca.crt': (t, { pem }) => askApi(t, { ca: pem }),
  'ca.crt, as Notepad saves it': (t, { pem }) =>
    askApi(t, { ca: `\uFEFF${pem.replaceAll('\n', '\r\n')}` }),
  'SSL_CERT_FILE, in a pod with no ca.crt': (t, { file }) =>
    askApi(t, { variables: { SSL_CERT_FILE: file } }),
  '--certificate-authority': (t, { file }) =>
    askApi(t, { flags: { 'certificate-authority': [file] } }),
  'a kubeconfig'(t, { pem }, server) {
    const file = `${scratchFolder(t)}/config`;
    const config = {
      clusters: [{ name: 'a', cluster: { server, 'certificate-authority-data': btoa(pem) } }],
      contexts: [{ name: 'a', context: { cluster: 'a' } }],
      'current-context': 'a',
      apiVersion: 'v1',
    };
    writeFileSync(file, JSON.stringify(config));
    return askApi(t, { flags: { kubeconfig: [file] } });
  },
  async caSecret(t, { pem }, url) {
    const pod = storePod(t);
    const [caSecret, key] = [pod.secret('ca', pem), pod.secret('key', 'key')];
    const keys = { accessKeySecret: key, secretKeySecret: key };
    const s3 = { endpoint: new URL(url).host, bucket: 'bucket', key: 'key', caSecret, ...keys };
    return fetchText(await pod.open({ s3 }), 'key');
  },
};

describe.for(Object.keys(SOURCES))('%s', (source) => {
  test.for(['root', 'intermediate', 'leaf'])('may hold the %s', async (link, t) => {
    const chain = await site();
    expect(await SOURCES[source](t, chain[link], chain.url)).toBe('{}');
  });

  test("doesn't make another issuer's certificate good", async (t) => {
    const asking = SOURCES[source](t, (await stranger()).intermediate, (await site()).url);
    await expect(asking).rejects.toThrow('certificate');
  });
});

const stranger = shared((t) => certificateChain(t));

test('a trusted leaf must still name the host, and that failure is final', async (t) => {
  const { tls, leaf } = certificateChain(t, 'DNS:other.test');
  const { url } = await serve(t, undefined, { tls });
  const error = await clientWith({ SSL_CERT_FILE: leaf.file })
    .get(url)
    .catch((failure) => failure);
  expect([error.message, isTransient(error)]).toEqual([expect.stringContaining('altnames'), false]);
});

test("a library's own connection trusts an intermediate, be it ours or the library's", async () => {
  const { url, intermediate, leaf } = await site();
  const ask = (options) =>
    new Promise((resolve, reject) =>
      libraryGet(url, { agent: false, ...options }, resolve).on('error', reject),
    ).then(text);
  await expect(ask({ ca: leaf.pem })).rejects.toThrow('certificate');
  configureLibraries({ file: intermediate.file, folders: [] });
  expect([await ask({}), await ask({ ca: leaf.pem })]).toEqual(['{}', '{}']);
});
