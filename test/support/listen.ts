import { once } from 'node:events';
import { isIPv6 } from 'node:net';

/** Starts any kind of server on a free port, and gives that. It stops with the test. */
export async function listen(t, server, host = '127.0.0.1') {
  await once(server.listen(0, host), 'listening');
  t.onTestFinished(() => shut(server));
  return server.address().port;
}

export function shut(server) {
  server.close();
  server.closeAllConnections?.();
}

/** An address as a URL has it. */
export function urlHost(address) {
  return isIPv6(address) ? `[${address}]` : address;
}
