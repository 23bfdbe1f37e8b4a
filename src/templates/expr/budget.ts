import { Time } from './time/time.ts';
import type { Value } from './values.ts';
import { checkSize } from './values.ts';

/** A computation that pauses now and then, so that its caller can let other things happen. */
export type Work<T> = Generator<void, T, void>;

/** About what one item of an array takes. */
const CHARACTERS_PER_UNIT = 32;
/** An operator can't pause, so this limit on its operands is what keeps it short. */
const LARGEST_VALUE = 16_000_000;
const UNITS_BETWEEN_PAUSES = 20_000;
/** Going over an item costs far less than making one. */
const READS_PER_UNIT = 8;

/** Calendars and time zones are slow. */
const UNITS_PER_DATE = 30;

const sizes = new WeakMap<object, number>();

/**
 * Counts what one run costs, in units of one step of the expression or one item that it makes.
 * Work only makes the run pause, as Go sets no limit on it. The limit is on what is held at once.
 */
export class Budget {
  held = 0;
  private readonly limit: number;
  private sincePause = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  spend(units: number): void {
    this.sincePause += units;
  }

  read(size: number): void {
    this.spend(size / READS_PER_UNIT);
  }

  made(value: Value): Value {
    const size = sizeOf(value);
    checkSize(size, LARGEST_VALUE);
    checkSize((this.held += size), this.limit);
    this.spend(value instanceof Time ? UNITS_PER_DATE : size);
    return value;
  }

  /** Of all that was made since `held` stood at `earlier`, only `value` is still in use. */
  keepOnly(value: Value, earlier: number): Value {
    if (this.held > earlier) this.held = Math.min(this.held, earlier + sizeOf(value));
    return value;
  }

  isDueToPause(): boolean {
    if (this.sincePause < UNITS_BETWEEN_PAUSES) return false;
    this.sincePause = 0;
    return true;
  }
}

/** A part that is shared counts each time, since it does so when it is printed or compared. */
export function sizeOf(value: Value): number {
  if (typeof value === 'string') return 1 + value.length / CHARACTERS_PER_UNIT;
  if (!Array.isArray(value) && !(value instanceof Map)) return 1;
  let size = sizes.get(value);
  if (size !== undefined) return size;
  size = 1;
  for (const item of value.values()) size += sizeOf(item);
  if (value instanceof Map) for (const key of value.keys()) size += sizeOf(key) - 1;
  // Remembering a small one would cost more than measuring it again.
  if (size > 64) sizes.set(value, size);
  return size;
}
