// The accounts are files that the test writes. test/cluster and test/process/cgroup-v2 have the kernel's.
import { expect, test } from 'vitest';
import { annotated, told } from '../../support/features.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { artifactNames, inputs, NONE, outputs, storeSteps } from '../../support/store-step.ts';

const step = storeSteps();
const STATS = annotated('stats');
const MI = 2 ** 20;
const BEFORE = {
  'cgroup.controllers': 'cpu io memory',
  'memory.max': 512 * MI,
  'memory.current': MI,
  'memory.peak': MI,
  'memory.stat': `anon ${MI}\nfile 0\nshmem 0`,
  'cpu.max': '50000 100000',
  'cpu.stat': 'usage_usec 1000000\nnr_throttled 0\nthrottled_usec 0',
  'memory.events': 'oom 0\noom_kill 0',
  'io.stat': '',
};
const AFTER = {
  'memory.current': 410 * MI,
  'memory.peak': 500 * MI,
  'memory.stat': `anon ${6 * MI}\nfile ${404 * MI}\nshmem ${4 * MI}\ninactive_anon 7`,
  'cpu.stat': 'usage_usec 3500000\nnr_throttled 1\nthrottled_usec 350000',
  'io.stat': '8:0 rbytes=100 wbytes=20 rios=1 wios=1\n8:16 rbytes=11 wbytes=2 rios=1 wios=1',
};
const USE = 'cp after/* sys/fs/cgroup';

function withAccounts(pod) {
  for (const [name, text] of Object.entries(BEFORE))
    pod.write(`sys/fs/cgroup/${name}`, `${text}\n`);
  for (const [name, text] of Object.entries(AFTER)) pod.write(`after/${name}`, `${text}\n`);
  return pod;
}

test('stores the figures and a chart beside the outputs, with the cache told apart', async (t) => {
  const template = (volume) => ({
    ...STATS,
    ...inputs({ name: 'in', path: `${volume}/in`, raw: { data: 'x' } }),
    ...outputs({ name: 'out', path: 'out', ...NONE }),
  });
  const pod = withAccounts(await step(t, template));
  const { result, wait } = await pod.runStep(`${USE}; touch out; sleep 0.2; exit 3`);
  expect([wait.code, artifactNames(result)]).toEqual([
    0,
    ['out', 'main-stats', 'main-stats-chart'],
  ]);
  expect(result.outputs.artifacts.slice(1)).toMatchObject([
    { ...NONE, s3: { key: 'step/main-stats.json' } },
    { ...NONE, s3: { key: 'step/main-stats.html' } },
  ]);
  const stats = JSON.parse(await pod.text('step/main-stats.json'));
  expect(stats).toMatchObject({
    exitCode: 3,
    peakMemoryBytes: 100 * MI,
    peakCacheBytes: 400 * MI,
    memoryLimitBytes: 512 * MI,
    cpuSeconds: 2.5,
    // Four CPUs shared the quota of 50 ms, and each waited for the rest of the period.
    throttledSeconds: expect.closeTo(0.0875, 2),
    cpuLimitCores: 0.5,
    readBytes: 111,
    writtenBytes: 22,
  });
  expect(stats.memoryKills).toBeUndefined();
  expect(Math.min(stats.loadingSeconds, stats.runningSeconds, stats.savingSeconds)).toBeGreaterThan(
    0,
  );
  expect(await pod.text('step/main-stats.html')).toContain('peak 100Mi, limit 512Mi');
});

test.for([
  [0, ''],
  [1, 'one of its processes was killed for lack of memory at its limit of 512Mi, after T'],
])(
  'a worker that is killed for memory is named, though its parent exits %i',
  async ([code, message], t) => {
    const pod = withAccounts(await step(t, () => STATS, { archiveLogs: true }));
    const kill = "printf 'oom 1\\noom_kill 1\\n' >sys/fs/cgroup/memory.events";
    const { main } = await pod.runStep(`${kill}; exit ${code}`);
    expect(main.stderr).toMatch(
      /killed for lack of memory at .* limit=512Mi after=[\d.]+s kills=1/,
    );
    expect([main.code, told(pod)]).toEqual([code, message]);
    expect(JSON.parse(await pod.text('step/main-stats.json'))).toMatchObject({
      memoryKills: 1,
      firstMemoryKillSeconds: expect.any(Number),
    });
  },
);

test("a store that refuses them doesn't fail the step", async (t) => {
  const pod = await step(t, () => STATS, { archiveLogs: true });
  pod.proxy.fault = ({ url }) => (url.includes('stats') ? { status: 403 } : undefined);
  const { result, wait } = await pod.runStep('true');
  expect([wait.code, artifactNames(result)]).toEqual([0, ['main-logs']]);
  expect(wait.stderr).toContain('an output was not saved as planned');
});

test('with no location they are a log line, which in JSON has numbers and names', async (t) => {
  const pod = withAccounts(await scratchPod(t, STATS));
  const wait = pod.wait({ flags: ['--log-format', 'json'] });
  pod.sh(USE);
  const lines = (await wait.ended).stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.find(({ msg }) => msg === 'what a container used')).toMatchObject({
    container: 'main',
    peakMemory: '100Mi',
    peakMemoryBytes: 100 * MI,
    workflow: 'flow',
    pod: 'pod-1',
    nodeId: 'node-1',
  });
  expect(pod.api.stored.outputs).toBeUndefined();
});

test('a figure that the system lacks is left out', async (t) => {
  const { wait } = await (await scratchPod(t, STATS)).runStep('true');
  expect(wait.stderr).toMatch(/msg="what a container used" argo=true container=main ran=[\d.]+s\n/);
});

test("a transfer's line in JSON has its size as text and as a number", async (t) => {
  const pod = await step(t, () => outputs({ name: 'out', path: 'out', ...NONE }));
  const wait = pod.wait({ flags: ['--log-format', 'json'] });
  pod.sh('head -c 2048 /dev/zero >out');
  const line = (await wait.ended).stderr
    .split('\n')
    .find((each) => each.includes('saved an artifact'));
  expect(JSON.parse(line)).toMatchObject({ bytes: '2.0KiB', transferredBytes: 2048 });
  expect(artifactNames(pod.api.stored)).toEqual(['out']);
});
