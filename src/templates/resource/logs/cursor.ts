import type { Printer } from './printer.ts';

const NEWLINE = 10;
const SPACE = 32;
/** A longer line is cut into pieces, so that a stream never holds more. */
const LONGEST_LINE = 32 * 1024;
const STAMP = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)$/;
const LONGEST_STAMP = 40;
/** A runtime stamps stdout and stderr apart, so a line may be a little older than the one before it. */
const DISORDER_MS = 1000;
const RECENT_TIMES = 16;

/** A piece of a line: its time in nanoseconds, and which of the pieces with that time it is, from 1. */
interface Place {
  time: bigint;
  count: number;
}

/** One reading of a log, which prints the lines that are new. */
export interface Reading {
  take: (chunk: Buffer) => void;
  /** For when no more will be written: prints a last line that has no end. */
  finish: () => void;
}

/**
 * How far a container's log has been shown, across its restarts. The kubelet can only start a
 * reading at a whole second, so each one passes over the lines up to the last that was shown. If
 * that line is gone, as after a rotation, the first that is newer than all shown ones is new.
 */
export class Cursor {
  private readonly prefix: Buffer;
  private readonly printer: Pick<Printer, 'add' | 'flush'>;
  private last: Place | undefined;
  private newest = 0n;

  constructor(prefix: string, printer: Pick<Printer, 'add' | 'flush'>) {
    this.printer = printer;
    this.prefix = Buffer.from(prefix);
  }

  /** For the request's `sinceTime`. Undefined until a line was shown. */
  since(): string | undefined {
    if (!this.last) return undefined;
    const time = new Date(Number(this.last.time / 1_000_000n) - DISORDER_MS);
    return `${time.toISOString().slice(0, 19)}Z`;
  }

  /** For a stream with `timestamps=true`. */
  read(): Reading {
    const { printer } = this;
    let isPassing = this.last !== undefined;
    let place: Place = { time: 0n, count: 0 };
    const counts = new Map<bigint, number>();
    let held = Buffer.alloc(0);
    let isInLine = false;

    const show = (piece: Buffer): void => {
      const start = isInLine ? 0 : piece.subarray(0, LONGEST_STAMP).indexOf(SPACE) + 1;
      const time = isInLine
        ? place.time
        : timeOf(piece.toString('latin1', 0, Math.max(0, start - 1)));
      // The kubelet's own complaints have no time.
      if (time === undefined) return;
      place = { time, count: (counts.get(time) ?? 0) + 1 };
      counts.set(time, place.count);
      if (counts.size > RECENT_TIMES) counts.delete(counts.keys().next().value ?? time);
      if (isPassing && time <= this.newest) {
        isPassing = time !== this.last?.time || place.count < this.last.count;
        return;
      }
      isPassing = false;
      this.last = place;
      if (time > this.newest) this.newest = time;
      printer.add(this.prefix, piece.subarray(start));
    };

    return {
      take(chunk) {
        let text = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
        for (;;) {
          const end = text.subarray(0, LONGEST_LINE + 1).indexOf(NEWLINE);
          if (end < 0 && text.length <= LONGEST_LINE) break;
          const size = end < 0 ? characterStart(text, LONGEST_LINE) : end;
          show(text.subarray(0, size));
          isInLine = end < 0;
          text = text.subarray(isInLine ? size : size + 1);
        }
        held = Buffer.from(text);
        printer.flush();
      },
      finish() {
        if (held.length > 0) show(held);
        held = Buffer.alloc(0);
        printer.flush();
      },
    };
  }
}

function timeOf(stamp: string): bigint | undefined {
  const [, second, fraction = '', zone] = STAMP.exec(stamp) ?? [];
  const ms = Date.parse(`${second}${zone}`);
  return Number.isNaN(ms) ? undefined : BigInt(ms) * 1_000_000n + BigInt(fraction.padEnd(9, '0'));
}

/** The nearest place at or before `at` that doesn't cut a character of UTF-8. */
function characterStart(text: Buffer, at: number): number {
  const start = [0, 1, 2, 3].find((back) => ((text[at - back] ?? 0) & 0xc0) !== 0x80);
  return at - (start ?? 0);
}
