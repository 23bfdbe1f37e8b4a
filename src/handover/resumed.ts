import type { Log } from '../base/log.ts';
import type { Files } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import type { Template } from '../pod/template.ts';
import { CacheSender } from './cache/send.ts';
import { Area } from './checkpoint/area.ts';
import { Queue } from './checkpoint/queue.ts';
import type { Sleep } from './checkpoint/restore.ts';
import { restoreCheckpoint } from './checkpoint/restore.ts';
import { CheckpointSender } from './checkpoint/send.ts';
import { FolderWatch } from './checkpoint/watch.ts';
import type { FileMaker } from './checkpoint/writer.ts';

export interface ResumedContext {
  paths: Paths;
  log: Log;
  files: Files;
  maker: FileMaker;
}

/** The emissary's side of the outputs that come back before the command: checkpoints and caches. */
export class Resumed {
  private readonly checkpoints: CheckpointSender[] = [];
  private readonly caches: CacheSender[] = [];
  private isStopped = false;

  /** False if the step is told to end first. */
  restore({ paths, log, files, maker }: ResumedContext, template: Template, sleep: Sleep): boolean {
    const hasNeighbours = template.sidecars.length + template.mains.length > 1;
    let index = -1;
    for (const artifact of template.outputArtifacts) {
      index++;
      if (artifact.options.checkpointMs === 0 && artifact.options.cache.length === 0) continue;
      const queue = new Queue(paths, index, 'emissary');
      const area = new Area(files, paths, template, artifact);
      if (artifact.options.cache.length > 0) {
        const cache = new CacheSender(queue, area, artifact, log);
        if (!cache.restore(files, maker, sleep)) return false;
        this.caches.push(cache);
        continue;
      }
      const restored = restoreCheckpoint(queue, artifact.name, area, maker, sleep);
      if (restored === undefined) return false;
      const watch = new FolderWatch(area, files, maker.owners, hasNeighbours && area.isOnVolume);
      const checkpoint = new CheckpointSender(queue, area, watch, artifact);
      checkpoint.begin(restored);
      this.checkpoints.push(checkpoint);
    }
    return true;
  }

  isEmpty(): boolean {
    return this.checkpoints.length + this.caches.length === 0;
  }

  /** While the command runs. Gives the time until the next turn. */
  advance(): number {
    let pauseMs = Infinity;
    for (const each of this.checkpoints) pauseMs = Math.min(pauseMs, each.advance());
    return pauseMs;
  }

  noteStop(): void {
    this.isStopped = true;
    for (const each of this.checkpoints) each.noteStop();
  }

  noteEnd(exitCode: number, wasSignalled: boolean): void {
    for (const each of this.checkpoints) each.noteEnd(exitCode, wasSignalled);
  }

  /** A turn of the last saves: of caches after a success, and else of checkpoints. Infinity when they are over. */
  finish(hasSucceeded: boolean): number {
    if (hasSucceeded) {
      for (const each of this.caches) {
        const cachePauseMs = this.isStopped ? Infinity : each.finish();
        if (cachePauseMs < Infinity) return cachePauseMs;
      }
      return Infinity;
    }
    let pauseMs = Infinity;
    for (const each of this.checkpoints) pauseMs = Math.min(pauseMs, each.finish());
    return pauseMs;
  }

  /** For the message of a step that has failed. */
  describeCheckpoints(): string {
    return this.checkpoints.map((each) => each.describe()).join('; ');
  }
}
