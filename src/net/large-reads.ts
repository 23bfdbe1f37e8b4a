// Node would make a buffer for each read of a socket, or each TLS record of 16 KiB, and each would
// travel up through every layer by itself. Here they land behind one another in a slab, and go on
// together. The slab is filled again, unless somebody has taken hold of its bytes.
import type { OnReadOpts, Socket } from 'node:net';
import { isShared, SLAB_BYTES, takeSlab } from '../base/slabs.ts';

/** How long bytes may wait for others that are known to follow. */
const HOLD_MS = 50;

const gatherers = new WeakMap<Socket, Gatherer>();

/** The socket that `open` makes with these options. */
export function withLargeReads(open: (options: { onread: OnReadOpts }) => Socket): Socket {
  const gatherer = new Gatherer((bytes) => socket.emit('data', bytes));
  const socket = open({ onread: { buffer: gatherer.room, callback: gatherer.add } });
  gatherers.set(socket, gatherer);
  // An answer's last bytes come before the news that its connection has ended.
  for (const event of ['end', 'error', 'close']) socket.prependListener(event, gatherer.flush);
  return socket.once('close', () => gatherer.slab[Symbol.dispose]());
}

/** Tells of a body whose head is being parsed, so that a slow connection gives large chunks too. */
export function expectBody(socket: Socket, size: number): void {
  gatherers.get(socket)?.expect(size);
}

class Gatherer {
  slab = takeSlab();
  private memory = this.slab.bytes.buffer;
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
  readonly room = (): Uint8Array => new Uint8Array(this.memory, this.end, SLAB_BYTES - this.end);

  readonly add = (count: number): boolean => {
    if (this.start > 0 && this.start === this.end && !isShared(this.slab)) {
      // Small answers then never touch more than the slab's first pages.
      this.slab.bytes.copyWithin(0, this.start, this.start + count);
      this.start = this.end = 0;
    }
    this.end += count;
    this.due -= count;
    if (this.end === SLAB_BYTES) {
      this.flush();
      this.slab[Symbol.dispose]();
      this.slab = takeSlab();
      this.memory = this.slab.bytes.buffer;
      this.start = this.end = 0;
    } else if (this.due > 0) {
      this.timer ??= setTimeout(this.flush, HOLD_MS);
    } else {
      this.immediate ??= setImmediate(this.flush);
    }
    return true;
  };

  readonly flush = (): void => {
    const bytes = this.slab.bytes.subarray(this.start, this.end);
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
