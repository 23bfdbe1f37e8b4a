import { quote } from '../../../base/errors.ts';
import { takes } from '../signature.ts';
import type { Value } from '../values.ts';
import { asString } from '../values.ts';
import { Duration, MILLISECOND } from './duration.ts';
import { RFC_3339 } from './layout.ts';
import { parseTime } from './parse.ts';
import { Time } from './time.ts';
import { asZone, loadZone, LOCAL, Zone } from './zone.ts';

/** Tried in turn where the caller gives none. */
const LAYOUTS = [
  '2006-01-02',
  '15:04:05',
  '2006-01-02 15:04:05',
  RFC_3339,
  '02 Jan 06 15:04 MST',
  'Monday, 02-Jan-06 15:04:05 MST',
  'Mon, 02 Jan 2006 15:04:05 MST',
];

export const TIME_FUNCTIONS = {
  now: takes(0, 1, (zone = LOCAL) => new Time(BigInt(Date.now()) * MILLISECOND, asZone(zone))),
  duration: takes(1, 1, (text) => Duration.parse(asString(text))),
  timezone: takes(1, 1, (name) => loadZone(asString(name))),
  date: takes(1, 4, date),
};

/** `date([zone,] text [, layout [, zone's name]])` */
function date(...args: Value[]): Time {
  const first = args[0] instanceof Zone ? args[0] : undefined;
  const [text, layout, zoneName] = args.slice(first ? 1 : 0).map(asString);
  const zone = zoneName === undefined ? first : loadZone(zoneName);
  for (const each of layout === undefined ? LAYOUTS : [layout]) {
    const time = parseTime(asString(text), each, zone);
    if (time) return time;
  }
  const form =
    layout === undefined ? 'such as 2006-01-02T15:04:05Z' : `in the layout ${quote(layout)}`;
  throw new Error(`${quote(asString(text))} is not a date ${form}`);
}
