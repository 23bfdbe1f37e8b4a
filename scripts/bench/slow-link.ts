import { once } from 'node:events';
import type { Socket } from 'node:net';
import { connect, createServer } from 'node:net';
import { NODE_IP } from '../../test/support/cluster/api.ts';
import { STORE_NAME } from './store.ts';

export interface Link {
  roundTripMs?: number;
  /** For each connection and direction. */
  bytesPerSecond?: number;
  /** Loopback addresses that share one name, in place of the node's own address. */
  addresses?: string[];
}

export interface OpenLink extends Disposable {
  endpoint: string;
  /** The addresses that connections have come to. */
  used: Set<string>;
}

/** A way to `endpoint` that is as slow as `link`. */
export async function openLink(endpoint: string, link: Link | undefined): Promise<OpenLink> {
  const used = new Set<string>();
  if (link === undefined) return { endpoint, used, [Symbol.dispose]() {} };
  const [host, farPort] = endpoint.split(':');
  const servers = new DisposableStack();
  let port = 0;
  for (const address of link.addresses ?? [NODE_IP]) {
    const server = createServer({ noDelay: true }, (near) => {
      const far = connect({ host, port: Number(farPort), noDelay: true });
      used.add(address);
      carry(near, far, link);
      carry(far, near, link);
    });
    servers.defer(() => server.close());
    await once(server.listen(port, address), 'listening');
    ({ port } = server.address());
  }
  return {
    endpoint: `${link.addresses ? STORE_NAME : NODE_IP}:${port}`,
    used,
    [Symbol.dispose]: () => servers.dispose(),
  };
}

function carry(
  from: Socket,
  to: Socket,
  { roundTripMs = 0, bytesPerSecond = Infinity }: Link,
): void {
  const later = (action: () => void): unknown =>
    roundTripMs ? setTimeout(action, roundTripMs / 2) : action();
  let freeAt = 0;
  from.on('data', (chunk) => {
    later(() => to.write(chunk));
    // A little credit makes up for timers that fire late.
    freeAt = Math.max(freeAt, performance.now() - 20) + (1000 * chunk.length) / bytesPerSecond;
    const pause = freeAt - performance.now();
    if (pause <= 0) return;
    from.pause();
    setTimeout(() => from.resume(), pause);
  });
  from.on('end', () => later(() => to.end())).on('error', () => to.destroy());
}
