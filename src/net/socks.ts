import type { Socket } from 'node:net';
import { SocksClient } from 'socks';
import { dial } from './dial.ts';
import { hostOf, portOf, userOf } from './url.ts';

/** As in Go, the proxy looks the name up, for `socks5` as for `socks5h`. */
export async function dialBySocks(proxy: URL, target: URL): Promise<Socket> {
  const [userId, password] = userOf(proxy);
  const { socket } = await SocksClient.createConnection({
    command: 'connect',
    existing_socket: await dial(proxy),
    proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), userId, password },
    destination: { host: hostOf(target), port: portOf(target) },
  });
  return socket;
}
