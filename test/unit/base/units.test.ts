import { expect, test } from 'vitest';
import { formatElapsed, formatMemory } from '../../../src/base/units.ts';

test('a time has its two largest units', () => {
  const seconds = [0.04, 0.44, 9.99, 59.6, 130, 2460, 10_800, 93_905];
  expect(seconds.map((each) => formatElapsed(each * 1000)).join(' ')).toBe(
    '0s 0.4s 10s 1m 2m10s 41m 3h 26h5m',
  );
});

test('memory reads as in a manifest', () => {
  expect([4096, 2 ** 29, 2 ** 30, 1.5 * 2 ** 30].map(formatMemory)).toEqual([
    '4Ki',
    '512Mi',
    '1Gi',
    '1.5Gi',
  ]);
});
