import type { ClientRequest } from 'node:http';
import type { Socket } from 'node:net';
import type { Connection } from './message.ts';

const connections = new WeakMap<Socket, PooledConnection>();

/** The connection that `request` has been given, which is busy until the request closes. */
export function connectionOf(socket: Socket, request: ClientRequest): Connection {
  const connection = connections.get(socket) ?? new PooledConnection(socket);
  connections.set(socket, connection);
  connection.lendTo(request);
  return connection;
}

class PooledConnection implements Connection {
  private readonly socket: Socket;
  private requests = 0;
  private isRetired = false;

  constructor(socket: Socket) {
    this.socket = socket;
  }

  lendTo(request: ClientRequest): void {
    this.requests++;
    request.once('close', () => {
      this.requests--;
      if (this.isRetired) this.retire();
    });
  }

  retire(): void {
    this.isRetired = true;
    if (this.requests === 0) this.socket.destroy();
  }
}
