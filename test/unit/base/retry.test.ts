import { expect, test } from 'vitest';
import { retry } from '../../../src/base/retry.ts';

const patient = { patienceMs: () => Infinity, longestPauseMs: 1 };

function failing(...errors) {
  return async () => {
    if (errors.length > 0) throw errors.shift();
    return 'done';
  };
}

test('repeats until an attempt succeeds', async () => {
  const seen = [];
  const policy = { ...patient, onRetry: (error) => seen.push(error) };
  expect([await retry(policy, failing('a', 'b')), seen]).toEqual(['done', ['a', 'b']]);
});

test('throws a final failure at once', async () => {
  const policy = { ...patient, patienceMs: (error) => (error === 'final' ? 0 : Infinity) };
  await expect(retry(policy, failing('passing', 'final'))).rejects.toBe('final');
});

test('throws the last failure when the time is up', async () => {
  await expect(retry({ ...patient, giveUpAt: () => 0 }, failing('a', 'b'))).rejects.toBe('a');
});

test('pauses as long as the server asks, until a signal ends the pause', async () => {
  const stop = new AbortController();
  let pause = 0;
  const onRetry = (_, pauseMs) => {
    pause = pauseMs;
    stop.abort('stopped');
  };
  const policy = { patienceMs: () => Infinity, onRetry, signal: stop.signal };
  const busy = Object.assign(new Error('busy'), { retryAfterMs: 3_600_000 });
  await expect(retry(policy, failing(busy))).rejects.toBe('stopped');
  expect(pause).toBeGreaterThanOrEqual(3_600_000);
});
