import { closeSync, constants, openSync, readSync } from 'node:fs';
import { hasErrno } from '../../base/errors.ts';
import type { Beneath } from '../beneath.ts';
import type { LifeSigns } from '../host.ts';

/** A sign is a FIFO. A read finds its end at once, unless some process has it open for writing. */
export const fifoSigns: LifeSigns = { hold, isHeld };

function hold(shared: Beneath, path: string): void {
  try {
    shared.at(path, (pinned) =>
      openSync(pinned, constants.O_RDWR | constants.O_NONBLOCK | constants.O_NOFOLLOW),
    );
  } catch {
    // See LifeSigns.hold.
  }
}

function isHeld(shared: Beneath, path: string): boolean {
  let fd = -1;
  try {
    fd = shared.openAny(path);
    return readSync(fd, Buffer.alloc(1), 0, 1, null) > 0;
  } catch (error) {
    // EAGAIN shows a writer. Other trouble, such as a lack of descriptors, proves no death.
    return !hasErrno(error, 'ENOENT');
  } finally {
    if (fd >= 0) closeSync(fd);
  }
}
