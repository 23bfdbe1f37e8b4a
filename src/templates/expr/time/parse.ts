import type { Reading } from './layout.ts';
import { MONTHS, NUMBERS, splitLayout, WEEKDAYS } from './layout.ts';
import { Time } from './time.ts';
import type { Zone } from './zone.ts';
import { fixedZone, LOCAL, readOffset, UTC } from './zone.ts';

/** The text of each field of a layout. */
type Fields = Map<string, string>;

const ZONE_NAME = 'UTC|ChST|MeST|WITA|GMT(?:[+-]\\d+)?|[+-]\\d+|(?:[A-Z]{3,4}T|[A-Z]{3})(?![A-Z])';

/** Undefined if `text` is no date in that layout. Without `zone`, a date that names none is in UTC. */
export function parseTime(text: string, layout: string, zone: Zone | undefined): Time | undefined {
  const fields = splitFields(text, layout);
  const reading = fields && readingOf(fields);
  return reading && placeInZone(reading, fields, zone);
}

function splitFields(text: string, layout: string): Fields | undefined {
  const fields: Fields = new Map();
  const pieces = splitLayout(layout);
  let at = 0;
  function take(pattern: string, flags = ''): string | undefined {
    const sticky = Object.assign(new RegExp(pattern, `y${flags}`), { lastIndex: at });
    const found = sticky.exec(text)?.[0];
    at += found?.length ?? 0;
    return found;
  }
  for (const [index, piece] of pieces.entries()) {
    const isPlain = index % 2 === 0;
    const found = isPlain
      ? take(piece.split(/ +/).map(RegExp.escape).join('(?: +|$)'))
      : take(patternOf(piece), /^(Jan|Mon)/.test(piece) ? 'i' : '');
    if (found === undefined) return undefined;
    if (isPlain) continue;
    const isFraction = /^[.,]/;
    fields.set(isFraction.test(piece) ? '.' : piece.includes('07') ? 'Z' : piece, found);
    // Seconds may have a fraction that the layout lacks.
    if (NUMBERS.get(piece) === 'second' && !isFraction.test(pieces[index + 2] ?? '')) {
      fields.set('.', take('[.,]\\d+') ?? fields.get('.') ?? '');
    }
  }
  return at === text.length ? fields : undefined;
}

function patternOf(field: string): string {
  if (field === '15' || /^\d$/.test(field)) return '\\d\\d?';
  if (field.startsWith('_')) return ` {0,${field.length - 1}}\\d{1,${field.length}}`;
  if (NUMBERS.has(field)) return `\\d{${field.length}}`;
  if (/^(Jan|Mon)/.test(field)) {
    const names = field.startsWith('Jan') ? MONTHS : WEEKDAYS;
    return names.map((name) => (field.length === 3 ? name.slice(0, 3) : name)).join('|');
  }
  if (field === 'PM') return '[AP]M';
  if (field === 'pm') return '[ap]m';
  if (field === 'MST') return ZONE_NAME;
  if (field.includes('07')) {
    const rest = field.slice(3).replaceAll('00', '(?:[0-5]\\d|60)');
    return `${field.startsWith('Z') ? 'Z|' : ''}[+-](?:[01]\\d|2[0-4])${rest}`;
  }
  return field.endsWith('9') ? '(?:[.,]\\d+)?' : `[.,]\\d{${field.length - 1}}`;
}

/** Undefined if a number is out of its range. */
function readingOf(fields: Fields): Reading | undefined {
  const read: Partial<Reading> & { yearDay?: number } = {};
  for (const [field, text] of fields) {
    const part = NUMBERS.get(field);
    if (part) read[part] = Number(text) + (field !== '06' ? 0 : Number(text) < 69 ? 2000 : 1900);
    if (part && field.endsWith('3') && Number(text) > 12) return undefined;
    if (field.startsWith('Jan')) {
      read.month =
        1 + MONTHS.findIndex((name) => name.toLowerCase().startsWith(text.toLowerCase()));
    }
  }
  const { year = 0, month = 1, day = 1, yearDay, minute = 0, second = 0 } = read;
  let { hour = 0 } = read;
  const half = (fields.get('PM') ?? fields.get('pm'))?.toLowerCase();
  if (half === 'pm' && hour < 12) hour += 12;
  if (half === 'am' && hour === 12) hour = 0;
  const nanosecond = Number((fields.get('.') ?? '').slice(1, 10).padEnd(9, '0'));
  const date = yearDay === undefined ? { month, day } : { month: 1, day: yearDay };
  // A number that is too large spills into the next, and so reads back as another.
  const clock = Time.of({ year, ...date, hour, minute, second, nanosecond }, UTC).clock();
  const expected = Object.entries({ ...read, year, hour });
  const shown = new Map(Object.entries(clock));
  return expected.every(([part, value]) => shown.get(part) === value) ? clock : undefined;
}

function placeInZone(reading: Reading, fields: Fields, given: Zone | undefined): Time {
  const [offset, name] = [fields.get('Z'), fields.get('MST')];
  if (offset === 'Z' || name === 'UTC') return Time.of(reading, UTC);
  const usual = given ?? LOCAL;
  if (offset !== undefined) {
    const time = Time.of(reading, fixedZone(name ?? '', readOffset(offset)));
    const there = new Time(time.number, usual);
    const clock = there.clock();
    const isSame = clock.offset === readOffset(offset) && (!name || name === clock.abbreviation());
    return isSame ? there : time;
  }
  if (name === undefined) return Time.of(reading, given ?? UTC);
  // An abbreviation has a meaning only if it is one of the zone's own. Any other counts as UTC.
  const own = [reading.month, 1, 7]
    .map((month) => Time.of({ ...reading, month }, usual).clock())
    .find((clock) => clock.abbreviation() === name);
  const { number } = Time.of(reading, fixedZone(name, own?.offset ?? 0));
  return new Time(
    number,
    own ? usual : fixedZone(name, name.startsWith('GMT') ? readOffset(name) : 0),
  );
}
