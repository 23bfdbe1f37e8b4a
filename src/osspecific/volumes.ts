import { lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { isAbsolute, posix, sep } from 'node:path';
import type { Paths } from '../pod/paths.ts';
import { isAtOrUnder } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { system } from './system.ts';

/** Linux's own limit. */
const MOST_LINKS = 40;

/** Where an executor container sees a path of the main container. Undefined if it isn't on a volume. */
export function placeOnVolume(path: string, template: Template, paths: Paths): string | undefined {
  const plain = system.plainPath(path);
  const isOnVolume = template.mounts.some((mount) => isAtOrUnder(plain, system.plainPath(mount)));
  return isOnVolume ? `${paths.mainVolumes}${plain}` : undefined;
}

/**
 * The place with its links resolved. Undefined if it is missing, or if a link leads off the volumes:
 * here it would reach our own files, such as the pod's token.
 */
export function resolveOnVolume(place: string, paths: Paths): string | undefined {
  try {
    const real = realpathSync.native(place);
    const volumes = realpathSync.native(paths.mainVolumes || '/');
    return isAtOrUnder(system.plainPath(real), system.plainPath(volumes)) ? real : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Where a path on a volume leads, with its links read as the main container would read them.
 * It needn't exist. Throws if a link leads off the volumes.
 */
export function followOnVolumes(
  path: string,
  template: Template,
  paths: Paths,
  { keepsLastLink }: { keepsLastLink: boolean },
): string {
  const mounts = template.mounts.map((mount) => posix.resolve('/', system.plainPath(mount)));
  const partsOf = (text: string): string[] => text.split('/').filter(Boolean);
  const ahead = partsOf(system.plainPath(path));
  let reached = '/';
  for (let links = 0; ahead.length > 0;) {
    const next = posix.join(reached, ahead.shift() ?? '');
    // On Windows a mount point is itself a link.
    const isStepsOwn = !mounts.includes(next) && mounts.some((mount) => isAtOrUnder(next, mount));
    const mayFollow = isStepsOwn && !(keepsLastLink && ahead.length === 0);
    const target = mayFollow ? targetOf(paths.mainVolumes + next) : undefined;
    if (target === undefined) {
      reached = next;
      continue;
    }
    if (++links > MOST_LINKS) throw new Error('too many levels of symbolic links');
    if (target.startsWith('/')) reached = '/';
    ahead.unshift(...partsOf(target));
  }
  const place = placeOnVolume(reached, template, paths);
  if (place === undefined) throw new Error(`a link leads to ${reached}, which is not on a volume`);
  return place;
}

/** The places of all volumes. */
export function volumeRoots(template: Template, paths: Paths): string[] {
  return template.mounts.flatMap((mount) => placeOnVolume(mount, template, paths) ?? []);
}

function targetOf(place: string): string | undefined {
  try {
    if (!lstatSync(place).isSymbolicLink()) return undefined;
    const target = readlinkSync(place);
    return isAbsolute(target) ? system.plainPath(target) : target.replaceAll(sep, '/');
  } catch {
    // Whoever opens the path gets the same error.
    return undefined;
  }
}
