// Where an output artifact that only the main container can reach passes to `wait`.
// The pipe and both files carry the stream of tree/format.ts.
import type { Paths } from '../pod/paths.ts';
import { containerFolder, outputsFolder } from '../pod/paths.ts';
import { MAIN } from '../pod/template.ts';

export interface Parcel {
  /** A mark, made before the exit code: the emissary will send this artifact. */
  offer: string;
  /** Made before the offer, if the emissary means to stay for the upload. */
  pipe: string;
  /** A mark of `wait`: it has opened the pipe. */
  call: string;
  /** Appears whole, if the pipe wasn't made or didn't serve. */
  file: string;
  /** A copy taken while the command is stopping. */
  snapshot: string;
  /** A mark of `wait`: it wants no more of this artifact. */
  receipt: string;
}

/** `index` is the artifact's place in the template, since its name may be any text. */
export function parcelOf(paths: Paths, index: number): Parcel {
  const file = `${outputsFolder(paths)}/artifact-${index}`;
  return {
    offer: `${file}.offer`,
    pipe: `${file}.pipe`,
    call: `${file}.call`,
    file,
    snapshot: `${file}.snapshot`,
    receipt: `${file}.receipt`,
  };
}

/** A mark of `wait`: it has no more use for the main container. */
export function releaseMark(paths: Paths): string {
  return `${containerFolder(paths, MAIN)}/released`;
}
