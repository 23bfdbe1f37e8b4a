import {
  constants,
  existsSync,
  lstatSync,
  openSync,
  readlinkSync,
  realpathSync,
  statSync,
} from 'node:fs';
import { isAbsolute, posix, resolve, sep } from 'node:path';
import type { Paths } from '../pod/paths.ts';
import { isAtOrUnder } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import type { PinnedFolder } from './beneath.ts';
import { Beneath, CAN_PIN } from './beneath.ts';
import type { Files } from './host.ts';
import { nodeFiles } from './node-files.ts';
import { system } from './system.ts';

type Mounts = Pick<Template, 'mounts'>;

/** Linux's own limit. */
const MOST_LINKS = 40;
/** Needs no right to read the folder. Node has no name for it. */
const O_PATH = 0o10000000;

/** Where an executor container sees a path of the main container. Undefined if it isn't on a volume. */
export function placeOnVolume(path: string, { mounts }: Mounts, paths: Paths): string | undefined {
  const plain = system.plainPath(path);
  const isOnVolume = mounts.some((mount) => isAtOrUnder(plain, system.plainPath(mount)));
  return isOnVolume ? `${paths.mainVolumes}${plain}` : undefined;
}

/** As the controller reads the paths, for which `C:\data\a` is not under `/data`. It mounts any other input by itself. */
export function isInputOnVolume(path: string, { mounts }: Mounts): boolean {
  return mounts.some((mount) => isAtOrUnder(posix.resolve('/', path), posix.resolve('/', mount)));
}

/** The controller mounts each input that is off the volumes by itself, and `wait` gets those mounts too. */
export function withInputMounts({ mounts, inputArtifacts }: Template, paths: Paths): Mounts {
  const isMounted = (path: string): boolean =>
    paths.mainVolumes !== '' && existsSync(paths.mainVolumes + system.plainPath(path));
  const inputs = inputArtifacts.map(({ path }) => path).filter((path) => path && isMounted(path));
  return { mounts: [...mounts, ...inputs] };
}

/**
 * Where a path on a volume leads, with its links read as the main container would read them.
 * It needn't exist. Throws if a link leads off the volumes. This only finds the place: the step
 * may have changed it since, so open it through `volumeOf`.
 */
export function followOnVolumes(
  path: string,
  template: Mounts,
  paths: Paths,
  { keepsLastLink }: { keepsLastLink: boolean },
): string {
  const mounts = plainMounts(template);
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

/** The door to a place that `followOnVolumes` gave. */
export function volumeOf(place: string, template: Mounts, paths: Paths): Beneath {
  const roots = plainMounts(template)
    .map((mount) => paths.mainVolumes + mount)
    .filter((root) => isAtOrUnder(place, root))
    .sort((a, b) => a.length - b.length);
  // The step can move the parent of an inner mount point. On Windows that point is a link.
  const root = (CAN_PIN ? roots.at(0) : roots.at(-1)) ?? place;
  // The mount may be that of one file, which the step can't replace.
  return beneath(statSync(root, { throwIfNoEntry: false })?.isFile() ? posix.dirname(root) : root);
}

/** A pinned folder's name for another process. Windows pins nothing, and may know no real path on a volume. */
export function pathForOthers(pinned: string): string {
  return CAN_PIN ? realpathSync.native(pinned) : resolve(pinned);
}

/** The door to any folder whose own path the step can't change. */
export function beneath(root: string): Beneath {
  return new Beneath(root, (path) => openSync(path, O_PATH | constants.O_NOFOLLOW), true);
}

/** Reads a tree through a door. No link is followed. The folder that was last used stays pinned. */
export function filesBeneath(door: Beneath): Files & Disposable {
  let last: { folder: Buffer; pinned: PinnedFolder } | undefined;
  const hold = (folder: Buffer): PinnedFolder => {
    if (!last?.folder.equals(folder)) {
      const pinned = door.pin(folder, false);
      last?.pinned.close();
      last = { folder: Buffer.from(folder), pinned };
    }
    return last.pinned;
  };
  const within = (folder: Buffer): string => hold(folder).path;
  const pin = (path: Buffer): Buffer => {
    if (path.toString() === door.root) return Buffer.from(`${within(path)}/.`);
    const slash = path.lastIndexOf('/');
    return Buffer.concat([Buffer.from(within(path.subarray(0, slash || 1))), path.subarray(slash)]);
  };
  return {
    status: (path) => nodeFiles.status(pin(path), !CAN_PIN && path.toString() === door.root),
    list: (path) =>
      CAN_PIN
        ? nodeFiles.list(Buffer.from(within(path)))
        : hold(path)
            .names()
            .map((name) => Buffer.from(name)),
    readLink: (path) => nodeFiles.readLink(pin(path)),
    open: (path) => (CAN_PIN ? nodeFiles.open(pin(path), false) : door.openAny(path.toString())),
    statusOfOpen: nodeFiles.statusOfOpen,
    [Symbol.dispose]() {
      last?.pinned.close();
      last = undefined;
    },
  };
}

function plainMounts({ mounts }: Mounts): string[] {
  return mounts.map((mount) => posix.resolve('/', system.plainPath(mount)));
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
