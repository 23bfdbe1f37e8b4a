import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { NODE_IP } from '../../test/support/cluster/api.ts';
import { STORE_NAME } from './store.ts';

export interface Link {
  roundTripMs: number;
}

export interface OpenLink extends Disposable {
  endpoint: string;
}

/** A way to `endpoint` that is as long as `link`. */
export async function openLink(endpoint: string, link: Link | undefined): Promise<OpenLink> {
  if (link === undefined) return { endpoint, [Symbol.dispose]() {} };
  const [host, farPort] = endpoint.split(':');
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host, port: Number(farPort), noDelay: true });
    carry(near, far, link);
    carry(far, near, link);
  });
  await once(server.listen(0, NODE_IP), 'listening');
  return {
    endpoint: `${NODE_IP}:${server.address().port}`,
    [Symbol.dispose]: () => server.close(),
  };
}

function carry(from: Socket, to: Socket, { roundTripMs }: Link): void {
  const later = (action: () => void): unknown => setTimeout(action, roundTripMs / 2);
  from.on('data', (chunk) => later(() => to.write(chunk)));
  from.on('end', () => later(() => to.end())).on('error', () => to.destroy());
}

/**
 * A way on which each connection carries `bytesPerSecond`. The loopback `addresses` share one name,
 * and `used` has those that connections have come to.
 */
export async function openPacedLink(
  endpoint: string,
  { bytesPerSecond, addresses }: { bytesPerSecond: number; addresses: string[] },
): Promise<OpenLink & { used: Set<string> }> {
  const words = [join(import.meta.dirname, 'paced-link.py'), endpoint, `${bytesPerSecond}`];
  const relay = spawn('python3', [...words, ...addresses], { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: relay.stdout });
  const [port] = await once(lines, 'line', { signal: AbortSignal.timeout(10_000) });
  const used = new Set<string>();
  lines.on('line', (address) => used.add(address));
  return { endpoint: `${STORE_NAME}:${port}`, used, [Symbol.dispose]: () => relay.stdin.end() };
}
