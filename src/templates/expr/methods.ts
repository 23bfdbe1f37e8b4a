import { canonicalHeaderName } from './access.ts';
import {
  asDuration,
  Duration,
  HOUR,
  MICROSECOND,
  MILLISECOND,
  MINUTE,
  SECOND,
} from './time/duration.ts';
import { formatTime } from './time/format.ts';
import { asTime, floorDivide, Month, Time, Weekday, ZERO_TIME } from './time/time.ts';
import { asZone, LOCAL, UTC } from './time/zone.ts';
import type { Value } from './values.ts';
import { asIndex, asString, GoValue, HeaderMap, typeOf } from './values.ts';

/** A method takes as many arguments as its function has parameters after the first. */
type Methods<T> = Record<string, (self: T, ...args: Value[]) => Value>;

const OF_HEADERS: Methods<HeaderMap> = {
  Values: headerValues,
  Get: (headers, name) => headerValues(headers, name)?.[0] ?? '',
};

const OF_TIME: Methods<Time> = {
  Year: (time) => BigInt(time.clock().year),
  Month: (time) => new Month(time.clock().month),
  Day: (time) => BigInt(time.clock().day),
  Hour: (time) => BigInt(time.clock().hour),
  Minute: (time) => BigInt(time.clock().minute),
  Second: (time) => BigInt(time.clock().second),
  Nanosecond: (time) => BigInt(time.clock().nanosecond),
  Weekday: (time) => new Weekday(time.clock().weekday),
  YearDay: (time) => BigInt(time.clock().yearDay),
  // Of a method's two results, Expr takes the first.
  ISOWeek: (time) => BigInt(addDate(time, 0, 0, 4 - (time.clock().weekday || 7)).clock().year),
  Zone: (time) => time.clock().abbreviation(),
  Unix: (time) => floorDivide(time.number, SECOND),
  UnixMilli: (time) => floorDivide(time.number, MILLISECOND),
  UnixMicro: (time) => floorDivide(time.number, MICROSECOND),
  UnixNano: (time) => BigInt.asIntN(64, time.number),
  Format: (time, layout) => formatTime(time.clock(), asString(layout)),
  Add: (time, duration) => time.plus(asDuration(duration)),
  AddDate: addDate,
  Sub: (time, other) => time.since(asTime(other)),
  Truncate: (time, unit) => time.plus(-excess(time, asDuration(unit))),
  Round: (time, unit) => time.plus(toNearest(excess(time, asDuration(unit)), asDuration(unit))),
  Before: (time, other) => time.number < asTime(other).number,
  After: (time, other) => time.number > asTime(other).number,
  Equal: (time, other) => time.number === asTime(other).number,
  Compare: (time, other) => BigInt(Math.sign(Number(time.number - asTime(other).number))),
  IsZero: (time) => time.number === ZERO_TIME,
  IsDST: isSummerTime,
  In: (time, zone) => new Time(time.number, asZone(zone)),
  UTC: (time) => new Time(time.number, UTC),
  Local: (time) => new Time(time.number, LOCAL),
  Location: (time) => time.zone,
};

const OF_DURATION: Methods<Duration> = {
  Hours: ({ number }) => inUnits(number, HOUR),
  Minutes: ({ number }) => inUnits(number, MINUTE),
  Seconds: ({ number }) => inUnits(number, SECOND),
  Milliseconds: ({ number }) => number / MILLISECOND,
  Microseconds: ({ number }) => number / MICROSECOND,
  Nanoseconds: ({ number }) => number,
  Abs: ({ number }) => Duration.clamped(number < 0n ? -number : number),
  Truncate: ({ number }, unit) => new Duration(number - rest(number, asDuration(unit))),
  Round: roundDuration,
};

export const METHOD_NAMES = new Set([
  'String',
  ...[OF_HEADERS, OF_TIME, OF_DURATION].flatMap(Object.keys),
]);

export function callMethod(base: Value, name: string, args: Value[]): Value {
  function callOf<T>(methods: Methods<T>, self: T): Value {
    const method = methods[name];
    if (method === undefined) throw new Error(`${typeOf(base)} has no method ${name}`);
    if (args.length !== method.length - 1) {
      const amount = args.length < method.length ? 'not enough' : 'too many';
      throw new Error(`${amount} arguments to call ${name}`);
    }
    return method(self, ...args);
  }
  if (base instanceof GoValue && name === 'String') return callOf({ String }, base);
  if (base instanceof Time) return callOf(OF_TIME, base);
  if (base instanceof Duration) return callOf(OF_DURATION, base);
  return base instanceof HeaderMap ? callOf(OF_HEADERS, base) : callOf({}, base);
}

function headerValues(headers: HeaderMap, name: Value): Value[] | null {
  const values = headers.get(canonicalHeaderName(asString(name)));
  return Array.isArray(values) ? values : null;
}

function addDate(time: Time, years: Value, months: Value, days: Value): Time {
  const clock = time.clock();
  const moved = {
    year: clock.year + asIndex(years),
    month: clock.month + asIndex(months),
    day: clock.day + asIndex(days),
  };
  return Time.of({ ...clock, ...moved }, time.zone);
}

/** Intl doesn't tell, but summer time is ahead of the time in January or in July. */
function isSummerTime(time: Time): boolean {
  const clock = time.clock();
  return [1, 7].some(
    (month) => Time.of({ ...clock, month }, time.zone).clock().offset < clock.offset,
  );
}

/** How far a time is past a multiple of `unit`, counted from the year 1. */
function excess({ number }: Time, unit: bigint): bigint {
  return rest(rest(number - ZERO_TIME, unit) + unit, unit);
}

function rest(amount: bigint, unit: bigint): bigint {
  return unit > 0n ? amount % unit : 0n;
}

/** The way to the nearer multiple of `unit`, from `past` beyond the lower one. A half goes up. */
function toNearest(past: bigint, unit: bigint): bigint {
  return past === 0n || past * 2n < unit ? -past : unit - past;
}

function roundDuration({ number }: Duration, unit: Value): Duration {
  const sign = number < 0n ? -1n : 1n;
  const past = rest(sign * number, asDuration(unit));
  return Duration.clamped(number + sign * toNearest(past, asDuration(unit)));
}

function inUnits(amount: bigint, unit: bigint): number {
  return Number(amount / unit) + Number(amount % unit) / Number(unit);
}
