// Checkpoints and live logs at a size that follows the soak's: 1,000 steps give 50 kills, a
// checkpoint of 2 GiB and a log of 1 GiB. Each test prints what it measured.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { annotated, asNode, checkpointKeys } from '../support/checkpoints.ts';
import { CONTAINER, eventually, needsRoot, seeded } from '../support/process.ts';
import { untilFile } from '../support/scripts.ts';
import { outputs, storeSteps } from '../support/store-step.ts';
import { MIB } from '../support/stores/context.ts';

const SCALE = Math.min(Number(process.env.SOAK_STEPS ?? 60) / 1000, 1);
const SEED = Number(process.env.SOAK_SEED ?? 1);
const LIMIT = { timeout: 120_000 + SCALE * 1_800_000 };
const step = storeSteps();

function attempt(t, number, beside) {
  const template = {
    retryStrategy: { limit: '100' },
    ...annotated({ 'ckpt.checkpoint': '1s', 'ckpt.when': 'success' }),
    ...outputs({ name: 'ckpt', path: 'ckpt' }),
  };
  return step(t, () => template, { beside, env: asNode(`flow(${number})`) });
}

const ROUNDS_PER_INTERVAL = 4;
/** Each round folds its number into a sum, and writes both in place, as two files. */
const trainUntil = (last) => `mkdir -p ckpt; round=0; sum=1
  if [ -e ckpt/round ]; then read round <ckpt/round; read of sum <ckpt/sum; [ $of = $round ] || { echo torn: $of $round; exit 9; }; fi
  echo from $round
  while [ $round -lt ${last} ]; do
    sleep ${1 / ROUNDS_PER_INTERVAL}; round=$((round + 1)); sum=$(((sum * 31 + round) % 1000003))
    echo $round >ckpt/round; echo $round $sum >ckpt/sum; echo did $round
  done`;

test('a step that is killed again and again gives the right answer', LIMIT, async (t) => {
  needsRoot(t);
  const { below } = seeded(SEED);
  const kills = Math.ceil(50 * SCALE);
  const lost = [];
  let [pod, from, reached] = [undefined, 0, 0];
  const account = (output) => {
    const start = /from (\d+)/.exec(output)?.[1];
    if (start === undefined) return;
    expect(
      Number(start),
      'an attempt starts no further back than the one before',
    ).toBeGreaterThanOrEqual(from);
    if (reached > 0) lost.push((reached - start) / ROUNDS_PER_INTERVAL);
    [from, reached] = [Number(start), Number(/(\d+)\n$/.exec(output)[1])];
  };
  for (let number = 0; number < kills; number++) {
    pod = await attempt(t, number, pod);
    const [wait, main] = [
      pod.wait({ prefix: CONTAINER }),
      pod.sh(trainUntil(1e6), { prefix: CONTAINER }),
    ];
    // One in four dies while it starts or restores.
    if (number % 4 !== 3)
      await eventually('the start', () => main.output().includes('from') || !main.isRunning());
    await sleep(below(number % 4 === 3 ? 600 : 5000));
    expect(main.isRunning(), `attempt ${number}: ${main.output()}${wait.output()}`).toBe(true);
    for (const each of [wait, main]) each.kill('SIGKILL');
    account((await main.ended).stdout);
    await wait.ended;
  }
  const last = reached + 2;
  pod = await attempt(t, kills, pod);
  const { wait, main } = await pod.runStep(trainUntil(last));
  account(main.stdout);
  expect([wait.code, main.code], main.stderr + wait.stderr).toEqual([0, 0]);
  let sum = 1;
  for (let round = 1; round <= last; round++) sum = (sum * 31 + round) % 1000003;
  expect((await pod.untar('step/ckpt.tgz'))['ckpt/sum']).toBe(`${last} ${sum}\n`);
  expect(await checkpointKeys(pod)).toEqual([]);
  const mean = lost.reduce((total, each) => total + each, 0) / lost.length;
  console.log(
    `${kills} kills lost ${mean.toFixed(2)} intervals each, and ${Math.max(...lost)} at most`,
  );
  expect(from, 'some work was kept').toBeGreaterThan(0);
});

