import type { OnReadOpts, Socket } from 'node:net';

/** Smaller reads cost more calls, and larger ones drop out of the processor's cache between copies. */
const READ_BYTES = 512 * 1024;

let buffer: Buffer | undefined;

/**
 * Socket options that halve the CPU time of a fast download. Node would allocate a buffer for each
 * read of 64 KiB. One large buffer can serve all sockets, because the HTTP parser copies at once.
 */
export function largeReads(): { onread: OnReadOpts } {
  const shared = (buffer ??= Buffer.allocUnsafeSlow(READ_BYTES));
  function callback(this: Socket, count: number): boolean {
    this.emit('data', shared.subarray(0, count));
    return true;
  }
  return { onread: { buffer: shared, callback } };
}

/** The most that a TLS record holds. */
const RECORD_BYTES = 16 * 1024;

let record: Buffer | undefined;
let gathered: { socket: Socket; size: number } | undefined;
let gathering: Buffer | undefined;

/**
 * The same for TLS, which gives a record at a time. The records of one socket are handed on
 * together, when another socket's arrive or the event loop has nothing more.
 */
export function gatheredReads(open: (options: { onread: OnReadOpts }) => Socket): Socket {
  const [from, to] = [
    (record ??= Buffer.allocUnsafeSlow(RECORD_BYTES)),
    (gathering ??= Buffer.allocUnsafeSlow(READ_BYTES)),
  ];
  const flush = (): void => {
    const held = gathered;
    gathered = undefined;
    held?.socket.emit('data', to.subarray(0, held.size));
  };
  const callback = (count: number): boolean => {
    if (gathered && (gathered.socket !== socket || gathered.size + count > READ_BYTES)) flush();
    if (!gathered) setImmediate(flush);
    gathered ??= { socket, size: 0 };
    gathered.size += from.copy(to, gathered.size, 0, count);
    return true;
  };
  const socket = open({ onread: { buffer: from, callback } });
  // An answer's last bytes come before the news that its connection has ended.
  for (const event of ['end', 'error', 'close']) socket.prependListener(event, flush);
  return socket;
}
