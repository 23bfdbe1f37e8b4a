import type { Value } from '../values.ts';
import { GoValue, wrongType } from '../values.ts';
import { Duration, MILLISECOND, SECOND } from './duration.ts';
import { formatTime } from './format.ts';
import type { Clock, Reading } from './layout.ts';
import { MONTHS, RFC_3339, WEEKDAYS } from './layout.ts';
import type { Zone } from './zone.ts';

/** The start of the year 1. */
export const ZERO_TIME = -62_135_596_800n * SECOND;
const DAY_MS = 86_400_000;

/** `number` is in nanoseconds since 1970. */
export class Time extends GoValue {
  readonly zone: Zone;

  constructor(nanoseconds: bigint, zone: Zone) {
    super('time.Time', nanoseconds);
    this.zone = zone;
  }

  /** The moment at which clocks in `zone` show `reading`. A day past the month's end is in the next month. */
  static of({ year, month, day, hour, minute, second, nanosecond }: Reading, zone: Zone): Time {
    const shown = midnightMs(year, month, day) + ((hour * 60 + minute) * 60 + second) * 1000;
    if (Number.isNaN(shown)) throw new Error('the date is out of range');
    const ms = shown - 1000 * zone.offsetAt(shown - 1000 * zone.offsetAt(shown));
    return new Time(BigInt(ms) * MILLISECOND + BigInt(nanosecond), zone);
  }

  plus(nanoseconds: bigint): Time {
    return new Time(this.number + nanoseconds, this.zone);
  }

  since(other: Time): Duration {
    return Duration.clamped(this.number - other.number);
  }

  clock(): Clock {
    const seconds = floorDivide(this.number, SECOND);
    const ms = Number(seconds) * 1000;
    const offset = this.zone.offsetAt(ms);
    const date = new Date(ms + offset * 1000);
    const year = date.getUTCFullYear();
    return {
      year,
      month: date.getUTCMonth() + 1,
      day: date.getUTCDate(),
      hour: date.getUTCHours(),
      minute: date.getUTCMinutes(),
      second: date.getUTCSeconds(),
      nanosecond: Number(this.number - seconds * SECOND),
      weekday: date.getUTCDay(),
      yearDay: 1 + Math.floor((date.getTime() - midnightMs(year, 1, 1)) / DAY_MS),
      offset,
      abbreviation: () => this.zone.abbreviationAt(ms),
    };
  }

  override toString(): string {
    return formatTime(this.clock(), '2006-01-02 15:04:05.999999999 -0700 MST');
  }

  override toJson(): string {
    return `"${formatTime(this.clock(), RFC_3339)}"`;
  }
}

export class Month extends GoValue {
  constructor(month: number) {
    super('time.Month', BigInt(month));
  }

  override toString(): string {
    return String(MONTHS[Number(this.number) - 1]);
  }
}

export class Weekday extends GoValue {
  constructor(day: number) {
    super('time.Weekday', BigInt(day));
  }

  override toString(): string {
    return String(WEEKDAYS[Number(this.number)]);
  }
}

export function asTime(value: Value): Time {
  if (!(value instanceof Time)) throw wrongType('a date', value);
  return value;
}

export function floorDivide(amount: bigint, unit: bigint): bigint {
  return amount / unit - (amount % unit < 0n ? 1n : 0n);
}

/** `Date.UTC` would take the years 0 to 99 for 1900 to 1999. */
function midnightMs(year: number, month: number, day: number): number {
  return new Date(0).setUTCFullYear(year, month - 1, day);
}
