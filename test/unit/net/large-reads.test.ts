import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Client } from '../../../src/net/client.ts';
import { readProxiesAndRoots } from '../../../src/net/settings.ts';
import {
  certificate,
  fetchBytes,
  MIB,
  noise,
  storePod,
  sumOf,
} from '../../support/stores/context.ts';
import { serve } from '../../support/stores/proxy.ts';

test("keeps apart the TLS answers that arrive at once, down to the bytes before a connection's end", async (t) => {
  const tls = certificate(t);
  const bodies = [1, 20_000, MIB + 1, 3 * MIB].map((size) => noise(size, size % 251));
  // With no length, only the end of the connection ends the answer.
  const answer = ({ url, socket }) =>
    socket.end(Buffer.concat([Buffer.from('HTTP/1.0 200 OK\r\n\r\n'), bodies[url.slice(1)]]));
  const { url } = await serve(t, answer, { tls });
  const pod = storePod(t, { SSL_CERT_FILE: tls.certFile });
  const store = await pod.open({ http: { url } });
  const got = await Promise.all(bodies.map((_, index) => fetchBytes(store, `/${index}`)));
  expect([got.map(sumOf), pod.warnings]).toEqual([bodies.map(sumOf), []]);
});

test("checks a certificate against the host's name, not against its address", async (t) => {
  const tls = certificate(t, 'IP:127.0.0.1');
  const { port } = await serve(t, (_request, response) => response.end(), { tls });
  const store = await storePod(t, { SSL_CERT_FILE: tls.certFile }).open({
    http: { url: `https://localhost:${port}` },
  });
  await expect(store.stat('/a')).rejects.toThrow('does not match');
});

test.for(['http', 'https'])(
  'joins the pieces of a slow %s body, but holds none back for good',
  async (scheme, t) => {
    const tls = scheme === 'https' ? certificate(t) : undefined;
    const [bytes, piece] = [noise(2 * MIB), 4096];
    const firstHalfSeen = Promise.withResolvers();
    const answer = async (_request, response) => {
      response.writeHead(200, { 'content-length': bytes.length });
      for (let at = 0; at < bytes.length; at += piece) {
        await (at === MIB + piece ? firstHalfSeen.promise : turn());
        response.write(bytes.subarray(at, at + piece));
      }
    };
    const { url } = await serve(t, answer, { tls });
    const network = readProxiesAndRoots(
      (name) => (name === 'SSL_CERT_FILE' && tls?.certFile) || '',
    );
    const chunks = [];
    let size = 0;
    for await (const chunk of await new Client({ network }).send({
      method: 'GET',
      url: new URL(url),
    })) {
      chunks.push(Buffer.from(chunk));
      if ((size += chunk.length) === MIB + piece) firstHalfSeen.resolve();
    }
    expect(sumOf(Buffer.concat(chunks))).toBe(sumOf(bytes));
    expect(chunks.length).toBeLessThan(bytes.length / piece / 2);
  },
);
