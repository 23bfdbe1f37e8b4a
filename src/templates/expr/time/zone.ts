import { quote } from '../../../base/errors.ts';
import type { Value } from '../values.ts';
import { GoValue, wrongType } from '../values.ts';

/** Each knows the abbreviations of its own part of the world only. */
const LOCALES = ['en-US', 'en-GB', 'en-AU', 'en-IN', 'en-CA', 'en-ZA', 'en-HK', 'ja-JP'];

/** Those that none of them knows: the zones' cities, hours east in winter, and the names in winter and summer. */
const OTHER_ABBREVIATIONS: [RegExp, number, string, string?][] = [
  [/Midway|Pago_Pago|Samoa/, -11, 'SST'],
  [/Adak|Aleutian/, -10, 'HST', 'HDT'],
  [/Dawson|Hermosillo|Mazatlan|Whitehorse|Yukon/, -7, 'MST', 'MDT'],
  [/Havana/, -5, 'CST', 'CDT'],
  [/Dublin/, 0, 'GMT', 'IST'],
  [/Guernsey|Isle_of_Man|Jersey/, 0, 'GMT', 'BST'],
  [/Jerusalem|Tel_Aviv/, 2, 'IST', 'IDT'],
  [/Kirov|Moscow|Simferopol|Volgograd/, 3, 'MSK'],
  [/Karachi/, 5, 'PKT'],
  [/Jakarta|Pontianak/, 7, 'WIB'],
  [/Chongqing|Harbin|Macau|Shanghai|Taipei/, 8, 'CST'],
  [/Makassar/, 8, 'WITA'],
  [/Manila/, 8, 'PST'],
  [/Jayapura/, 9, 'WIT'],
  [/Pyongyang|Seoul/, 9, 'KST'],
  [/Guam|Saipan/, 10, 'ChST'],
];

/** A time zone. Its rules come from Node's own data, since the image has no zone files. */
export class Zone extends GoValue {
  private readonly name: string;
  /** Seconds east of UTC, at a time in milliseconds. */
  readonly offsetAt: (ms: number) => number;
  readonly abbreviationAt: (ms: number) => string;

  constructor(name: string, offsetAt: Zone['offsetAt'], abbreviationAt: Zone['abbreviationAt']) {
    super('time.Location', 0n);
    this.name = name;
    this.offsetAt = offsetAt;
    this.abbreviationAt = abbreviationAt;
  }

  override toString(): string {
    return this.name;
  }

  override toJson(): string {
    return '{}';
  }
}

export const UTC = fixedZone('UTC', 0);
export const LOCAL = ruledZone('Local', undefined);

const loaded = new Map(Object.entries({ '': UTC, UTC, Local: LOCAL }));

/** `name` is such as `Europe/Zurich`. */
export function loadZone(name: string): Zone {
  const known = loaded.get(name);
  if (known) return known;
  const zone = ruledZone(name, name);
  try {
    zone.offsetAt(0);
  } catch (error) {
    throw new Error(`unknown time zone ${quote(name)}`, { cause: error });
  }
  loaded.set(name, zone);
  return zone;
}

export function fixedZone(name: string, offset: number): Zone {
  return new Zone(
    name,
    () => offset,
    () => name,
  );
}

export function asZone(value: Value): Zone {
  if (!(value instanceof Zone)) throw wrongType('a time zone', value);
  return value;
}

/** The seconds in the first offset of `text`, such as `+01`, `-0130` or `+01:30:00`. With none, 0. */
export function readOffset(text: string): number {
  const [, sign = '+', hours = 0, minutes = 0, seconds = 0] =
    /([+-])(\d\d?):?(\d\d)?:?(\d\d)?/.exec(text) ?? [];
  return (sign === '-' ? -1 : 1) * (+hours * 3600 + +minutes * 60 + +seconds);
}

function ruledZone(name: string, timeZone: string | undefined): Zone {
  const formats = new Map<string, Intl.DateTimeFormat>();
  function nameAt(ms: number, locale: string, timeZoneName: 'short' | 'longOffset'): string {
    const format =
      formats.get(locale + timeZoneName) ??
      new Intl.DateTimeFormat(locale, { timeZone, timeZoneName });
    formats.set(locale + timeZoneName, format);
    return format.formatToParts(ms).find(({ type }) => type === 'timeZoneName')?.value ?? '';
  }
  const offsetText = (ms: number): string => nameAt(ms, 'en-US', 'longOffset');
  const [, hours = NaN, ...others] =
    OTHER_ABBREVIATIONS.find(([cities]) => cities.test(name)) ?? [];
  return new Zone(
    name,
    (ms) => readOffset(offsetText(ms)),
    (ms) =>
      others[readOffset(offsetText(ms)) / 3600 - hours] ??
      LOCALES.values()
        .map((locale) => nameAt(ms, locale, 'short'))
        .find((text) => /^[A-Z]+$/.test(text)) ??
      offsetText(ms).replace(/GMT|:00$|:/g, ''),
  );
}
