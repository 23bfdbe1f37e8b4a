import { expect, test } from 'vitest';
import { Cursor } from '../../../src/templates/resource/logs/cursor.ts';
import { seeded } from '../../support/process.ts';

const START = Date.parse('2030-01-02T03:04:05Z');
const stamped = ({ ms, text }) =>
  `${new Date(START + ms).toISOString().slice(0, -1)}000000Z ${text}\n`;

/** What a kubelet sends for the cursor's next request. */
function answer(cursor, lines) {
  const since = Date.parse(cursor.since() ?? 0);
  return Buffer.from(
    lines
      .filter(({ ms }) => START + ms >= since)
      .map(stamped)
      .join(''),
  );
}

test.for([1, 2, 3, 4, 5])('streams that break anywhere show each line once (seed %i)', (seed) => {
  const { below } = seeded(seed);
  let ms = 1000;
  // Equal texts, equal times, and times that go back a little.
  const lines = Array.from({ length: 300 }, () => ({
    ms: (ms += [0, 0, 10, 700][below(4)]) - (below(9) === 0 ? 1 + below(9) : 0),
    text: ['same', '', `é ${below(99)}`][below(3)],
  }));
  const cursor = new Cursor('> ');
  let shown = '';
  for (let written = 0; written <= 330; written += 1 + below(9)) {
    const bytes = answer(cursor, lines.slice(0, written));
    const end = written > 320 ? bytes.length : below(bytes.length + 1);
    const reading = cursor.read();
    for (let at = 0; at < end;)
      shown += reading.take(bytes.subarray(at, (at = Math.min(end, at + 1 + below(90)))));
  }
  expect(shown).toBe(lines.map(({ text }) => `> ${text}\n`).join(''));
});

test('goes on after a rotation, and drops what the kubelet itself says', () => {
  const cursor = new Cursor('');
  const read = (text) => String(cursor.read().take(Buffer.from(text)));
  expect(read(stamped({ ms: 1, text: 'a' }) + stamped({ ms: 2, text: 'b' }))).toBe('a\nb\n');
  expect(read('unable to retrieve container logs\n')).toBe('');
  expect(read(stamped({ ms: 3, text: 'c' }))).toBe('c\n');
});

test('cuts a long line between characters, resumes inside it, and keeps a last line without an end', () => {
  const text = '€'.repeat(40_000);
  const bytes = Buffer.from(stamped({ ms: 0, text })).subarray(0, -1);
  const cursor = new Cursor('>');
  const first = cursor.read().take(bytes.subarray(0, 70_000));
  const second = cursor.read();
  const pieces = `${first}${second.take(bytes)}${second.rest()}`.split('\n');
  expect(pieces).toHaveLength(5);
  expect(pieces.map((piece) => piece.slice(1)).join('')).toBe(text);
});
