import type { OnReadOpts, Socket } from 'node:net';

const READ_BYTES = 1024 * 1024;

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
