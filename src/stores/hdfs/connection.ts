import { addAbortListener } from 'node:events';
import type { Socket } from 'node:net';
import { noteGarbage } from '../../base/garbage.ts';
import { Message } from '../../base/protobuf.ts';
import { dial } from '../../net/dial.ts';
import { NetworkError, peerError, TIMED_OUT } from '../../net/network-error.ts';

/** Hadoop's own limit on an answer. */
const LARGEST_FRAME = 128 * 2 ** 20;

/** A socket, or a layer on one that signs or encrypts. */
export interface Transport {
  /** The next bytes, however many. */
  receive: () => Promise<Buffer>;
  send: (bytes: Buffer) => Promise<void>;
}

/** Reads a transport in the pieces that Hadoop's protocols have. */
export class Wire implements Transport {
  readonly send: Transport['send'];
  private readonly transport: Transport;
  private rest: Buffer = Buffer.alloc(0);

  constructor(transport: Transport) {
    this.transport = transport;
    this.send = transport.send;
  }

  readonly receive = async (most = Infinity): Promise<Buffer> => {
    while (this.rest.length === 0) this.rest = await this.transport.receive();
    const piece = this.rest.subarray(0, most);
    this.rest = this.rest.subarray(piece.length);
    return piece;
  };

  async take(size: number): Promise<Buffer> {
    if (!(size >= 0 && size <= LARGEST_FRAME))
      throw new Error("its answer is not in Hadoop's protocol");
    const pieces: Buffer[] = [];
    for (let left = size; left > 0;) {
      const piece = await this.receive(left);
      if (piece.length === size) return piece;
      pieces.push(piece);
      left -= piece.length;
    }
    noteGarbage(size);
    return Buffer.concat(pieces);
  }

  /** Bytes that follow their count, as `frame` writes them. */
  async takeFrame(): Promise<Buffer> {
    return this.take((await this.take(4)).readUInt32BE());
  }

  /** A message that follows its length, as `delimited` writes it. */
  async takeMessage(): Promise<Message> {
    for (let size = 0, scale = 1; ; scale *= 128) {
      const byte = (await this.take(1)).readUInt8();
      size += (byte & 127) * scale;
      if (byte < 128) return new Message(await this.take(size));
    }
  }
}

export function frame(...parts: Buffer[]): Buffer {
  const size = parts.reduce((sum, part) => sum + part.length, 0);
  noteGarbage(size);
  return Buffer.concat([uint32(size), ...parts]);
}

export function uint32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** A TCP connection that ends after `stallMs` of silence. Its failures are network errors. */
export class Connection implements Transport, Disposable {
  /** What is to be freed with the connection. */
  readonly lifetime = new DisposableStack();
  private readonly socket: Socket;
  private readonly chunks: AsyncIterator<Buffer, undefined>;
  private readonly fail: (cause: unknown) => never;

  /** `peer` is for messages, such as "the DataNode". */
  static async open(
    peer: string,
    url: URL,
    stallMs: number,
    signal: AbortSignal,
  ): Promise<Connection> {
    const fail = (cause: unknown): never => {
      throw peerError(`${peer} ${url.host}`, url, cause);
    };
    const dialling = dial(url);
    const socket = await unlessAborted(dialling.catch(fail), signal).catch((error: unknown) => {
      void dialling.then(
        (late) => late.destroy(),
        () => {},
      );
      throw error;
    });
    socket.on('error', () => {});
    socket.setTimeout(stallMs, () => socket.destroy(new NetworkError(TIMED_OUT, true, undefined)));
    return new Connection(socket, fail);
  }

  private constructor(socket: Socket, fail: (cause: unknown) => never) {
    this.socket = socket;
    this.chunks = socket[Symbol.asyncIterator]();
    this.fail = fail;
  }

  get isOpen(): boolean {
    return !this.socket.destroyed;
  }

  /** While this is held, `signal` ends the connection. Otherwise it doesn't keep the process alive. */
  use(signal: AbortSignal): Disposable {
    const held = new DisposableStack();
    held.use(addAbortListener(signal, () => this.socket.destroy()));
    held.adopt(this.socket.ref(), (socket) => void socket.unref());
    return held;
  }

  readonly receive = async (): Promise<Buffer> => {
    const { value } = await this.chunks.next().catch(this.fail);
    if (!value) return this.fail(Object.assign(new Error('closed'), { code: 'ECONNRESET' }));
    noteGarbage(value.length);
    return value;
  };

  readonly send = (bytes: Buffer): Promise<void> =>
    new Promise<void>((resolve, reject) => {
      this.socket.write(bytes, (error) =>
        error ? reject(this.socket.errored ?? error) : resolve(),
      );
    }).catch(this.fail);

  [Symbol.dispose](): void {
    this.socket.destroy();
    this.lifetime.dispose();
  }
}

/** For work that can't be cancelled. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  const { promise, reject } = Promise.withResolvers<never>();
  using _listener = addAbortListener(signal, () => reject(signal.reason));
  return await Promise.race([work, promise]);
}
