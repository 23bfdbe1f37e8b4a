import { closeSync, constants, openSync, readSync } from 'node:fs';
import { hasErrno } from '../../base/errors.ts';
import type { LifeSigns } from '../host.ts';

/** A sign is a FIFO. A read finds its end at once, unless some process has it open for writing. */
export const fifoSigns: LifeSigns = { hold, isHeld };

function hold(path: string): void {
  try {
    openSync(path, constants.O_RDWR | constants.O_NONBLOCK);
  } catch {
    // See LifeSigns.hold.
  }
}

function isHeld(path: string): boolean {
  let fd = -1;
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    return readSync(fd, Buffer.alloc(1), 0, 1, null) > 0;
  } catch (error) {
    // EAGAIN shows a writer. Other trouble, such as a lack of descriptors, proves no death.
    return !hasErrno(error, 'ENOENT');
  } finally {
    if (fd >= 0) closeSync(fd);
  }
}
