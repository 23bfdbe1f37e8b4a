// Node would make a buffer for each read of a socket, or each TLS record of 16 KiB, and each would
// travel up through every layer by itself. Here they land behind one another in the socket's one
// buffer, and go on together. The buffer is then free again, because the HTTP parser copies at once.
import type { OnReadOpts, Socket } from 'node:net';

/** Smaller chunks cost more calls, and larger ones drop out of the processor's cache between copies. */
const BUFFER_BYTES = 512 * 1024;
/** How long bytes may wait for others that are known to follow. */
const HOLD_MS = 50;
const MOST_SPARES = 8;

const gatherers = new WeakMap<Socket, Gatherer>();
/** Those of closed sockets. */
const spare: Buffer[] = [];

/** The socket that `open` makes with these options. */
export function withLargeReads(open: (options: { onread: OnReadOpts }) => Socket): Socket {
  const gatherer = new Gatherer((bytes) => socket.emit('data', bytes));
  const socket = open({ onread: { buffer: gatherer.room, callback: gatherer.add } });
  gatherers.set(socket, gatherer);
  // An answer's last bytes come before the news that its connection has ended.
  for (const event of ['end', 'error', 'close']) socket.prependListener(event, gatherer.flush);
  return socket.once('close', () => spare.length < MOST_SPARES && spare.push(gatherer.buffer));
}

/** Tells of a body whose head is being parsed, so that a slow connection gives large chunks too. */
export function expectBody(socket: Socket, size: number): void {
  gatherers.get(socket)?.expect(size);
}

class Gatherer {
  readonly buffer = spare.pop() ?? Buffer.allocUnsafeSlow(BUFFER_BYTES);
  private readonly memory = this.buffer.buffer;
  private readonly emit: (bytes: Buffer) => void;
  private start = 0;
  private end = 0;
  private lastSize = 0;
  /** At least so many bytes are still to come. */
  private due = 0;
  private timer: NodeJS.Timeout | undefined;
  private immediate: NodeJS.Immediate | undefined;

  constructor(emit: (bytes: Buffer) => void) {
    this.emit = emit;
  }

  /** Node asks after each read, and the next one lands there even if there is a flush between. */
  readonly room = (): Uint8Array => new Uint8Array(this.memory, this.end, BUFFER_BYTES - this.end);

  readonly add = (count: number): boolean => {
    if (this.start > 0 && this.start === this.end) {
      // Small answers then never touch more than the buffer's first pages.
      this.buffer.copyWithin(0, this.start, this.start + count);
      this.start = this.end = 0;
    }
    this.end += count;
    this.due -= count;
    if (this.end === BUFFER_BYTES) {
      this.flush();
      this.start = this.end = 0;
    } else if (this.due > 0) {
      this.timer ??= setTimeout(this.flush, HOLD_MS);
    } else {
      this.immediate ??= setImmediate(this.flush);
    }
    return true;
  };

  readonly flush = (): void => {
    const bytes = this.buffer.subarray(this.start, this.end);
    clearTimeout(this.timer);
    clearImmediate(this.immediate);
    this.timer = this.immediate = undefined;
    this.start = this.end;
    this.lastSize = bytes.length;
    if (bytes.length > 0) this.emit(bytes);
  };

  /** Some of the body may have come with its head. */
  expect(size: number): void {
    this.due = size - this.lastSize;
  }
}
