// Go describes a format of dates by how one moment looks in it: Mon Jan 2 15:04:05 MST 2006.

export const MONTHS =
  'January February March April May June July August September October November December'.split(
    ' ',
  );
export const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');
export const RFC_3339 = '2006-01-02T15:04:05.999999999Z07:00';

const LONGEST_LAYOUT = 1000;
const FIELD =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|PM|pm|2006|002|__2|_2(?!006)|0[1-6]|15|[1-5]|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0+|9+)(?!\d))/;

/** What a calendar and a clock show. January is 1. */
export interface Reading {
  year: number;
  month: number;
  day: number;
  hour: number;
  minute: number;
  second: number;
  nanosecond: number;
}

export interface Clock extends Reading {
  /** Sunday is 0. */
  weekday: number;
  yearDay: number;
  /** Seconds east of UTC. */
  offset: number;
  abbreviation: () => string;
}

/** The fields that are plain numbers. */
export const NUMBERS = new Map(
  Object.entries<keyof Reading | 'yearDay'>({
    '2006': 'year',
    '06': 'year',
    '01': 'month',
    '1': 'month',
    '02': 'day',
    _2: 'day',
    '2': 'day',
    '002': 'yearDay',
    __2: 'yearDay',
    '15': 'hour',
    '03': 'hour',
    '3': 'hour',
    '04': 'minute',
    '4': 'minute',
    '05': 'second',
    '5': 'second',
  }),
);

/** Its plain text and its fields in turn. */
export function splitLayout(layout: string): string[] {
  if (layout.length > LONGEST_LAYOUT) {
    throw new Error(`a layout has at most ${LONGEST_LAYOUT} characters`);
  }
  return layout.split(FIELD);
}
