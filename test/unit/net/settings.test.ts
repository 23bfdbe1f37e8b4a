import { describe, expect, test } from 'vitest';
import { parseDuration } from '../../../src/base/duration.ts';
import { backoffMs } from '../../../src/base/retry.ts';
import { parseTime } from '../../../src/base/time.ts';
import { proxyFor } from '../../../src/net/proxy.ts';
import { readProxiesAndRoots } from '../../../src/net/settings.ts';
import { retryAfterMs } from '../../../src/net/transient.ts';

describe('a duration', () => {
  test.for([
    ['0', 0],
    ['1m0s', 60_000],
    ['1.5h', 5_400_000],
    ['.5s', 500],
    ['+2ms', 2],
    ['1h1m1s1ms', 3_661_001],
    ['1000µs', 1],
  ])('%s is %i ms', ([text, ms]) => {
    expect(parseDuration('X', text)).toBe(ms);
  });

  test.for(['', '5', 's', '.s', '1d', '1 s', '1s2', '1e3s', '+'])('%j is refused', (text) => {
    expect(() => parseDuration('X', text)).toThrow(`X: "${text}" is not a duration`);
  });
});

describe('a time', () => {
  test('may have a fraction and an offset', () => {
    expect(parseTime('X', '2030-01-02T03:04:05.250+01:00')).toBe(
      Date.UTC(2030, 0, 2, 2, 4, 5, 250),
    );
  });

  test.for([
    '2030-01-02',
    '2030-01-02T03:04:05',
    '2030-13-01T00:00:00Z',
    '2031-02-29T00:00:00Z',
    '2030-01-01T24:00:00Z',
  ])('%s is refused', (text) => {
    expect(() => parseTime('X', text)).toThrow('is not a time');
  });
});

describe('a pause between retries', () => {
  test('has jitter, and stays within 10 s', () => {
    const pauses = Array.from({ length: 50 }, () => backoffMs(1000));
    expect(new Set(pauses).size).toBeGreaterThan(25);
    expect(pauses.every((pause) => pause >= 5000 && pause <= 10_000)).toBe(true);
  });

  test('is no shorter than Retry-After, in seconds or as a date', () => {
    expect(backoffMs(1, retryAfterMs('30'))).toBeGreaterThanOrEqual(30_000);
    expect(retryAfterMs(new Date(Date.now() + 600_000).toUTCString())).toBeGreaterThan(300_000);
    expect(retryAfterMs('soon')).toBe(0);
  });
});

test.for([
  ['https://10.96.0.1', '10.96.0.0/12', false],
  ['https://10.96.0.1', '10.0.0.0/16', true],
  ['https://[fd00::1]', 'fd00::/8', false],
  ['https://a.example.com', 'other, example.com', false],
  ['https://example.com', '.example.com', true],
  ['https://notexample.test', 'example.test', true],
  ['https://example.com:8443', 'example.com:443', true],
  ['https://example.com', '*', false],
  ['https://127.0.0.1', '', false],
  ['http://example.com', '', false],
])('%s with NO_PROXY=%s uses HTTPS_PROXY: %s', ([url, exempt, isUsed]) => {
  const env = (name) => ({ HTTPS_PROXY: 'proxy:3128', no_proxy: exempt })[name] ?? '';
  expect(proxyFor(new URL(url), readProxiesAndRoots(env).proxies)).toBe(isUsed ? 'proxy:3128' : '');
});
