// The cost of a step with no artifacts. The executors take turns, and each figure is a median.
import { spawn } from 'node:child_process';
import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { BUSYBOX, IMAGE, labFile } from '../../test/support/cluster/api.ts';
import { startPod } from '../../test/support/cluster/pods.ts';
import { stepPod } from '../../test/support/cluster/step-pod.ts';
import type { Lab, Lives } from './observe.ts';
import { executorMemory, followCpu, openLab, privateMemory } from './observe.ts';
import { executorShare, profiled } from './profile.ts';
import type { Row } from './table.ts';
import { median } from './table.ts';

type Figures = Record<string, number>;
type Step = Awaited<ReturnType<typeof startPod>>;

interface Run {
  step: Step;
  uid: string;
  lives: Lives;
  cpu: number;
}

/** In place of an image: the same pod with `true` in every container, which is what Kubernetes costs. */
const NO_EXECUTOR = '';
const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);
const CROWD = 30;
const ROWS: [key: string, name: string, unit: string, target?: number][] = [
  ['init', '`init`, start to exit', 'ms', 1 / 5],
  ['copied', 'What `init` copies', 'MB'],
  ['endTrue', "`true`'s end to `wait`'s exit", 'ms', 1 / 3],
  ['endSleep', "`sleep 3.5`'s end to `wait`'s exit", 'ms', 1 / 3],
  ['cpu', 'CPU time of the whole pod, for `true`', 'ms', 1 / 2],
  ['ownCpu', "Of that, the executor's", 'ms'],
  ['crowdCpu', `CPU time of each pod, with ${CROWD} at once`, 'ms'],
  ['crowdOwnCpu', "Of that, the executor's", 'ms'],
  ['chain', 'A chain of ten containerSet members', 'ms', 1 / 10],
  ['emissary', 'Private memory of the emissary', 'MiB', 1 / 10],
  ['memory', 'The emissary and `wait` together, after 20 s', 'MiB', 1 / 2],
  ['noticed', "A killed emissary to `wait`'s exit", 'ms'],
];

let podCount = 0;

/** `filter` is the name of one measuring function below, such as `chain`. */
export async function benchSteps(filter?: string): Promise<Row[]> {
  const images = { ours: IMAGE, upstream: process.env.UPSTREAM_ARGOEXEC_IMAGE, limit: NO_EXECUTOR };
  const plan = [
    [quickStep, ['ours', 'upstream'], ROUNDS],
    [sleepingStep, ['ours', 'upstream'], ROUNDS],
    [cpuTime, ['ours', 'upstream'], 1],
    [chain, ['ours', 'upstream', 'limit'], ROUNDS],
    [memoryUse, ['ours', 'upstream'], 1],
    [killedStep, ['ours'], ROUNDS],
  ] as const;
  const names = plan.map(([measure]) => measure.name);
  if (filter && !names.includes(filter)) throw new Error(`the cases are: ${names.join(', ')}`);

  await using lab = await openLab();
  const samples = { ours: [], upstream: [], limit: [{ emissary: await tiniMemory() }] };
  for (const [measure, sides, rounds] of plan) {
    if (filter && filter !== measure.name) continue;
    console.error(`Measuring: ${measure.name}`);
    for (let round = 0; round < rounds; round++) {
      for (const side of sides) samples[side].push(await measure(lab, images[side]));
    }
  }
  const [ours, upstream, limit] = Object.values(samples).map(medians);
  return ROWS.filter(([key]) => Number.isFinite(ours[key])).map(([key, name, unit, target]) => ({
    name,
    unit,
    target,
    ours: ours[key],
    upstream: upstream[key],
    limit: limit[key],
  }));
}

function medians(samples: Figures[]): Figures {
  return Object.fromEntries(
    ROWS.map(([key]) => [key, median(samples.flatMap((figures) => figures[key] ?? []))]),
  );
}

async function quickStep(lab: Lab, image: string): Promise<Figures> {
  const [{ lives }] = await runAtOnce(lab, image, command('true'));
  return { init: lives.init.exit - lives.init.start, endTrue: lives.wait.exit - lives.main.start };
}

