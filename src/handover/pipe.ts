import { readSync } from 'node:fs';
import { Socket } from 'node:net';
import { hasErrno } from '../base/errors.ts';
import type { Bytes } from '../tree/item.ts';

const READ_BYTES = 512 * 1024;

/**
 * Reads a named pipe into one reused buffer, and closes it. A pipe that no writer ever opens has
 * no end, so once `isOver` resolves, it is read only as far as it holds bytes.
 */
export async function* readPipe(fd: number, isOver: Promise<unknown>): Bytes {
  const buffer = Buffer.allocUnsafeSlow(READ_BYTES);
  let held = 0;
  let state: 'open' | 'over' | 'ended' = 'open';
  let wake = (): void => {};
  const become = (next: typeof state): void => {
    if (state !== 'ended') state = next;
    wake();
  };
  const callback = (count: number): boolean => {
    held = count;
    wake();
    return false;
  };
  const socket = new Socket({ fd, readable: true, writable: false, onread: { buffer, callback } });
  socket.on('end', () => become('ended')).on('error', () => become('ended'));
  void isOver.then(() => become('over'));
  try {
    for (;;) {
      if (held === 0 && state === 'open') {
        socket.resume();
        await new Promise<void>((resolve) => (wake = resolve));
        socket.pause();
        continue;
      }
      const count = held || (socket.destroyed ? 0 : readNow(fd, buffer));
      if (count === 0) return;
      held = 0;
      yield buffer.subarray(0, count);
    }
  } finally {
    socket.destroy();
  }
}

function readNow(fd: number, buffer: Buffer): number {
  try {
    return readSync(fd, buffer);
  } catch (error) {
    if (hasErrno(error, 'EAGAIN')) return 0;
    throw error;
  }
}
