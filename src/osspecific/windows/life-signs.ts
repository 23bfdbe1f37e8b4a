import { closeSync, constants, openSync } from 'node:fs';
import { hasErrno } from '../../base/errors.ts';
import type { Beneath } from '../beneath.ts';
import type { LifeSigns } from '../host.ts';
import { pause } from './values.ts';

/** libuv's flag for a share mode of 0. Node has no name for it. */
const UV_FS_O_EXLOCK = 0x10000000;
/** Somebody who looks at the sign has it open for a moment, and so may a virus scanner. */
const HOLD_ATTEMPTS = 200;
const HOLD_PAUSE_MS = 5;

/** A sign is a file that its holder has open, and shares with nobody. */
export const fileSigns: LifeSigns = { hold, isHeld };

const held: number[] = [];

/** An open file can't be deleted. */
export function dropSigns(): void {
  for (const fd of held.splice(0)) closeSync(fd);
}

function hold(shared: Beneath, path: string): void {
  const flags = constants.O_RDWR | constants.O_CREAT | UV_FS_O_EXLOCK;
  for (let attempt = 0; attempt < HOLD_ATTEMPTS; attempt++) {
    try {
      held.push(shared.at(path, (pinned) => openSync(pinned, flags)));
      return;
    } catch (error) {
      if (!hasErrno(error, 'EBUSY')) return;
      pause(HOLD_PAUSE_MS);
    }
  }
}

function isHeld(shared: Beneath, path: string): boolean {
  try {
    closeSync(shared.openAny(path));
    return false;
  } catch (error) {
    // EBUSY shows a holder. Other trouble proves no death.
    return !hasErrno(error, 'ENOENT');
  }
}
