import { quote } from './errors.ts';

const RFC_3339 = /^(\d{4}-\d\d-\d\d)T(\d\d):\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)$/;

/** Go's zero time, which the controller sends in place of an absent one. */
export const ZERO_TIME = Date.parse('0001-01-01T00:00:00Z');

/** Milliseconds since 1970 of an RFC 3339 time. `subject` names it in errors. */
export function parseTime(subject: string, text: string): number {
  const [, day, hour] = RFC_3339.exec(text) ?? [];
  const time = Date.parse(text);
  // Date.parse rolls 30 February and the hour 24 over to the next day.
  if (!day || Number.isNaN(time) || hour === '24' || !new Date(day).toJSON().startsWith(day)) {
    throw new Error(`${subject}: ${quote(text)} is not a time such as 2030-01-02T15:04:05Z`);
  }
  return time;
}
