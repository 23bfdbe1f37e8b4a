import { closeSync } from 'node:fs';
import { reasonOf } from '../base/errors.ts';
import { writeAt } from '../base/files.ts';
import type { Beneath } from '../osspecific/beneath.ts';
import type { Files } from '../osspecific/host.ts';
import { TreeEncoder } from '../tree/encoder.ts';
import type { Survey } from '../tree/format.ts';
import { FAILED, frame, isUnchanged } from '../tree/format.ts';
import type { Selection } from '../tree/selection.ts';
import { selecting } from '../tree/selection.ts';
import { Walk } from '../tree/walk.ts';

export const PIECE_BYTES = 256 * 1024;
// While a snapshot is taken, the command's output and signals wait.
const SNAPSHOT_BYTES = 32 * 1024 * 1024;
const SNAPSHOT_ENTRIES = 1000;

/** Writes `head` and then the rest of the stream to a file. If that doesn't fit, the stream says why. */
export function copyRest(
  shared: Beneath,
  file: string,
  head: Buffer,
  encoder: TreeEncoder,
  onPiece: () => void,
): void {
  try {
    writeStream(shared, file, head, encoder, onPiece);
  } catch (error) {
    const cause = `can't be copied to the pod's shared volume: ${reasonOf(error)}`;
    shared.publish(file, Buffer.concat([head, frame(FAILED, Buffer.from(cause))]), 0o644);
  }
}

/** Copies of small artifacts, in case the container is killed outright. */
export class Snapshots {
  private readonly taken = new Map<string, Survey>();

  take(files: Files, path: string, selection: Selection, shared: Beneath, file: string): void {
    const encoder = new TreeEncoder(files, path, selection);
    try {
      const walk = new Walk(selecting(files, path, selection), path);
      while (walk.next() !== undefined) {
        const { entries, bytes } = walk.survey();
        if (entries > SNAPSHOT_ENTRIES || bytes > SNAPSHOT_BYTES) return;
      }
      const earlier = this.taken.get(file);
      if (earlier !== undefined && isUnchanged(earlier, walk.survey())) return;
      writeStream(shared, file, Buffer.alloc(0), encoder, () => {});
      this.taken.set(file, walk.survey());
    } catch {
      // The file may not exist yet. The final hand-over reports whatever is wrong then.
    } finally {
      encoder.close();
    }
  }
}

function writeStream(
  shared: Beneath,
  file: string,
  head: Buffer,
  encoder: TreeEncoder,
  onPiece: () => void,
): void {
  const draft = `${file}.draft`;
  const fd = shared.openForWriting(draft);
  const buffer = Buffer.alloc(PIECE_BYTES);
  try {
    try {
      writeAt(fd, head, 0);
      for (let position = head.length; !encoder.isDone; onPiece()) {
        const size = encoder.fill(buffer);
        writeAt(fd, buffer.subarray(0, size), position);
        position += size;
      }
    } finally {
      closeSync(fd);
    }
    shared.replace(draft, file);
  } finally {
    shared.remove(draft);
  }
}
