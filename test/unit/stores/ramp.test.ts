import { expect, test } from 'vitest';
import { Ramp } from '../../../src/stores/transfer/ramp.ts';

/** The width in each tenth of a second, on a link that carries `rateAt(width, tenth)` bytes a millisecond. */
function widths(
  rateAt,
  { first = 8, most = 64, idleShare = 0.9, isPaused = false, isLive = true } = {},
) {
  let now = 0;
  const clock = { now: () => now, idle: () => now * idleShare };
  const ramp = new Ramp({ first, most, grain: 1, isLive }, clock);
  if (isPaused) ramp.pause();
  return Array.from({ length: 300 }, (_, tenth) => {
    now += 100;
    ramp.count(rateAt(ramp.width, tenth) * 100);
    return ramp.width;
  });
}

const slow = (width) => width * 5000;

test('slow connections grow to the most within half a second', () => {
  expect(widths(slow, { first: 1 }).slice(0, 6)).toEqual([8, 8, 32, 32, 64, 64]);
  expect(new Set(widths(slow, { most: 20 }))).toEqual(new Set([20]));
});

test('an upload, whose windows are long, goes to the most in one step if its link is slow', () => {
  expect(widths(slow, { isLive: false })[0]).toBe(64);
  expect(widths((width) => width * 80_000, { isLive: false })[0]).toBe(16);
});

test('connections that add no speed go again, and are tried ever more seldom', () => {
  const seen = widths((width) => Math.min(width, 16) * 80_000);
  expect(new Set(seen)).toEqual(new Set([16, 32]));
  expect(seen.filter((width) => width === 32).length).toBeLessThan(15);
});

test('a link that was full at first is used once it has room', () => {
  const seen = widths((width, tenth) => (tenth < 50 ? 40_000 : slow(width)));
  expect([seen[49], seen.at(-1)]).toEqual([8, 64]);
});

test.for([{ idleShare: 0.1 }, { isPaused: true }])(
  'nothing grows while the store is not what is waited for: %j',
  (why) => expect(new Set(widths(slow, { first: 1, ...why }))).toEqual(new Set([1])),
);
