// The emissary's side of one cache. Its request is the names and bytes of the files that name the entry.
// Its one save is the stream of tree/format.ts.
import { closeSync, readSync } from 'node:fs';
import { quote, reasonOf } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import type { Files } from '../../osspecific/host.ts';
import type { ArtifactEntry } from '../../pod/template.ts';
import { TreeEncoder } from '../../tree/encoder.ts';
import { EVERYTHING } from '../../tree/selection.ts';
import type { Area } from '../checkpoint/area.ts';
import { ARCHIVE_RESTORED, NOTHING_RESTORED, OTHER_ENTRY_RESTORED } from '../checkpoint/frames.ts';
import type { Queue } from '../checkpoint/queue.ts';
import { LAST, NONE, PART } from '../checkpoint/queue.ts';
import type { Sleep } from '../checkpoint/restore.ts';
import { Restore } from '../checkpoint/restore.ts';
import type { FileMaker } from '../checkpoint/writer.ts';
import { findKeyFiles } from './key-files.ts';

export class CacheSender {
  private readonly queue: Queue;
  private readonly area: Area;
  private readonly artifact: ArtifactEntry;
  private readonly log: Log;
  private encoder: TreeEncoder | undefined = undefined;
  private isOver = false;

  constructor(queue: Queue, area: Area, artifact: ArtifactEntry, log: Log) {
    this.queue = queue;
    this.area = area;
    this.artifact = artifact;
    this.log = log;
  }

  /**
   * Puts the best entry in place, and tells the command of it in a variable. Gives false if the step is
   * told to end first. It throws only for a fault of `cache-files`.
   */
  restore(files: Files, maker: FileMaker, sleep: Sleep): boolean {
    const name = this.artifact.name;
    try {
      if (!this.request(files, sleep)) return false;
    } catch (error) {
      throw new Error(`the cache ${quote(name)}: ${reasonOf(error)}`);
    }
    const restore = new Restore(this.queue, this.area, {
      link: maker.link,
      setTime: maker.setTime,
    });
    let outcome = NOTHING_RESTORED;
    try {
      const restored = restore.run(true, sleep);
      if (restored === undefined) return false;
      outcome = restored.outcome;
    } catch (error) {
      this.log.warn('failed to restore a cache, which counts as a miss', {
        artifact: name,
        error: reasonOf(error),
      });
      if (!restore.skipRest(sleep)) return false;
    }
    this.isOver = outcome === ARCHIVE_RESTORED;
    const variable = `ARGOEXEC_CACHE_${name.toUpperCase().split('-').join('_')}`;
    process.env[variable] = this.isOver
      ? 'hit'
      : outcome === OTHER_ENTRY_RESTORED
        ? 'partial'
        : 'miss';
    return true;
  }

  /** For a step that has succeeded. Does a turn's work on the save, and gives the time until the next: Infinity when it is over. */
  finish(): number {
    if (this.isOver) return Infinity;
    const encoder = this.encoder ?? new TreeEncoder(this.area.files, this.area.path, EVERYTHING);
    this.encoder = encoder;
    try {
      // An answer before the end means that `wait` has no use for the rest.
      const isDeclined = this.queue.receive() !== NONE;
      if (!isDeclined && !this.queue.hasRoom()) return this.queue.pauseMs();
      if (isDeclined) throw new Error('it was declined');
      const size = encoder.fill(this.queue.draft());
      this.queue.send(encoder.isDone ? LAST : PART, size);
      this.isOver = encoder.isDone;
    } catch (error) {
      encoder.close();
      this.queue.fail(reasonOf(error));
      this.isOver = true;
    }
    return 0;
  }

  private request(files: Files, sleep: Sleep): boolean {
    const draft = this.queue.draft();
    let filled = 0;
    const flush = (): boolean => {
      while (!this.queue.hasRoom()) if (!sleep(this.queue.pauseMs())) return false;
      this.queue.send(PART, filled);
      filled = 0;
      return true;
    };
    for (const path of findKeyFiles(files, this.artifact.options.cacheFiles, this.area.path)) {
      let fd = -1;
      try {
        fd = files.open(Buffer.from(path), true);
        const heading = Buffer.from(`${path}\0${files.statusOfOpen(fd).size}\0`);
        if (filled + heading.length > draft.length && !flush()) return false;
        filled += heading.copy(draft, filled);
        for (let count = 1; count > 0; filled += count) {
          if (filled === draft.length && !flush()) return false;
          count = readSync(fd, draft, filled, draft.length - filled, null);
        }
      } catch (error) {
        throw new Error(`cache-files: ${quote(path)}: ${reasonOf(error)}`);
      } finally {
        if (fd >= 0) closeSync(fd);
      }
    }
    this.queue.send(LAST, filled);
    return true;
  }
}
