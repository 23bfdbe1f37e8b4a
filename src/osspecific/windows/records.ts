// Each executor records its PID in a file's name, and holds that file as a sign of life. So a
// record ends with its process, and can't be taken for a later one that gets the same PID.
import { parseInteger } from '../../base/numbers.ts';
import { containerFolder } from '../../pod/paths.ts';
import { sharedVolume } from '../beneath.ts';
import type { LifeSigns } from '../host.ts';
import type { Place } from '../platform.ts';

const PREFIX = 'pid-';

export function recordSelf({ paths, container }: Place, signs: LifeSigns): void {
  try {
    sharedVolume(paths).makeFolder(containerFolder(paths, container));
    signs.hold(sharedVolume(paths), `${containerFolder(paths, container)}/${PREFIX}${process.pid}`);
  } catch {
    // `kill` then looks us up.
  }
}

export function recordedPids({ paths, container }: Place, signs: LifeSigns): number[] {
  const folder = containerFolder(paths, container);
  const shared = sharedVolume(paths);
  return shared
    .list(folder)
    .filter((name) => name.startsWith(PREFIX) && signs.isHeld(shared, `${folder}/${name}`))
    .map((name) => parseInteger(name.slice(PREFIX.length)));
}
