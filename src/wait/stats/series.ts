import type { Sample } from '../../channel/samples.ts';

const MOST_POINTS = 240;

/** Stands for the time since the point before it. A figure that isn't known is left out. */
export interface Point {
  seconds: number;
  /** The highest in that time. */
  memoryBytes?: number;
  cacheBytes?: number;
  /** The average in that time. */
  cpuCores?: number;
}

/** A container's samples in bounded space: when it is full, each point comes to stand for twice the time. */
export class Series {
  last: Sample | undefined;
  private kept: Sample[] = [];
  private stepSeconds = 0.5;

  add(sample: Sample): void {
    if (this.last && sample.seconds <= this.last.seconds) return;
    // A new peak may have come and gone since the last sample.
    const hasPeaked = sample.peakMemoryBytes > (this.last?.peakMemoryBytes ?? -1);
    this.last = sample;
    this.keep(hasPeaked ? { ...sample, memoryBytes: sample.peakMemoryBytes } : sample);
    while (this.kept.length > MOST_POINTS) {
      this.stepSeconds *= 2;
      for (const each of this.kept.splice(0)) this.keep(each);
    }
  }

  points(): Point[] {
    let before = { seconds: 0, cpuSeconds: 0 };
    return this.kept.map((sample) => {
      const cores =
        (sample.cpuSeconds - before.cpuSeconds) / (sample.seconds - before.seconds || 1);
      before = sample;
      return {
        seconds: rounded(sample.seconds),
        memoryBytes: known(sample.memoryBytes),
        cacheBytes: known(sample.cacheBytes),
        cpuCores: sample.cpuSeconds < 0 ? undefined : rounded(Math.max(cores, 0)),
      };
    });
  }

  private keep(sample: Sample): void {
    const newest = this.kept.at(-1);
    const since = this.kept.at(-2)?.seconds ?? 0;
    // The same goes for a last sample, which may be too close to the one before for a rate.
    const isShort =
      newest &&
      (newest.seconds - since < this.stepSeconds || sample.seconds - newest.seconds < 0.5);
    if (!isShort) return void this.kept.push(sample);
    const { memoryBytes, cacheBytes } = newest.memoryBytes > sample.memoryBytes ? newest : sample;
    this.kept[this.kept.length - 1] = { ...sample, memoryBytes, cacheBytes };
  }
}

export function known(figure: number): number | undefined {
  return figure < 0 ? undefined : rounded(figure);
}

function rounded(figure: number): number {
  return Math.round(figure * 1000) / 1000;
}
