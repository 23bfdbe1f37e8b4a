import { expect, test } from 'vitest';
import { Cursor } from '../../../src/templates/resource/logs/cursor.ts';
import { seeded } from '../../support/process.ts';

const START = Date.parse('2030-01-02T03:04:05Z');
const stamped = ({ ms, text }) =>
  `${new Date(START + ms).toISOString().slice(0, -1)}000000Z ${text}\n`;

function cursorWith(prefix) {
  const lines = [];
  const cursor = new Cursor(prefix, {
    add: (start, text) => lines.push(`${start}${text}`),
    flush() {},
  });
  return { cursor, lines };
}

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
  const { cursor, lines: shown } = cursorWith('> ');
  for (let written = 0; written <= 330; written += 1 + below(9)) {
    const bytes = answer(cursor, lines.slice(0, written));
    const end = written > 320 ? bytes.length : below(bytes.length + 1);
    const reading = cursor.read();
    for (let at = 0; at < end;)
      reading.take(bytes.subarray(at, (at = Math.min(end, at + 1 + below(90)))));
  }
  expect(shown).toEqual(lines.map(({ text }) => `> ${text}`));
});

test('goes on after a rotation, and drops what the kubelet itself says', () => {
  const { cursor, lines } = cursorWith('');
  const read = (text) => cursor.read().take(Buffer.from(text));
  read(stamped({ ms: 1, text: 'a' }) + stamped({ ms: 2, text: 'b' }));
  read('unable to retrieve container logs\n');
  read(stamped({ ms: 3, text: 'c' }));
  expect(lines).toEqual(['a', 'b', 'c']);
});

test('cuts a long line between characters, resumes inside it, and keeps a last line without an end', () => {
  const text = '€'.repeat(40_000);
  const bytes = Buffer.from(stamped({ ms: 0, text })).subarray(0, -1);
  const { cursor, lines } = cursorWith('');
  cursor.read().take(bytes.subarray(0, 70_000));
  const second = cursor.read();
  second.take(bytes);
  second.finish();
  expect([lines.length, lines.join('')]).toEqual([4, text]);
});
