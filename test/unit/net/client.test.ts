import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { payloadOf } from '../../../src/net/message.ts';
import { isTransient } from '../../../src/net/transient.ts';
import { listen } from '../../support/listen.ts';
import { clientWith, serveBytes } from '../../support/net.ts';
import { serve } from '../../support/stores/proxy.ts';

const echo = ({ url }, response) => response.end(url);

/** Sends a byte at a time. */
async function serveSlowly(t, text) {
  const server = createServer({ noDelay: true }, async (socket) => {
    await once(
      socket.on('error', () => {}),
      'data',
    );
    for (const byte of text) await sleep(1, socket.write(byte));
    socket.end();
  });
  return `http://127.0.0.1:${await listen(t, server)}`;
}

describe('an answer', () => {
  test.for([
    ['1 MB of headers', `HTTP/1.1 200 OK\r\nA: ${'a'.repeat(1e6)}\r\nContent-Length: 2\r\n\r\nok`],
    ['3,000 headers', `HTTP/1.1 200 OK\r\n${'A: a\r\n'.repeat(3000)}Content-Length: 2\r\n\r\nok`],
    ['bare line feeds', 'HTTP/1.1 200 OK\nContent-Length: 2\n\nok'],
    ['a folded line', 'HTTP/1.1 200 OK\r\nA: a\r\n b\r\nContent-Length: 2\r\n\r\nok'],
    ['no reason and no length', 'HTTP/1.0 200\r\n\r\nok'],
    ['early hints', 'HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n\r\nok'],
    [
      'a length beside chunks',
      'HTTP/1.1 200 OK\r\nContent-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n',
    ],
    ['its length twice', 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\ncontent-length:2 \r\n\r\nok'],
    ['a blank in a name', 'HTTP/1.1 200 OK\r\nA b: c\r\n d\r\nContent-Length : 9\r\n\r\nok'],
    ['blanks before its status', 'HTTP/1.1  200 OK\r\nContent-Length: 2\r\n\r\nok'],
    ['chunks in name only', 'HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nok'],
    [
      'any text after the size of a chunk',
      'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1; a="\r\no\r\n1;\r\nk\r\n0\r\n\r\n',
    ],
  ])('may have %s, as in Go', async ([, bytes], t) => {
    expect(await clientWith().get(await serveBytes(t, bytes))).toBe('ok');
    if (bytes.length < 200) expect(await clientWith().get(await serveSlowly(t, bytes))).toBe('ok');
  });

  test('may not have two lengths that differ', async (t) => {
    const url = await serveBytes(
      t,
      'HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok',
    );
    await expect(clientWith().get(url)).rejects.toThrow('Duplicate Content-Length');
  });

  test('of the API server must keep to the protocol', async (t) => {
    const url = await serveBytes(t, 'HTTP/1.1 200 OK\nContent-Length: 2\n\nok');
    await expect(clientWith({}, { isStrict: true }).get(url)).rejects.toThrow('Parse Error');
  });

  test.for([
    ['its length', 'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok'],
    ['its last chunk', 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n'],
    ['its headers end', 'HTTP/1.1 200 OK\r\nA: a'],
  ])('that breaks before %s is a transient error', async ([, bytes], t) => {
    await expect(clientWith().get(await serveBytes(t, bytes))).rejects.toSatisfy(isTransient);
  });

  test('with no length that stalls is an error, and not its first bytes', async (t) => {
    const server = createServer((socket) => socket.resume().write('HTTP/1.0 200 OK\r\n\r\nok'));
    const { get } = clientWith({ ARGOEXEC_STORE_STALL_TIMEOUT: '100ms' });
    await expect(get(`http://127.0.0.1:${await listen(t, server)}`)).rejects.toThrow('i/o timeout');
  });

  test('that is always slow is heard in the end', async (t) => {
    const { url } = await serve(t, (_request, response) =>
      setTimeout(() => response.end('ok'), 450),
    );
    const { get } = clientWith({ ARGOEXEC_STORE_STALL_TIMEOUT: '400ms' });
    const again = () => get(url);
    expect(await again().catch(again).catch(again)).toBe('ok');
  });
});

test('a signal ends a request with its own reason, but not a clean-up', async (t) => {
  const stop = new AbortController();
  const { url } = await serve(t, (_request, response) =>
    stop.signal.aborted ? response.end('cleaned') : stop.abort(new Error('told to stop')),
  );
  const { get } = clientWith({}, { signal: stop.signal });
  await expect(get(url)).rejects.toThrow(/^told to stop$/);
  expect(await get(url, { isCleanUp: true })).toBe('cleaned');
});

test('requests share a connection', async (t) => {
  const { url } = await serve(t, ({ socket }, response) => response.end(`${socket.remotePort}`));
  const { get } = clientWith();
  expect(await get(url)).toBe(await get(url));
});

test('the log has each request and answer, and no secret of either', async (t) => {
  const { port } = await serve(t, (_request, response) =>
    response
      .writeHead(201, { 'set-cookie': 'hidden', location: '/next?sig=hidden', etag: '"tag"' })
      .end('hidden'),
  );
  const { get, lines } = clientWith();
  await get(`http://me:hidden@127.0.0.1:${port}/key?partNumber=2&X-Amz-Signature=hidden&hidden`, {
    method: 'PUT',
    headers: { 'x-anything': 'hidden', range: 'bytes=1-' },
    payload: payloadOf('hidden'),
  });
  const url = `http://127.0.0.1:${port}/key?partNumber=2&X-Amz-Signature=***&***`;
  expect(lines).toMatchObject([
    { message: 'HTTP request', method: 'PUT', url, headers: expect.stringContaining('bytes=1-') },
    { message: 'HTTP answer', status: '201', url, headers: expect.stringContaining('"tag"') },
  ]);
  expect(lines[0].headers).toContain('authorization: ***');
  expect(JSON.stringify(lines)).not.toContain('hidden');
});

describe('a proxy', () => {
  test('takes a plain request itself, with its own password', async (t) => {
    const { port } = await serve(t, ({ url, headers }, response) =>
      response.end(`${url} ${headers['proxy-authorization']}`),
    );
    const { get } = clientWith({ http_proxy: `me:p%40ss@127.0.0.1:${port}` });
    expect(await get('http://store.test/a')).toBe(`http://store.test/a Basic ${btoa('me:p@ss')}`);
  });

  test.for([
    [407, false],
    [503, true],
  ])(
    'that refuses a tunnel with %i is named, without its password',
    async ([status, passes], t) => {
      const { server, port } = await serve(t);
      server.on('connect', (_request, socket) => socket.end(`HTTP/1.1 ${status} No\r\n\r\n`));
      const { get } = clientWith({ HTTPS_PROXY: `http://me:hidden@127.0.0.1:${port}` });
      const error = await get('https://store.test/a').catch((failure) => failure);
      expect([error.message, isTransient(error)]).toEqual([
        `Get "https://store.test/a": the proxy 127.0.0.1:${port}: it answered ${status} No`,
        passes,
      ]);
    },
  );

  test('may speak SOCKS 5, and then looks the name up', async (t) => {
    const store = await serve(t, echo);
    const names = [];
    const socks = createServer(async (socket) => {
      await once(socket, 'data');
      socket.write(Buffer.of(5, 0));
      const [request] = await once(socket, 'data');
      names.push(String(request.subarray(5, -2)));
      socket.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
      pipeline(socket, connect(store.port, '127.0.0.1'), socket, () => {});
    });
    const { get } = clientWith({ HTTP_PROXY: `socks5://127.0.0.1:${await listen(t, socks)}` });
    expect([await get('http://store.test/a'), names]).toEqual(['/a', ['store.test']]);
  });

  test('is the second choice where upstream knows none', async (t) => {
    const [direct, proxy] = [await serve(t, echo), await serve(t, echo)];
    const { get } = clientWith({}, { proxy: proxy.url, prefersDirect: true });
    expect(await get(`${direct.url}/a`, { headers: { connection: 'close' } })).toBe('/a');
    await once(direct.server.close(), 'close');
    expect(await get(`${direct.url}/a`)).toBe(`${direct.url}/a`);
  });
});
