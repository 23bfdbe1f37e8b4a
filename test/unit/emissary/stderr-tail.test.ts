import { expect, test } from 'vitest';
import { patternsOf } from '../../../src/emissary/mask/forms.ts';
import { StderrTail } from '../../../src/emissary/stderr-tail.ts';

const FRAMES = Array.from({ length: 1001 }, (_, at) => `\r${at / 10}% |####|`).join('');

test.for([
  [
    "keeps a bar's last frame, and what came before it",
    `boom\n${FRAMES}\nend`,
    'boom\n100% |####|\nend',
  ],
  ['keeps lines that end in CRLF', 'one\r\ntwo\r\r\nthree\r\n', 'one\ntwo\nthree'],
  ['keeps a frame that nothing replaced', '1%\r2%\r', '2%'],
])('%s', ([, output, expected]) => {
  for (const size of [1, 7, output.length]) {
    const tail = new StderrTail();
    for (let at = 0; at < output.length; at += size)
      tail.append(Buffer.from(output.slice(at, at + size)));
    expect(tail.text()).toBe(expected);
  }
});

test('a secret that the size limit cuts through is still masked', () => {
  const tail = new StderrTail(patternsOf([Buffer.from('hunter2-hunter')]));
  tail.append(Buffer.from(`hunter2-hunter${'!'.repeat(2040)}`));
  expect(tail.text()).toBe(`***${'!'.repeat(2040)}`);
});
