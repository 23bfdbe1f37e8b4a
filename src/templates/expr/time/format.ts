import type { Clock } from './layout.ts';
import { MONTHS, NUMBERS, splitLayout, WEEKDAYS } from './layout.ts';

export function formatTime(clock: Clock, layout: string): string {
  return splitLayout(layout)
    .map((piece, index) => (index % 2 === 0 ? piece : formatField(clock, piece)))
    .join('');
}

function formatField(clock: Clock, field: string): string {
  const part = NUMBERS.get(field);
  if (part) return formatNumber(clock[part], field);
  const end = field.length === 3 ? 3 : undefined;
  if (field.startsWith('Jan')) return String(MONTHS[clock.month - 1]).slice(0, end);
  if (field.startsWith('Mon')) return String(WEEKDAYS[clock.weekday]).slice(0, end);
  if (field === 'PM') return clock.hour < 12 ? 'AM' : 'PM';
  if (field === 'pm') return clock.hour < 12 ? 'am' : 'pm';
  if (field === 'MST') return clock.abbreviation() || formatOffset(clock.offset, '-0700');
  if (field.includes('07')) return formatOffset(clock.offset, field);
  const fraction = (field.charAt(0) + pad(clock.nanosecond, 9)).slice(0, field.length);
  return field.endsWith('9') ? fraction.replace(/[.,]?0*$/, '') : fraction;
}

function formatNumber(value: number, field: string): string {
  if (field === '06') return pad(Math.max(value, 0) % 100, 2);
  if (field.endsWith('3')) return pad(value % 12 || 12, field.length);
  if (field.startsWith('_')) return String(value).padStart(field.length);
  return (value < 0 ? '-' : '') + pad(Math.abs(value), field.length);
}

function formatOffset(offset: number, field: string): string {
  if (offset === 0 && field.startsWith('Z')) return 'Z';
  const size = Math.abs(offset);
  const parts = [size / 3600, (size / 60) % 60, size % 60].map((part) => pad(Math.floor(part), 2));
  const text = (offset <= -60 ? '-' : '+') + parts.join(field.includes(':') ? ':' : '');
  return text.slice(0, field.length);
}

function pad(value: number, width: number): string {
  return String(value).padStart(width, '0');
}
