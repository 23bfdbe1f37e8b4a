// A body of a million bytes or more goes around Node's parser, and must behave as if it hadn't.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { hold, isHeld, letGo } from '../../../src/base/slabs.ts';
import { isTransient } from '../../../src/net/transient.ts';
import { clientWith, serveBytes } from '../../support/net.ts';
import { MIB, noise, sumOf } from '../../support/stores/context.ts';
import { serve } from '../../support/stores/proxy.ts';

const BODY = noise(3 * MIB + 1);
const LENGTH = `Content-Length: ${BODY.length}`;

const ask = (url, method = 'GET', { client } = clientWith()) =>
  client.send({ method, url: new URL(url) });
const answerOf = (...pieces) => Buffer.concat(pieces.map((piece) => Buffer.from(piece)));
const sumOfBody = async (reply) =>
  sumOf(Buffer.concat(await Array.fromAsync(reply, (chunk) => Buffer.from(chunk))));

test.for([
  ['a plain head', `HTTP/1.1 200 OK\r\n${LENGTH}\r\n\r\n`],
  ['bare line feeds', `HTTP/1.0 200\n${LENGTH.toUpperCase()} \n\n`],
  ['its length twice', `HTTP/1.1 200 OK\r\n${LENGTH}\r\n${LENGTH}\r\n\r\n`],
  ['early hints', `HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 206 Partial\r\n${LENGTH}\r\n\r\n`],
])('a large answer with %s has its bytes and its length', async ([, head], t) => {
  const reply = await ask(await serveBytes(t, answerOf(head, BODY)));
  const length = String(BODY.length);
  expect([reply.header('content-length'), reply.headers()['content-length']]).toEqual([
    length,
    [length],
  ]);
  expect(await sumOfBody(reply)).toBe(sumOf(BODY));
});

test('chunks decide over a large length that comes before them', async (t) => {
  const head = `HTTP/1.1 200 OK\r\n${LENGTH}\r\nTransfer-Encoding: chunked\r\n\r\n`;
  expect(await clientWith().get(await serveBytes(t, `${head}2\r\nok\r\n0\r\n\r\n`))).toBe('ok');
});

test.for(['1', '2000000'])(
  'a large length may not be followed by the length %s',
  async (other, t) => {
    const head = `HTTP/1.1 200 OK\r\n${LENGTH}\r\nContent-Length: ${other}\r\n\r\n`;
    await expect(ask(await serveBytes(t, answerOf(head, BODY)))).rejects.toThrow('Duplicate');
  },
);

test.for([1, 2, MIB, BODY.length])(
  'a body that lacks %i bytes is a transient failure',
  async (lack, t) => {
    const cut = answerOf(`HTTP/1.1 200 OK\r\n${LENGTH}\r\n\r\n`, BODY.subarray(0, -lack));
    await expect(sumOfBody(await ask(await serveBytes(t, cut)))).rejects.toSatisfy(isTransient);
  },
);

test('one connection serves large answers in a row, and their chunks can be kept with no copy', async (t) => {
  const sockets = new Set();
  const { url } = await serve(t, ({ socket }, response) => {
    sockets.add(socket);
    response.writeHead(200, { 'content-length': BODY.length }).end(BODY);
  });
  const own = clientWith();
  const kept = [];
  let copied = 0;
  for (const method of ['GET', 'HEAD', 'GET']) {
    for await (const chunk of await ask(url, method, own)) {
      if (!isHeld(chunk)) copied += chunk.length;
      kept.push(hold(chunk));
    }
  }
  const all = Buffer.concat(kept.map(({ bytes }) => bytes));
  letGo(kept);
  expect([sumOf(all), copied, sockets.size]).toEqual([sumOf(Buffer.concat([BODY, BODY])), 2, 1]);
});

test('a reader that rests holds the server back', async (t) => {
  const count = 64;
  let sent = 0;
  const { url } = await serve(t, async (_request, response) => {
    response.writeHead(200, { 'content-length': count * BODY.length });
    for (; sent < count; sent++) await new Promise((written) => response.write(BODY, written));
    response.end();
  });
  let size = 0;
  for await (const chunk of await ask(url)) {
    if (size === 0) {
      // Until the kernel's buffers are full.
      for (let before = -1; before !== sent; await sleep(200)) before = sent;
      expect(sent).toBeLessThan(count / 2);
    }
    size += chunk.length;
  }
  expect(size).toBe(count * BODY.length);
});
