import { closeSync } from 'node:fs';
import { saveTree } from '../../artifacts/save/save.ts';
import { logFile } from '../../channel/logs.ts';
import { sharedVolume } from '../../osspecific/beneath.ts';
import type { Paths } from '../../pod/paths.ts';
import { readRange } from '../../tree/blocks.ts';

/** Where a store can't append, whole uploads may add up to this many times the log's size... */
const MOST_COPIES = 4;
/** ...and this much for each save that was due, so that a small log is always current. */
const ALLOWANCE_BYTES = 2 * 2 ** 20;

/** Stands in for `saveTree`, for a log that is saved again and again. It sends only what is new. */
export function liveLogSaver(paths: Paths, container: string): typeof saveTree {
  let storedBytes = 0;
  let spentBytes = 0;
  return async (tree, destination, packing, options) => {
    const [kept, size] = [storedBytes, tree.survey.bytes];
    // After a failure, the object may be either the old one or the new.
    storedBytes = 0;
    spentBytes -= ALLOWANCE_BYTES;
    using open = new DisposableStack();
    const fd = open.adopt(sharedVolume(paths).open(logFile(paths, container)), closeSync);
    const tail = readRange(fd, kept, size - kept);
    if (kept === 0 || size <= kept || !(await destination.append?.(kept, tail, size - kept))) {
      if (!options.isLast && spentBytes + size > MOST_COPIES * size) {
        storedBytes = kept;
        throw new Error('it has grown too little to be sent whole again');
      }
      const log = options.isLast ? options.log : { ...options.log, info: options.log.debug };
      await saveTree(tree, destination, packing, { ...options, log });
      spentBytes += size;
    }
    storedBytes = size;
  };
}
