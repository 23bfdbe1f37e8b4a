import { join } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { pathForOthers } from '../../osspecific/volumes.ts';
import { cloneRepository } from '../../stores/git/git.ts';
import type { GitLocation } from '../../stores/location.ts';
import { settingsOf } from '../../stores/settings.ts';
import type { StoreContext } from '../../stores/store.ts';
import { moveTree } from '../../tree/move.ts';
import type { Pinned } from '../../tree/pinned.ts';
import type { Origin } from './origin.ts';
import { scratchFolder } from './place.ts';

const NO_ROOM = /no space left|quota exceeded/i;

/**
 * git follows links, and runs the programs that a clone's own settings name. So a clone for a
 * volume is made where no step can reach it, and is then moved.
 */
export function gitOrigin(
  location: GitLocation,
  context: StoreContext,
  isOnVolume: boolean,
): Origin {
  const cloneIn = (folder: string): Promise<void> =>
    cloneRepository(location, join(pathForOthers(folder), 'clone'), context);

  async function fetch(scratch: string): Promise<Buffer> {
    const made = Buffer.from(`${scratch}/clone`);
    if (!isOnVolume || settingsOf(context).git.clonesInPlace) {
      await cloneIn(scratch);
      return made;
    }
    using own = ownFolder(context);
    await cloneIn(own.path).catch((cause: unknown) => {
      if (!NO_ROOM.test(messageOf(cause))) throw cause;
      const hint =
        "it is cloned on the node's disk first, unless ARGOEXEC_GIT_CLONE_IN_PLACE is true";
      throw new Error(`${messageOf(cause)} (${hint})`, { cause });
    });
    moveTree(own.entry('clone'), made);
    return made;
  }

  return { description: 'its git repository', find: async () => fetch };
}

/** Only `init` has no volume at /tmp, which may then be read-only. No step runs beside `init`. */
function ownFolder({ paths }: StoreContext): Pinned {
  try {
    return scratchFolder(paths.temporary);
  } catch {
    return scratchFolder(paths.inputArtifacts);
  }
}
