import { messageOf, quote } from '../../base/errors.ts';
import { Limiter } from '../../base/limiter.ts';
import type { Fields, Message } from '../../base/protobuf.ts';
import { NetworkError } from '../../net/network-error.ts';
import { isTransient } from '../../net/transient.ts';
import { Connection, unlessAborted } from './connection.ts';
import type { Authenticate, Call } from './rpc.ts';
import { RemoteError, startRpc } from './rpc.ts';

const DEFAULT_PORT = '8020';
const NOT_ACTIVE = ['StandbyException', 'ObserverRetryOnActiveException'];

export interface NameNodeOptions {
  addresses: URL[];
  /** A user's name, or the way to log in at one of the addresses. */
  loginAt: (address: URL) => string | Authenticate;
  stallMs: number;
  signal: AbortSignal;
}

/** The active one of a cluster's NameNodes. A call may be sent twice, so each must bear that. */
export class NameNode {
  private readonly options: NameNodeOptions;
  /** The one that answered last comes first. */
  private readonly addresses: URL[];
  private readonly turns = new Limiter(1);
  private session: { connection: Connection; call?: Call } | undefined;

  constructor(options: NameNodeOptions) {
    this.options = options;
    this.addresses = [...options.addresses];
  }

  /** Tries each NameNode once. */
  async call(method: string, request: Fields, signal = this.options.signal): Promise<Message> {
    using _turn = await this.turns.take();
    const failures: unknown[] = [];
    while (failures.length < this.addresses.length) {
      try {
        signal.throwIfAborted();
        return await this.callFirst(method, request, signal);
      } catch (error) {
        const isAnswer = error instanceof RemoteError && !NOT_ACTIVE.includes(error.exception);
        if (!isAnswer || error.isFatal) this.close();
        signal.throwIfAborted();
        if (isAnswer) throw error;
        failures.push(error);
        this.addresses.push(...this.addresses.splice(0, 1));
      }
    }
    const message = failures.map(messageOf).join('; ');
    throw new NetworkError(message, failures.some(isTransient), failures[0]);
  }

  private async callFirst(method: string, request: Fields, signal: AbortSignal): Promise<Message> {
    const { loginAt, stallMs } = this.options;
    const [address] = this.addresses;
    if (!address) throw new Error('there is no NameNode');
    if (!this.session?.connection.isOpen) {
      this.close();
      this.session = {
        connection: await Connection.open('the NameNode', address, stallMs, signal),
      };
    }
    const { session } = this;
    using _use = session.connection.use(signal);
    session.call ??= await unlessAborted(startRpc(session.connection, loginAt(address)), signal);
    return await session.call(method, request);
  }

  private close(): void {
    this.session?.connection[Symbol.dispose]();
    this.session = undefined;
  }
}

export function parseAddress(subject: string, text: string): URL {
  const url = URL.parse(`hdfs://${text.trim().replace(/^hdfs:\/\//, '')}`);
  if (!url?.hostname || url.username || url.pathname.length > 1 || url.hostname.includes(',')) {
    throw new Error(`${subject}: ${quote(text)} is not one HOST:PORT`);
  }
  url.port ||= DEFAULT_PORT;
  return url;
}
