import { once } from 'node:events';
import type { Socket } from 'node:net';
import { connect, createServer } from 'node:net';
import { NODE_IP } from '../../test/support/cluster/api.ts';

export interface Link {
  roundTripMs?: number;
  /** For each connection and direction. */
  bytesPerSecond?: number;
}

/** A way to `endpoint` that is as slow as `link`. */
export async function openLink(
  endpoint: string,
  link: Link | undefined,
): Promise<Disposable & { endpoint: string }> {
  if (link === undefined) return { endpoint, [Symbol.dispose]() {} };
  const [host, port] = endpoint.split(':');
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host, port: Number(port), noDelay: true });
    carry(near, far, link);
    carry(far, near, link);
  });
  await once(server.listen(0, NODE_IP), 'listening');
  return {
    endpoint: `${NODE_IP}:${server.address().port}`,
    [Symbol.dispose]: () => void server.close(),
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
