import { expect, test } from 'vitest';
import { drawChart } from '../../../src/wait/stats/chart.ts';
import { Series } from '../../../src/wait/stats/series.ts';
import { summarize } from '../../../src/wait/stats/summary.ts';

const MI = 2 ** 20;
const LIMITS = { memoryLimitBytes: 512 * MI, cpuLimitCores: 2 };

/** A step that uses 100Mi and half a core, apart from one second at 300Mi. */
function statsOf(seconds, exitCode, last = {}) {
  const series = new Series();
  for (let at = 0; at <= seconds; at++) {
    series.add({
      ...LIMITS,
      seconds: at,
      memoryBytes: (at === 50 ? 300 : 100) * MI,
      peakMemoryBytes: (at >= 50 ? 300 : 100) * MI,
      cacheBytes: 200 * MI,
      cpuSeconds: at / 2,
      throttledSeconds: 0,
      readBytes: -1,
      writtenBytes: -1,
      memoryKills: 0,
      firstMemoryKillSeconds: -1,
      ...(at === seconds && last),
    });
  }
  return summarize(series.last, series.points(), { container: 'main', exitCode });
}

test.for([100, 241, 3 * 86_400])(
  'the series of %i s is bounded, and keeps a short peak',
  (seconds) => {
    const { samples, suggestedRequests } = statsOf(seconds, 0);
    expect(samples.length).toBeGreaterThanOrEqual(100);
    expect(samples.length).toBeLessThanOrEqual(240);
    expect(samples.at(-1).seconds).toBe(seconds);
    expect(samples.filter(({ memoryBytes }) => memoryBytes === 300 * MI)).toHaveLength(1);
    expect(new Set(samples.map(({ cpuCores }) => cpuCores))).toEqual(new Set([0.5]));
    expect(suggestedRequests).toEqual({ memory: '368Mi', cpu: '500m' });
  },
);

test.for([
  ['failed at its limit', 137, { peakMemoryBytes: 510 * MI }],
  ['was killed outright', undefined, {}],
  ['lost a worker for lack of it', 0, { memoryKills: 1 }],
])('no memory is suggested for a step that %s', ([, exitCode, last]) => {
  const stats = statsOf(100, exitCode, last);
  expect(stats.suggestedRequests.memory).toBeUndefined();
  expect(drawChart(stats)).toContain('It may need more memory');
});

test.for([0, 1, 100])("the chart of %i s needs nothing that Argo's UI blocks", (seconds) => {
  const chart = drawChart(statsOf(seconds, 0));
  expect(chart).toContain('limit 512Mi');
  expect(chart).not.toMatch(/<script|src=|href=|NaN|undefined|Infinity/);
});

test.for([
  [137, { memoryKills: 1, firstMemoryKillSeconds: 100 }, 'and ran out of memory'],
  [
    1,
    { memoryKills: 2, firstMemoryKillSeconds: 7 },
    '2 processes were killed for lack of memory, the first after 7',
  ],
  [137, {}, 'exit code 137, which stands for SIGKILL'],
])('the chart puts the end in words: %i, %j', ([exitCode, last, words]) => {
  expect(drawChart(statsOf(100, exitCode, last))).toContain(words);
});

test('nothing is suggested from a few samples', () => {
  const stats = statsOf(2, 0);
  expect(stats.suggestedRequests).toEqual({});
  expect(drawChart(stats)).toContain('too short to tell');
});
