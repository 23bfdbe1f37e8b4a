import { createServer, request as plainRequest } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect } from 'node:net';
import { pipeline, Transform } from 'node:stream';
import { listen, urlHost } from '../listen.ts';

/** An HTTP server, or with `tls` an HTTPS one, that ends with the test. */
export async function serve(t, handler, { tls, host = '127.0.0.1' } = {}) {
  const server = tls ? createSecureServer(tls, handler) : createServer(handler);
  const port = await listen(t, server, host);
  return { server, port, url: `${tls ? 'https' : 'http'}://${urlHost(host)}:${port}` };
}

/**
 * Passes requests on to `port` on loopback, and notes them in `seen`. `fault(request)` may give:
 * - `status`, `body` and `headers` to answer with, or another `url` to ask for;
 * - `flipsRequestAt`, `flipsAnswerAt` or `repeatsAnswerAt` an offset in the body;
 * - `cutAfter` or `stallAfter` some bytes of the answer, `losesAnswer`, or `delayMs` before its body;
 * - `editsHeaders`, a function that changes those of the answer.
 */
export async function faultProxy(t, port) {
  const proxy = { seen: [], fault: () => undefined };
  const { server, ...address } = await serve(t, async (request, response) => {
    const { method, url, headers } = request;
    proxy.seen.push({ method, url, headers });
    const fault = (await proxy.fault(request)) ?? {};
    // A connection that is left open would block an emulator that serves one at a time.
    if (request.socket.destroyed) return;
    if (fault.status) {
      request
        .resume()
        .on('end', () => response.writeHead(fault.status, fault.headers).end(fault.body));
      return;
    }
    const path = fault.url ?? url;
    const onward = plainRequest({ host: '127.0.0.1', port, method, path, headers, agent: false });
    onward.on('response', (answer) => relay(answer, response, fault));
    request.on('error', () => onward.destroy());
    request.pipe(spoiler(fault.flipsRequestAt)).pipe(onward);
    onward.on('error', () => response.destroy());
  });
  /** Refuses connections, until the function that it gives is called. */
  const goDown = () => {
    server.close().closeAllConnections();
    return () => server.listen(address.port, '127.0.0.1');
  };
  return Object.assign(proxy, address, { goDown });
}

/** Flips a bit, or sends the 100 bytes before an offset again in place of the next. */
function spoiler(flipAt = Infinity, repeatAt = Infinity) {
  let at = 0;
  const kept = Buffer.alloc(100);
  return new Transform({
    transform(chunk, _encoding, done) {
      if (flipAt >= at && flipAt < at + chunk.length) chunk[flipAt - at] ^= 4;
      for (
        let i = Math.max(repeatAt - 100, at);
        i < Math.min(repeatAt + 100, at + chunk.length);
        i++
      ) {
        if (i < repeatAt) kept[i - repeatAt + 100] = chunk[i - at];
        else chunk[i - at] = kept[i - repeatAt];
      }
      at += chunk.length;
      done(null, chunk);
    },
  });
}

function relay(answer, response, fault) {
  const { cutAfter, stallAfter, losesAnswer, delayMs = 0 } = fault;
  if (response.destroyed) return void answer.destroy();
  if (losesAnswer) return void answer.resume().on('end', () => response.destroy());
  const headers = { ...answer.headers, connection: 'keep-alive' };
  fault.editsHeaders?.(headers);
  response.writeHead(answer.statusCode, headers);
  let left = cutAfter ?? stallAfter;
  response.on('close', () => answer.destroy());
  answer.on('error', () => response.destroy());
  if (left === undefined) {
    const body = answer.pipe(spoiler(fault.flipsAnswerAt, fault.repeatsAnswerAt));
    return void setTimeout(() => body.pipe(response), delayMs);
  }
  answer.on('end', () => left > 0 && response.end());
  answer.on('data', (chunk) => {
    if (left <= 0) return;
    const part = chunk.subarray(0, left);
    left -= part.length;
    const isLast = left === 0;
    if (isLast) answer.destroy();
    // A client that gets the bytes and the break at once drops the bytes.
    const cut = () => setTimeout(() => response.destroy(), 50);
    response.write(part, () => isLast && cutAfter !== undefined && cut());
  });
}

/** What a captive portal or a firewall says in a store's place. It has no length. */
export const PAGE = {
  status: 200,
  headers: { 'content-type': 'text/html' },
  body: '<html>Sign in<br>first',
};

/** A fault for the first `count` requests that `matches`. */
export function first(count, matches, fault) {
  let left = count;
  return (request) => (matches(request) && left-- > 0 ? fault : undefined);
}

/** A proxy whose every tunnel ends at `port` on loopback, whatever host was asked for. */
export async function tunnelProxy(t, port) {
  const seen = [];
  const { server, url } = await serve(t, (_request, response) => response.writeHead(405).end());
  server.on('connect', (request, socket) => {
    seen.push({ target: request.url, authorization: request.headers['proxy-authorization'] });
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
    t.onTestFinished(() => void socket.destroy());
  });
  return { url, seen };
}
