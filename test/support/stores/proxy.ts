import { createServer, request as plainRequest } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { listen, urlHost } from '../listen.ts';

/** An HTTP server, or with `tls` an HTTPS one, that ends with the test. */
export async function serve(t, handler, { tls, host = '127.0.0.1' } = {}) {
  const server = tls ? createSecureServer(tls, handler) : createServer(handler);
  const port = await listen(t, server, host);
  return { server, port, url: `${tls ? 'https' : 'http'}://${urlHost(host)}:${port}` };
}

/**
 * Passes requests on to `port` on loopback, and notes them in `seen`. `fault(request)` may give
 * `status` to answer with, `cutAfter` or `stallAfter` some bytes of the answer, `losesAnswer`,
 * `delayMs` before the answer's body, or another `url`.
 */
export async function faultProxy(t, port) {
  const proxy = { seen: [], fault: () => undefined };
  const { server, ...address } = await serve(t, async (request, response) => {
    const { method, url, headers } = request;
    proxy.seen.push({ method, url, headers });
    const fault = (await proxy.fault(request)) ?? {};
    if (fault.status) {
      request.resume().on('end', () => response.writeHead(fault.status).end(fault.body));
      return;
    }
    const path = fault.url ?? url;
    const onward = plainRequest({ host: '127.0.0.1', port, method, path, headers, agent: false });
    onward.on('response', (answer) => relay(answer, response, fault));
    request.on('error', () => onward.destroy()).pipe(onward);
    onward.on('error', () => response.destroy());
  });
  /** Refuses connections, until the function that it gives is called. */
  const goDown = () => {
    server.close().closeAllConnections();
    return () => server.listen(address.port, '127.0.0.1');
  };
  return Object.assign(proxy, address, { goDown });
}

function relay(answer, response, { cutAfter, stallAfter, losesAnswer, delayMs = 0 }) {
  if (losesAnswer) return void answer.resume().on('end', () => response.destroy());
  response.writeHead(answer.statusCode, { ...answer.headers, connection: 'keep-alive' });
  let left = cutAfter ?? stallAfter;
  response.on('close', () => answer.destroy());
  answer.on('error', () => response.destroy());
  if (left === undefined) return void setTimeout(() => answer.pipe(response), delayMs);
  answer.on('end', () => left > 0 && response.end());
  answer.on('data', (chunk) => {
    if (left <= 0) return;
    const part = chunk.subarray(0, left);
    left -= part.length;
    const isLast = left === 0;
    if (isLast) answer.destroy();
    response.write(part, () => isLast && cutAfter !== undefined && response.destroy());
  });
}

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
