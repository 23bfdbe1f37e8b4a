import { request } from 'node:http';
import type { Socket } from 'node:net';
import { NetworkError, TIMED_OUT } from './network-error.ts';
import { proxyHeaders } from './proxy.ts';
import { HttpError } from './transient.ts';
import { portOf } from './url.ts';

const TUNNEL_MS = 60_000;

/** Asks the HTTP proxy at the far end of `socket` to join it to `target`. */
export function openTunnel(socket: Socket, proxy: URL, target: URL): Promise<Socket> {
  const path = `${target.hostname}:${portOf(target)}`;
  const headers = { Host: path, Connection: 'keep-alive', ...proxyHeaders(proxy) };
  const asking = request({ method: 'CONNECT', path, headers, createConnection: () => socket });
  const timer = setTimeout(() => asking.destroy(new Error(TIMED_OUT)), TUNNEL_MS);
  return new Promise<Socket>((resolve, reject) => {
    asking.on('error', reject).on('connect', ({ statusCode = 0, statusMessage }) => {
      if (statusCode === 200) return resolve(socket);
      socket.destroy();
      const refusal = new HttpError(statusCode, `${statusCode} ${statusMessage}`);
      reject(new NetworkError(`it answered ${refusal.message}`, refusal.isTransient, refusal));
    });
    asking.end();
  }).finally(() => clearTimeout(timer));
}
