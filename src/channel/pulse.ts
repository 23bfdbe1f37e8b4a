// A pulse shows that a process still does its work, which a sign of life can't: a frozen one has that too.
import { closeSync, constants, openSync } from 'node:fs';
import { readTextOrEmpty, writeAt } from '../base/files.ts';
import type { Paths } from '../pod/paths.ts';
import { outputsFolder } from '../pod/paths.ts';

export const BEAT_EVERY_MS = 500;

/** One container's pulse, from either end. */
export class Pulse {
  private readonly file: string;
  private beats = 0;
  private nextBeatAt = 0;
  private heard = '';
  private heardAt = -1;

  constructor(paths: Paths, container: string) {
    this.file = `${outputsFolder(paths)}/${container}.pulse`;
  }

  /** May be called as often as is convenient. */
  beat(): void {
    if (performance.now() < this.nextBeatAt) return;
    this.nextBeatAt = performance.now() + BEAT_EVERY_MS / 2;
    let fd = -1;
    try {
      // In place, so that it goes on when the disk fills up.
      fd = openSync(
        this.file,
        constants.O_WRONLY | constants.O_CREAT | constants.O_NONBLOCK,
        0o666,
      );
      writeAt(fd, Buffer.from(String(++this.beats)), 0);
    } catch {
      // The other side takes us for stalled, and does without us.
    } finally {
      if (fd >= 0) closeSync(fd);
    }
  }

  /** Counts from the first call at the earliest. */
  silenceMs(): number {
    const text = readTextOrEmpty(this.file);
    if (this.heardAt < 0 || text !== this.heard) this.heardAt = performance.now();
    this.heard = text;
    return performance.now() - this.heardAt;
  }
}
