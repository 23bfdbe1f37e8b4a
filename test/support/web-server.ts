import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { shut } from './listen.ts';
import { run, scratchFolder } from './process.ts';
import { serve } from './stores/proxy.ts';

/** A server that records its requests. `answer` gets the record and the response. */
export async function webServer(t, answer, options) {
  const requests = [];
  const record = async (request, response) => {
    const { method, url, headersDistinct: headers } = request;
    const seen = { method, url, headers, body: await text(request) };
    requests.push(seen);
    answer(seen, response);
  };
  const served = await serve(t, record, options);
  const count = (url) => requests.filter((request) => request.url === url).length;
  return { ...served, requests, count, close: () => shut(served.server) };
}

/** A proxy that tunnels to the URLs `allowed` only, and answers plain requests itself. */
export async function proxyServer(t, ...allowed) {
  const proxy = await webServer(t, (_request, response) => response.end('from the proxy'));
  const tunnels = [];
  proxy.server.on('connect', ({ url }, client) => {
    const { hostname, port, origin } = new URL(`https://${url}`);
    if (!allowed.includes(origin)) return client.destroy();
    tunnels.push(url);
    const far = connect(Number(port || 443), hostname.replace(/^\[|]$/g, ''), () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(far).pipe(client);
    });
    for (const socket of [client, far]) socket.on('error', () => {});
    t.onTestFinished(() => void [client, far].map((socket) => socket.destroy()));
  });
  return { ...proxy, tunnels };
}

/** A certificate for an address, alone in `folder` as `file`. */
export async function selfSigned(t, address) {
  const folder = scratchFolder(t);
  const [file, keyFile] = [join(folder, 'cert.pem'), join(scratchFolder(t), 'key.pem')];
  const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=web -addext subjectAltName=IP:${address}`;
  await run(t, ['openssl', ...request.split(' '), '-keyout', keyFile, '-out', file]);
  return { folder, file, tls: { key: readFileSync(keyFile), cert: readFileSync(file) } };
}