test('a large checkpoint comes back whole', LIMIT, async (t) => {
  const mib = Math.ceil(2048 * SCALE);
  const first = await attempt(t, 0);
  const make = `head -c ${mib}M /dev/urandom >new; cksum <new; ${untilFile('go')}; mv new ckpt`;
  const [wait, main] = [first.wait(), first.sh(`${make}; ${untilFile('end')}; exit 1`)];
  await eventually('the file', () => main.output().includes(String(mib * MIB)), {
    limitMs: LIMIT.timeout,
  });
  const [before, startedAt] = [[wait, main].map(usageOf), performance.now()];
  first.write('go', '');
  await eventually('the save', () => wait.output().includes('saved an artifact'), {
    limitMs: LIMIT.timeout,
  });
  const seconds = (performance.now() - startedAt) / 1000;
  const costs = [wait, main]
    .map(usageOf)
    .map(
      ({ cpu, peak }, index) =>
        `${(cpu - before[index].cpu).toFixed(1)} s of CPU and ${peak} MiB at its peak`,
    );
  console.log(
    `a save of ${mib} MiB took ${seconds.toFixed(1)} s; wait: ${costs[0]}; emissary: ${costs[1]}`,
  );
  first.write('end', '');
  await Promise.all([wait.ended, main.ended]);

  const second = await attempt(t, 1, first);
  const restored = await second.runStep('cksum <ckpt; exit 1');
  expect(restored.main.stdout).toBe((await main.ended).stdout);
});

test('a large live log is uploaded about once', LIMIT, async (t) => {
  const pieces = Math.ceil(128 * SCALE);
  const pod = await step(t, () => annotated({ 'sync-logs': '200ms' }), { archiveLogs: true });
  const script = `for i in $(seq ${pieces}); do yes "line $i" | head -c 8M; sleep 0.3; done`;
  const { wait } = await pod.runStep(script, { stdio: 'ignore' });
  expect(wait.code).toBe(0);
  const [stored, written] = [createHash('md5'), createHash('md5')];
  for await (const chunk of pod.store.read(await pod.store.stat('step/main.log')))
    stored.update(chunk);
  for (let piece = 1; piece <= pieces; piece++)
    written.update(Buffer.alloc(8 * MIB, `line ${piece}\n`));
  expect(stored.digest('hex')).toBe(written.digest('hex'));
  const sent = pod.proxy.seen.reduce(
    (sum, { headers }) => sum + Number(headers['content-length'] ?? 0),
    0,
  );
  const saves = pod.proxy.seen.filter(
    ({ method, url }) => method === 'POST' && url.includes('uploadId'),
  ).length;
  const ratio = sent / (pieces * 8 * MIB);
  console.log(
    `a log of ${pieces * 8} MiB took ${saves} saves, which sent ${ratio.toFixed(3)} times its size`,
  );
  expect(ratio).toBeLessThan(1.5);
});

/** Of a container's own processes: the shim, and for `wait` the Node program that it starts. */
function usageOf({ pid }) {
  const read = (id, file) => readFileSync(`/proc/${id}/${file}`, 'utf8');
  const children = read(pid, `task/${pid}/children`).split(' ').filter(Boolean);
  const ours = [pid, ...children.filter((id) => read(id, 'comm') !== 'sh\n')];
  const total = (of) => ours.reduce((sum, id) => sum + of(id), 0);
  const ticks = (id) => read(id, 'stat').split(') ')[1].split(' ').slice(11, 13).map(Number);
  return {
    cpu: total((id) => ticks(id)[0] + ticks(id)[1]) / 100,
    peak: Math.round(total((id) => Number(/VmHWM:\s*(\d+)/.exec(read(id, 'status'))[1])) / 1024),
  };
}
