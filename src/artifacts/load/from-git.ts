import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { cloneRepository } from '../../stores/git/git.ts';
import type { Location } from '../../stores/location.ts';
import type { StoreContext } from '../../stores/store.ts';
import { moveTree } from '../../tree/move.ts';
import type { Origin } from './origin.ts';
import { scratchFolder } from './place.ts';

const NO_ROOM =
  /no space left|read-only file system|quota exceeded|failed to make the folder|^EACCES/i;

/**
 * git follows links, and runs the programs that a clone's own settings name. So a clone for a
 * volume is made where no step can reach it, and is then moved.
 */
export function gitOrigin(location: Location, context: StoreContext, isOnVolume: boolean): Origin {
  const cloneIn = (folder: string): Promise<void> =>
    cloneRepository(location, join(realpathSync.native(folder), 'clone'), context);

  async function cloneApart(to: Buffer): Promise<boolean> {
    using held = new DisposableStack();
    let clone: Buffer;
    try {
      const own = held.use(scratchFolder(context.paths.temporary));
      await cloneIn(own.path);
      clone = own.entry('clone');
    } catch (error) {
      if (!NO_ROOM.test(messageOf(error))) throw error;
      const fields = { error: messageOf(error) };
      context.log.warn('cloning on the volume itself, for want of room in /tmp', fields);
      return false;
    }
    moveTree(clone, to);
    return true;
  }

  return {
    description: 'its git repository',
    find: async () => async (scratch) => {
      const moved = Buffer.from(`${scratch}/moved`);
      if (isOnVolume && (await cloneApart(moved))) return moved;
      await cloneIn(scratch);
      return Buffer.from(`${scratch}/clone`);
    },
  };
}
