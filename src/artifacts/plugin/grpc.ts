// Unary gRPC on a Unix socket, over node:http2. A GC pod has no memory for a gRPC library.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { ClientHttp2Session, IncomingHttpHeaders } from 'node:http2';
import { connect } from 'node:http2';
import { createConnection } from 'node:net';
import { messageOf } from '../../base/errors.ts';
import { retry } from '../../base/retry.ts';
import { countdown } from '../../base/timers.ts';

const APPEAR_LIMIT_MS = 120_000;
const TRY_EVERY_MS = 25;
const PREFIX_BYTES = 5;

export interface Server {
  socket: string;
  connectLimitMs: number;
  /** Throws if the server is known to have ended, so that nobody waits for it. */
  checkAlive: () => void;
}

export async function call(
  server: Server,
  method: string,
  request: Buffer,
  signal: AbortSignal,
): Promise<Buffer> {
  const session = await openSession(server, signal);
  try {
    const stream = session.request(
      { ':method': 'POST', ':path': method, 'content-type': 'application/grpc', te: 'trailers' },
      { signal },
    );
    let verdict: IncomingHttpHeaders = {};
    for (const event of ['response', 'trailers']) {
      stream.on(event, (headers: IncomingHttpHeaders) => (verdict = { ...verdict, ...headers }));
    }
    const prefix = Buffer.alloc(PREFIX_BYTES);
    prefix.writeUInt32BE(request.length, 1);
    stream.end(Buffer.concat([prefix, request]));
    const body = Buffer.concat(await stream.toArray());
    checkVerdict(verdict);
    if (body.length < PREFIX_BYTES || body[0] !== 0)
      throw new Error('its answer is not a valid message');
    return body.subarray(PREFIX_BYTES);
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  } finally {
    session.destroy();
  }
}

async function openSession(server: Server, signal: AbortSignal): Promise<ClientHttp2Session> {
  const { socket, connectLimitMs } = server;
  const within = <T>(limitMs: number, attempt: () => Promise<T>): Promise<T> =>
    retry(
      {
        patienceMs: () => limitMs,
        longestPauseMs: TRY_EVERY_MS,
        onRetry: server.checkAlive,
        signal,
      },
      attempt,
    );
  await within(APPEAR_LIMIT_MS, async () => {
    if (existsSync(socket)) return;
    throw new Error(`its socket ${socket} did not appear within ${APPEAR_LIMIT_MS / 1000} s`);
  });
  using limit = countdown(connectLimitMs);
  return await within(connectLimitMs, async () => {
    const session = connect('http://localhost', {
      createConnection: () => createConnection(socket),
    });
    // The call's stream gets any later error.
    session.on('error', () => {});
    try {
      await once(session, 'remoteSettings', { signal: AbortSignal.any([limit.signal, signal]) });
      return session;
    } catch (cause) {
      session.destroy();
      const failed = `can't connect to ${socket} within ${connectLimitMs / 1000} s`;
      throw new Error(`${failed}: ${messageOf(cause)}`, { cause });
    }
  });
}

function checkVerdict(headers: IncomingHttpHeaders): void {
  const status = headers['grpc-status'];
  if (status === '0') return;
  if (status === undefined) throw new Error('it closed the connection without an answer');
  const text = String(headers['grpc-message'] ?? '');
  const bytes = text.replace(/%([\da-f]{2})/gi, (_match, hex) =>
    String.fromCharCode(parseInt(hex, 16)),
  );
  throw new Error(`${Buffer.from(bytes, 'latin1').toString()} (gRPC status ${status})`);
}
