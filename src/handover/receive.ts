import { closeSync, existsSync, rmSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import { leaveMark } from '../base/files.ts';
import type { Phase } from '../channel/life.ts';
import { ABSENCE } from '../channel/life.ts';
import { confinedFiles } from '../osspecific/node-files.ts';
import { filesBeneath, followOnVolumes, placeOnVolume, volumeOf } from '../osspecific/volumes.ts';
import type { Paths } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { readRange } from '../tree/blocks.ts';
import type { Tree } from '../tree/decoder.ts';
import { decodeTree, readTree, Unreadable } from '../tree/decoder.ts';
import type { Bytes } from '../tree/item.ts';
import { readPipe } from './pipe.ts';
import type { Parcel } from './protocol.ts';
import type { Collection, Source } from './source.ts';

export interface Reach {
  template: Template;
  paths: Paths;
  /** Resolves when `isDone` holds, or when the emissary of `main` can send no more. */
  untilMainLeaves: (isDone: () => boolean) => Promise<unknown>;
}

/** Reads a path on a volume in place, and takes any other from the emissary. */
export function artifactSource(path: string, parcel: Parcel, reach: Reach): Source {
  const { template, paths } = reach;
  const isOnVolume = placeOnVolume(path, template, paths) !== undefined;
  const inPlace = async (): Promise<Tree> => {
    let place: string;
    try {
      place = followOnVolumes(path, template, paths, { keepsLastLink: false });
    } catch (error) {
      throw new Unreadable(reasonOf(error));
    }
    return readTree(filesBeneath(volumeOf(place, template, paths)), place);
  };
  return {
    async glimpse() {
      if (existsSync(parcel.snapshot)) return decodeTree(readCopy(parcel.snapshot, paths));
      return isOnVolume ? inPlace() : undefined;
    },
    collect: (main) =>
      isOnVolume && !existsSync(parcel.offer)
        ? { ways: [inPlace], shortfall: () => '', [Symbol.dispose]() {} }
        : receive(parcel, main, reach),
  };
}

function receive(parcel: Parcel, main: Phase, { paths, untilMainLeaves }: Reach): Collection {
  let isWanted = true;
  let shortfall = '';
  const untilFileOrNever = (): Promise<unknown> =>
    untilMainLeaves(() => !isWanted || existsSync(parcel.file));
  // Opened at once, so that the emissary needn't ask again and again while it waits its turn.
  let pipe = openPipe(parcel, paths);

  const throughPipe = (fd: number): Promise<Tree> => {
    pipe = undefined;
    return decodeTree(readPipe(fd, untilFileOrNever()));
  };
  const fromFile = async (): Promise<Tree> => {
    if (existsSync(parcel.offer)) await untilFileOrNever();
    if (existsSync(parcel.file)) return decodeTree(readCopy(parcel.file, paths));
    if (!existsSync(parcel.snapshot)) throw new Unreadable(ABSENCE[main]);
    shortfall = `saved as it was shortly before the end; any later change is ${ABSENCE.lost}`;
    return decodeTree(readCopy(parcel.snapshot, paths));
  };
  const opened = pipe;
  return {
    ways: opened === undefined ? [fromFile] : [() => throughPipe(opened), fromFile],
    shortfall: () => shortfall,
    [Symbol.dispose]() {
      isWanted = false;
      leaveMark(parcel.receipt);
      if (pipe !== undefined) closeSync(pipe);
      rmSync(parcel.file, { force: true });
    },
  };
}

function openPipe(parcel: Parcel, paths: Paths): number | undefined {
  try {
    const fd = confinedFiles([paths.shared]).open(Buffer.from(parcel.pipe), false);
    leaveMark(parcel.call);
    return fd;
  } catch {
    // If there is a pipe after all, the emissary finds no reader and writes the file.
    if (existsSync(parcel.pipe)) leaveMark(parcel.call);
    return undefined;
  }
}

async function* readCopy(path: string, paths: Paths): Bytes {
  const files = confinedFiles([paths.shared]);
  const fd = files.open(Buffer.from(path), false);
  try {
    yield* readRange(fd, 0, files.statusOfOpen(fd).size);
  } finally {
    closeSync(fd);
  }
}
