import { quote } from '../../../base/errors.ts';
import type { Value } from '../values.ts';
import { GoValue, wrapInt, wrongType } from '../values.ts';

export const MICROSECOND = 1000n;
export const MILLISECOND = 1000n * MICROSECOND;
export const SECOND = 1000n * MILLISECOND;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;

const LONGEST = 2n ** 63n - 1n;
const UNITS = new Map(
  Object.entries({
    ns: 1n,
    us: MICROSECOND,
    µs: MICROSECOND,
    μs: MICROSECOND,
    ms: MILLISECOND,
    s: SECOND,
    m: MINUTE,
    h: HOUR,
  }),
);
const TERM = /(?=\.?\d)0*(\d{0,19})(?:\.(\d{0,30})\d*)?([^\d.]+)|(.)/gs;

/** `number` is in nanoseconds, and has 64 bits. */
export class Duration extends GoValue {
  constructor(nanoseconds: bigint) {
    super('time.Duration', wrapInt(nanoseconds));
  }

  static clamped(nanoseconds: bigint): Duration {
    if (wrapInt(nanoseconds) === nanoseconds) return new Duration(nanoseconds);
    return new Duration(nanoseconds > 0n ? LONGEST : -LONGEST - 1n);
  }

  /** Exact, and with a sign, as the parser of settings is not. */
  static parse(text: string): Duration {
    const invalid = (): Error =>
      new Error(`${quote(text)} is not a duration such as 500ms, 30s or 1h15m`);
    const terms = text.replace(/^[+-]/, '');
    if (terms === '') throw invalid();
    let total = 0n;
    for (const [, whole = '', fraction = '', name = ''] of terms === '0'
      ? []
      : terms.matchAll(TERM)) {
      const unit = UNITS.get(name);
      if (unit === undefined) throw invalid();
      total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
    }
    if (text.startsWith('-')) total = -total;
    if (wrapInt(total) !== total) throw invalid();
    return new Duration(total);
  }

  override toString(): string {
    const sign = this.number < 0n ? '-' : '';
    const size = sign ? -this.number : this.number;
    if (size === 0n) return '0s';
    if (size < MICROSECOND) return `${sign}${size}ns`;
    if (size < MILLISECOND) return `${sign}${decimal(size, MICROSECOND)}µs`;
    if (size < SECOND) return `${sign}${decimal(size, MILLISECOND)}ms`;
    const hours = size < HOUR ? '' : `${size / HOUR}h`;
    const minutes = size < MINUTE ? '' : `${(size % HOUR) / MINUTE}m`;
    return `${sign}${hours}${minutes}${decimal(size % MINUTE, SECOND)}s`;
  }
}

/** Its nanoseconds. */
export function asDuration(value: Value): bigint {
  if (!(value instanceof Duration)) throw wrongType('a duration', value);
  return value.number;
}

function decimal(amount: bigint, unit: bigint): string {
  return `${amount / unit}.${String(unit + (amount % unit)).slice(1)}`.replace(/\.?0*$/, '');
}