async function sleepingStep(lab: Lab, image: string): Promise<Figures> {
  const [{ lives }] = await runAtOnce(lab, image, command('sleep', '3.5'));
  return { endSleep: lives.wait.exit - lives.main.start - 3500 };
}

/** Lone pods run before the crowd and after it, since a machine's speed drifts. */
async function cpuTime(lab: Lab, image: string): Promise<Figures> {
  const { result: groups, uses } = await profiled(async () => {
    const all: Run[][] = [];
    for (const count of [1, 1, CROWD, 1, 1, 1])
      all.push(await runAtOnce(lab, image, command('true'), count));
    return all;
  });
  const [alone, crowd] = [1, CROWD].map((count) => {
    const runs = groups.filter((group) => group.length === count).flat();
    return medians(
      runs.map(({ uid, cpu }) => ({
        cpu,
        ownCpu: cpu * executorShare(uses, uid),
      })),
    );
  });
  return { ...alone, crowdCpu: crowd.cpu, crowdOwnCpu: crowd.ownCpu };
}

async function chain(lab: Lab, image: string): Promise<Figures> {
  const containers = Array.from({ length: 10 }, (_, index) => ({
    ...command('true').container,
    name: `m${index}`,
    dependencies: index > 0 ? [`m${index - 1}`] : [],
  }));
  const [{ lives }] = await runAtOnce(lab, image, { containerSet: { containers } });
  return { chain: lives.m9.exit - lives.m0.start };
}

/** Upstream's `wait` never notices. */
async function killedStep(lab: Lab, image: string): Promise<Figures> {
  const step = await launch(lab, image, command('sleep', '600'));
  await step.reported();
  await step.signalFromOutside('main', 'KILL');
  const lives = await lab.runtime.livesOf((await step.ended()).pod);
  await step.remove();
  await step.gone();
  return { noticed: lives.wait.exit - lives.main.exit };
}

async function memoryUse(lab: Lab, image: string): Promise<Figures> {
  const step = await launch(lab, image, command('sleep', '600'));
  await step.running('main');
  await sleep(20_000);
  const { uid } = (await step.pod()).metadata;
  const emissary = executorMemory(uid, await step.status('main'));
  const wait = executorMemory(uid, await step.status('wait'));
  const copy = labFile(
    `root/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~empty-dir/var-run-argo/argoexec`,
  );
  const copied = statSync(copy).size / 1e6;
  await step.remove(1);
  await step.gone();
  return { emissary, memory: emissary + wait, copied };
}

/** The pods stay until all have ended, as the controller leaves them. */
async function runAtOnce(lab: Lab, image: string, template: object, count = 1): Promise<Run[]> {
  const runToEnd = async (): Promise<Run> => {
    const step = await launch(lab, image, template);
    const { uid } = (await step.pod()).metadata;
    const cpuSeconds = followCpu(uid);
    const { pod, phase } = await step.ended();
    const cpu = cpuSeconds() * 1000;
    if (phase !== 'Succeeded')
      throw new Error(`a pod of ${image} failed: ${await step.log('wait')}`);
    return { step, uid, lives: await lab.runtime.livesOf(pod), cpu };
  };
  const runs = await Promise.all(Array.from({ length: count }, runToEnd));
  await Promise.all(runs.map(({ step }) => step.remove().then(step.gone)));
  return runs;
}

function launch({ space }: Lab, image: string, template: object): Promise<Step> {
  const env = { ARGO_INCLUDE_SCRIPT_OUTPUT: 'false' };
  const pod = stepPod(template, { name: `bench-${podCount++}`, image, env });
  if (image === NO_EXECUTOR) {
    for (const container of [...pod.spec.initContainers, ...pod.spec.containers])
      Object.assign(container, command('true').container);
  }
  return startPod(space, pod);
}

function command(...words: string[]): { container: object } {
  return { container: { image: BUSYBOX, command: words } };
}

/** The least that a PID 1 can use. */
async function tiniMemory(): Promise<number> {
  const tini = spawn('tini-static', ['-s', '--', 'sleep', '5']);
  await sleep(1000);
  const size = privateMemory(tini.pid);
  tini.kill();
  return size;
}
