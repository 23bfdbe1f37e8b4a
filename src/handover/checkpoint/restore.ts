import { quote, reasonOf } from '../../base/errors.ts';
import { realPathIfAny } from '../../base/files.ts';
import type { Files } from '../../osspecific/host.ts';
import type { ArtifactEntry } from '../../pod/template.ts';
import { selecting } from '../../tree/selection.ts';
import type { FileMaker } from '../../tree/writer.ts';
import { TreeWriter } from '../../tree/writer.ts';
import type { Queue } from './queue.ts';
import { FAILED, LAST, NONE } from './queue.ts';

/** File times move in steps, and the command's first change must be told from ours. */
const SETTLE_MS = 60;

/**
 * Puts what `wait` sends at the artifact's path, as the step's own user. `sleep` gives false if the
 * step is told to end, and so does this.
 */
export function restoreCheckpoint(
  queue: Queue,
  { name, path, options }: ArtifactEntry,
  files: Files,
  maker: FileMaker,
  sleep: (ms: number) => boolean,
): boolean {
  const root = realPathIfAny(path);
  const writer = new TreeWriter(selecting(files, root, options), maker, root);
  let isWhole = false;
  try {
    for (let type = NONE; type !== LAST;) {
      if (!sleep(type === NONE ? queue.pauseMs() : 0)) return false;
      type = queue.receive();
      if (type === FAILED) throw new Error(queue.payload.toString());
      if (type !== NONE) writer.write(queue.payload);
    }
    writer.finish();
    isWhole = true;
  } catch (error) {
    throw new Error(
      `failed to restore the checkpoint ${quote(name)} at ${path}: ${reasonOf(error)}`,
    );
  } finally {
    // A part of it would be saved as the output.
    if (writer.hasBegun && !isWhole) writer.clear();
  }
  return !writer.hasBegun || sleep(SETTLE_MS);
}
