import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { quote, reasonOf } from '../../base/errors.ts';
import { realPathIfAny } from '../../base/files.ts';
import { END } from '../../tree/format.ts';
import { Walk } from '../../tree/walk.ts';
import type { Area } from './area.ts';
import { decodePair, encodePair, framesOf, NOTHING_RESTORED } from './frames.ts';
import { Placement } from './place.ts';
import type { Queue } from './queue.ts';
import { FAILED, LAST, NONE } from './queue.ts';
import type { FileMaker } from './writer.ts';
import { StagingWriter } from './writer.ts';

/** File times move in steps, and the command's first change must be told from ours. */
const SETTLE_MS = 60;

/** Gives false if the step is told to end. */
export type Sleep = (ms: number) => boolean;

export class Restored {
  /** One of the outcomes in frames.ts. */
  outcome: number = NOTHING_RESTORED;
  /** The time of day of the step's checkpoint: 0 for none, and -1 if it is not known. */
  savedMs = 0;
  /** Of each entry that was put in place: whether it is a log. */
  names = new Map<string, boolean>();
}

/** Puts the step's checkpoint at the area's path. Undefined if the step is told to end first. */
export function restoreCheckpoint(
  queue: Queue,
  name: string,
  area: Area,
  maker: FileMaker,
  sleep: Sleep,
): Restored | undefined {
  try {
    const restore = new Restore(queue, area, maker);
    const outlived = restore.writer.hasLeftovers() ? encodePair(0, 0) : describeOutlived(area);
    queue.send(LAST, outlived.copy(queue.draft()));
    const restored = restore.run(false, sleep);
    if (restored === undefined || restored.outcome === NOTHING_RESTORED) return restored;
    const isOnlyOurs = area.isInInput && decodePair(outlived).first === 0;
    if (!area.isOnVolume || isOnlyOurs) restore.placement.removeOthers();
    return sleep(SETTLE_MS) ? restored : undefined;
  } catch (error) {
    throw new Error(
      `failed to restore the checkpoint ${quote(name)} at ${area.path}: ${reasonOf(error)}`,
    );
  }
}

/** Takes what `wait` sends in answer to a request. */
export class Restore {
  readonly writer: StagingWriter;
  readonly placement: Placement;
  private readonly queue: Queue;
  private isAnswered = false;

  constructor(queue: Queue, area: Area, maker: FileMaker) {
    const root = resolve(realPathIfAny(area.path));
    this.queue = queue;
    this.writer = new StagingWriter(root, `${queue.folder}/staging`, maker);
    this.placement = new Placement(area, root, this.writer, maker);
  }

  /** Undefined if the step is told to end first. A failure leaves no part of the tree. */
  run(sparesInputs: boolean, sleep: Sleep): Restored | undefined {
    const restored = new Restored();
    try {
      for (let type = NONE; !this.isAnswered;) {
        if (!sleep(type === NONE ? this.queue.pauseMs() : 0)) return undefined;
        type = this.receive();
        if (type === FAILED) throw new Error(this.queue.payload.toString());
        if (type !== NONE) this.take(restored);
      }
      if (restored.outcome === NOTHING_RESTORED) return restored;
      this.writer.finish();
      this.placement.run(sparesInputs);
      restored.names = this.placement.placed;
      return restored;
    } catch (error) {
      this.placement.undo();
      throw error;
    } finally {
      this.writer.discard();
    }
  }

  /** After a failure of ours, so that `wait` can go on. False if the step is told to end first. */
  skipRest(sleep: Sleep): boolean {
    while (!this.isAnswered)
      if (!sleep(this.receive() === NONE ? this.queue.pauseMs() : 0)) return false;
    return true;
  }

  private receive(): number {
    const type = this.queue.receive();
    this.isAnswered = type === LAST || type === FAILED;
    return type;
  }

  private take(restored: Restored): void {
    for (const frame of framesOf(this.queue.payload)) {
      if (frame.type !== END) this.writer.write(frame);
      else {
        restored.outcome = decodePair(frame.payload).first;
        restored.savedMs = decodePair(frame.payload).second;
      }
    }
  }
}

/** How many of the volume's files were there before this pod, and the latest time among them, in seconds. */
function describeOutlived(area: Area): Buffer {
  let count = 0;
  let newest = 0;
  if (area.isOnVolume && existsSync(area.path)) {
    const walk = new Walk(area.files, area.path);
    for (let visit = walk.next(); visit !== undefined; visit = walk.next()) {
      const { changedMs, modifiedMs } = visit.status;
      if (visit.kind !== 'file' || changedMs >= area.podStartedMs) continue;
      if (area.isOnInnerVolume(visit.name.toString())) continue;
      count++;
      newest = Math.max(newest, modifiedMs / 1000);
    }
  }
  return encodePair(count, newest);
}
