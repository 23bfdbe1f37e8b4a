import { quote } from './errors.ts';
import { countDigits } from './numbers.ts';

// "ms" stands before "m", which it begins with.
const UNITS = [
  { name: 'ns', ms: 1e-6 },
  { name: 'us', ms: 1e-3 },
  { name: 'µs', ms: 1e-3 },
  { name: 'μs', ms: 1e-3 },
  { name: 'ms', ms: 1 },
  { name: 's', ms: 1000 },
  { name: 'm', ms: 60_000 },
  { name: 'h', ms: 3_600_000 },
];

/** Milliseconds of a duration in Go's syntax, such as `1m30s`. `subject` names it in errors. */
export function parseDuration(subject: string, text: string): number {
  if (text.startsWith('-')) throw new Error(`${subject}: ${quote(text)} is negative`);
  let at = text.startsWith('+') ? 1 : 0;
  if (text.slice(at) === '0') return 0;
  let total = 0;
  do {
    let end = at + countDigits(text, at);
    if (text.charAt(end) === '.') end += 1 + countDigits(text, end + 1);
    const amount = end === at ? NaN : Number(text.slice(at, end));
    const rest = text.slice(end).toLowerCase();
    const unit = UNITS.find((candidate) => rest.startsWith(candidate.name));
    if (unit === undefined || !Number.isFinite(amount)) {
      throw new Error(`${subject}: ${quote(text)} is not a duration such as 500ms, 30s or 1h15m`);
    }
    total += amount * unit.ms;
    at = end + unit.name.length;
  } while (at < text.length);
  return total;
}
