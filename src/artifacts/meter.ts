import { writeSync } from 'node:fs';
import { isatty } from 'node:tty';
import type { Fields, Log } from '../base/log.ts';
import { every } from '../base/timers.ts';
import type { Bytes } from '../tree/item.ts';

const LOG_EVERY_MS = 5000;
const DRAW_EVERY_MS = 200;
const BAR_WIDTH = 24;
const STDERR = 2;
const CLEAR_LINE = '\r\u001b[K';

/** Shows how a transfer is going: in the log, or as a bar on a terminal. */
export class Meter implements Disposable {
  /** In bytes. Undefined while it isn't known. */
  total: number | undefined;
  /** How much of what was counted has arrived. Bytes that wait in a buffer are no progress. */
  share: (() => number) | undefined;
  private counted = 0;
  private isDrawn = false;
  private readonly startedAt = performance.now();
  private readonly log: Log;
  private readonly artifact: string;
  private readonly timer: Disposable;

  constructor(log: Log, doing: 'loading' | 'saving', artifact: string) {
    this.log = log;
    this.artifact = artifact;
    this.timer = isatty(STDERR)
      ? every(DRAW_EVERY_MS, () => this.draw())
      : every(LOG_EVERY_MS, () =>
          log.info(`${doing} an artifact`, { artifact, ...this.state(), ...this.figures() }),
        );
  }

  readonly add = (count: number): void => {
    this.counted += count;
  };

  async *counting(source: Bytes): Bytes {
    for await (const chunk of source) {
      this.counted += chunk.length;
      yield chunk;
    }
  }

  summarize(did: 'loaded' | 'saved', location: string): void {
    this[Symbol.dispose]();
    this.share = undefined;
    const { bytes, rate } = this.state();
    const took = `${this.seconds().toFixed(2)}s`;
    this.log.info(`${did} an artifact`, {
      artifact: this.artifact,
      location,
      bytes,
      rate,
      took,
      ...this.figures(),
    });
  }

  [Symbol.dispose](): void {
    this.timer[Symbol.dispose]();
    if (this.isDrawn) show('');
    this.isDrawn = false;
  }

  private figures(): Fields {
    const seconds = this.seconds();
    return {
      transferredBytes: this.done,
      ...(this.total !== undefined && { totalBytes: this.total }),
      bytesPerSecond: Math.round(this.done / seconds),
      seconds: Number(seconds.toFixed(3)),
    };
  }

  private get done(): number {
    return Math.round(this.counted * (this.share?.() ?? 1));
  }

  private state(): Fields & Record<'bytes' | 'rate', string> {
    const rate = this.done / this.seconds();
    const known = { bytes: formatBytes(this.done), rate: `${formatBytes(rate)}/s` };
    if (this.total === undefined || this.done === 0) return known;
    const left = formatSeconds(Math.max(this.total - this.done, 0) / rate);
    return { ...known, of: formatBytes(this.total), left };
  }

  private draw(): void {
    const { bytes, rate, of, left } = this.state();
    const filled = Math.floor(Math.min(this.done / (this.total || Infinity), 1) * BAR_WIDTH);
    const bar = '#'.repeat(filled).padEnd(BAR_WIDTH, '-');
    const amounts = of ? `${bytes} of ${of}, ${rate}, ${left} left` : `${bytes}, ${rate}`;
    this.isDrawn = true;
    show(`${this.artifact} [${bar}] ${amounts}`.slice(0, (process.stderr.columns || 80) - 1));
  }

  private seconds(): number {
    return (performance.now() - this.startedAt) / 1000;
  }
}

function show(line: string): void {
  try {
    writeSync(STDERR, CLEAR_LINE + line);
  } catch {
    // A terminal that has closed must not end the transfer.
  }
}

function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const unit = ['B', 'KiB', 'MiB', 'GiB', 'TiB'][power];
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)}${unit}`;
}

function formatSeconds(seconds: number): string {
  const whole = Math.ceil(seconds);
  return whole < 60 ? `${whole}s` : `${Math.floor(whole / 60)}m${whole % 60}s`;
}
