import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import type { Destination } from '../../artifacts/save/destination.ts';
import { saveTree } from '../../artifacts/save/save.ts';
import { messageOf } from '../../base/errors.ts';
import { logFile } from '../../channel/logs.ts';
import { isTransient } from '../../net/transient.ts';
import { sharedVolume } from '../../osspecific/beneath.ts';
import { openStore } from '../../stores/open-store.ts';
import { privateFolder } from '../../stores/private-folder.ts';
import { readRange } from '../../tree/blocks.ts';
import type { Bytes } from '../../tree/item.ts';
import type { Step } from '../step.ts';
import type { LogPlan } from './plans.ts';

/** Where a store can't append, whole uploads may add up to this many times the log's size... */
const MOST_COPIES = 4;
/** ...and this much for each save that was due, so that a small log is always current. */
const ALLOWANCE_BYTES = 2 * 2 ** 20;

/** What an earlier pod of the same node has stored at a log's key, as a file of our own. */
interface LostLog {
  fd: number;
  size: number;
}

/** Stands in for `saveTree`, for a log that is saved again and again. It sends only what is new. */
export function liveLogSaver(step: Step, plan: LogPlan): typeof saveTree {
  const { paths } = step;
  let lost: LostLog | undefined;
  let storedBytes = 0;
  let spentBytes = 0;
  return async (tree, given, packing, options) => {
    lost ??= await fetchLostLog(step, plan).catch((error: unknown) => {
      // An account may write what it may not read. An early save can be tried again.
      if (isTransient(error) && !options.isLast) throw error;
      step.log.debug("failed to look for a lost pod's log", { error: messageOf(error) });
      return { fd: -1, size: 0 };
    });
    const destination = lost.size > 0 ? after(lost, given) : given;
    const [kept, size] = [storedBytes, tree.survey.bytes];
    const whole = lost.size + size;
    // After a failure, the object may be either the old one or the new.
    storedBytes = 0;
    spentBytes -= ALLOWANCE_BYTES;
    using open = new DisposableStack();
    const fd = open.adopt(sharedVolume(paths).open(logFile(paths, plan.container)), closeSync);
    const tail = readRange(fd, kept, size - kept);
    if (kept === 0 || size <= kept || !(await destination.append?.(kept, tail, size - kept))) {
      if (!options.isLast && spentBytes + whole > MOST_COPIES * whole) {
        storedBytes = kept;
        throw new Error('it has grown too little to be sent whole again');
      }
      const log = options.isLast ? options.log : { ...options.log, info: options.log.debug };
      await saveTree(tree, destination, packing, { ...options, log });
      spentBytes += whole;
    }
    storedBytes = size;
  };
}

/** The controller may make a lost pod again, with the same keys. The owner's mark tells its log from another workflow's. */
async function fetchLostLog(
  { stores, paths }: Step,
  { place, storeOptions }: LogPlan,
): Promise<LostLog> {
  const lost = { fd: -1, size: 0 };
  if (place.kind !== 'store' || place.location.type === 'plugin' || !storeOptions.owner)
    return lost;
  const store = await openStore(place.location, stores);
  const object = store.hasFolders ? await store.stat(place.location.key) : undefined;
  if (object?.owner !== storeOptions.owner) return lost;
  using folder = privateFolder(paths);
  lost.fd = openSync(join(folder.path, 'log'), 'wx+');
  try {
    await store.download(object, lost.fd, (count) => (lost.size += count));
    return lost;
  } catch (error) {
    closeSync(lost.fd);
    throw error;
  }
}

/** `destination`, with the lost pod's log in front of whatever is written. */
function after({ fd, size }: LostLog, destination: Destination): Destination {
  async function* joined(bytes: Bytes): Bytes {
    yield* readRange(fd, 0, size);
    yield* bytes;
  }
  return {
    ...destination,
    writeFile: (bytes, expected) =>
      destination.writeFile(joined(bytes), { ...expected, size: size + expected.size }),
    append: async (kept, tail, count) =>
      (await destination.append?.(size + kept, tail, count)) ?? false,
  };
}
