// Stands between one pod and the real API server, to inject faults.
import { readFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:https';
import { labFile, NODE_IP } from './api.ts';

export async function apiProxy(t) {
  const [key, cert, ca] = ['server.key', 'server.crt', 'ca.crt'].map((name) =>
    readFileSync(labFile(`pki/${name}`)),
  );
  const server = createServer({ key, cert }, async (request, response) => {
    if (await proxy.fault?.(request, response)) return;
    const { method, url: path, headers } = request;
    const onward = forward({ host: NODE_IP, method, path, headers, ca }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(onward.on('error', () => response.destroy()));
  });
  const listen = (port) => new Promise((resolve) => server.listen(port, NODE_IP, resolve));
  await listen(0);
  const { port } = server.address();
  const proxy = {
    /** Set this to answer in the server's place: `(request, response) => true`. */
    fault: undefined,
    /** The options of `startStep` that send the executor here. */
    executor: {
      env: [
        { name: 'KUBERNETES_SERVICE_HOST', value: NODE_IP },
        { name: 'KUBERNETES_SERVICE_PORT', value: String(port) },
      ],
    },
    close: () => void server.close().closeAllConnections(),
    reopen: () => (server.listening ? undefined : listen(port)),
  };
  t.onTestFinished(proxy.close);
  return proxy;
}
