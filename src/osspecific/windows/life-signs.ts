import { closeSync } from 'node:fs';
import { hasErrno } from '../../base/errors.ts';
import type { Beneath } from '../beneath.ts';
import type { LifeSigns } from '../host.ts';
import { pause } from './values.ts';

/** Somebody who looks at the sign has it open for a moment, and so may a virus scanner. */
const HOLD_ATTEMPTS = 200;
const HOLD_PAUSE_MS = 5;

/** Makes the file if need be, and gives its descriptor. Throws EBUSY if another has it open. */
type OpenAlone = (path: string) => number;

/** A sign is a file that its holder has open, and shares with nobody. */
export function fileSigns(openAlone: OpenAlone): LifeSigns {
  return { hold: (shared, path) => hold(shared, path, openAlone), isHeld };
}

const held: number[] = [];

/** An open file can't be deleted. */
export function dropSigns(): void {
  for (const fd of held.splice(0)) closeSync(fd);
}

function hold(shared: Beneath, path: string, openAlone: OpenAlone): void {
  for (let attempt = 0; attempt < HOLD_ATTEMPTS; attempt++) {
    try {
      held.push(shared.openFor(path, 'alone', openAlone));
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
