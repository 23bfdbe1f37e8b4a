// A full save beside one of 2%, many small files, and a restore beside an input of the same bytes.
import { annotated } from '../../test/support/checkpoints.ts';
import { getText } from '../../test/support/cluster/api.ts';
import { labStore, shell } from '../../test/support/cluster/step-pod.ts';
import { untilFile } from '../../test/support/scripts.ts';
import type { Lab } from './observe.ts';
import { openLab } from './observe.ts';
import type { Pod } from './resumed-pods.ts';
import {
  countingLink,
  followMemory,
  LIMIT_MS,
  scratchKey,
  start,
  succeeded,
} from './resumed-pods.ts';
import { sampleFolder } from './samples.ts';
import { markdownLines, round } from './table.ts';

const EXECUTOR = { executor: { resources: { limits: { memory: '128Mi' } } } };
const NOISE = 'dd if=/dev/urandom bs=1M count=41 2>/dev/null';
const LAYOUTS = {
  shards: {
    name: '2 GiB in 50 files, of which one changes',
    make: `for n in $(seq 50); do ${NOISE} >/tmp/new/$n; done`,
    change: `${NOISE} >/tmp/next; mv /tmp/next /tmp/ckpt/7`,
  },
  single: {
    name: '2 GiB in one file, of which 2% is written over',
    make: `for n in $(seq 50); do ${NOISE}; done >/tmp/new/all`,
    change: `${NOISE} of=/tmp/ckpt/all seek=700 conv=notrunc`,
  },
  small: {
    name: '50,000 files of 4 KiB, of which one changes',
    make: 'cp -r /sample/data /tmp/new/',
    change: 'echo >/tmp/ckpt/data/0/file-0',
  },
};

export async function benchCheckpoints(filter = Object.keys(LAYOUTS).join()): Promise<string> {
  await using lab = await openLab();
  const lines: string[][] = [];
  for (const word of filter.split(',')) {
    console.error(`Measuring: ${LAYOUTS[word].name}`);
    lines.push([LAYOUTS[word].name, ...(await measure(lab, word))]);
    console.error(lines.at(-1).join(' | '));
  }
  const header = [
    'Checkpoint',
    'First save',
    'Second save',
    'Most memory of `wait`; of the emissary',
    'Restore',
    'As an input',
  ];
  return markdownLines(header, lines);
}

async function measure(lab: Lab, word: string): Promise<string[]> {
  const { make, change } = LAYOUTS[word];
  const isSmall = word === 'small';
  await using scratch = scratchKey();
  // Only where there are few bytes, since the link takes CPU time.
  using link = await countingLink();
  const location = labStore(`${scratch.key}/out`, isSmall ? { endpoint: link.endpoint } : {});
  const output = {
    name: 'ckpt',
    path: '/tmp/ckpt',
    ...location,
    archive: isSmall ? undefined : { none: {} },
  };
  const stepOf = (script: string): object => ({
    ...annotated({
      'ckpt.checkpoint': '1s',
      'ckpt.checkpoint-key': `${scratch.key}/kept`,
      'ckpt.when': 'success',
    }),
    container: shell(script),
    outputs: { artifacts: [output] },
  });
  const script = [
    'mkdir /tmp/new',
    make,
    'sync',
    'echo made',
    untilFile('/tmp/1'),
    'mv /tmp/new /tmp/ckpt',
    untilFile('/tmp/2'),
    change,
    'sleep 3600',
  ];
  const first = await start(
    lab,
    stepOf(script.join('; ')),
    EXECUTOR,
    isSmall ? sampleFolder({ kind: 'files', amount: 50_000 }) : '',
  );
  await first.until('the files', async () => (await first.log()).includes('made'), LIMIT_MS);
  const peaks = [await followMemory(first, 'wait'), await followMemory(first, 'main')];
  const saves = [];
  for (const count of [1, 2]) {
    const requests = link.requests;
    await first.exec('main', 'touch', `/tmp/${count}`);
    saves.push(
      (await save(first, count)) + (isSmall ? `, ${link.requests - requests} requests` : ''),
    );
  }
  const memory = peaks.map((peak) => `${round(peak())} MiB`).join('; ');
  await first.signalFromOutside('wait', 'SIGKILL');
  await first.remove(0);

  // Its output is the input of the last pod.
  const second = await start(lab, stepOf('echo started'), EXECUTOR);
  const lives = await succeeded(lab, second);
  const [startedAt] = (await getText(`${second.path}/log?container=main&timestamps=true`)).split(
    ' ',
  );
  await second.remove(0);
  const third = await start(
    lab,
    { container: shell('true'), inputs: { artifacts: [output] } },
    EXECUTOR,
  );
  const { init } = await succeeded(lab, third);
  await third.remove(0);
  const seconds = [Date.parse(startedAt) - lives.wait.start, init.exit - init.start].map(
    (ms) => `${round(ms / 1000)} s`,
  );
  return [...saves, memory, ...seconds];
}

async function save(step: Pod, count: number): Promise<string> {
  const linesOf = async (): Promise<string[]> =>
    (await step.log('wait')).split('\n').filter((line) => line.includes('saved an artifact'));
  const line = await step.until(
    `save ${count}`,
    async () => (await linesOf())[count - 1],
    LIMIT_MS,
  );
  const field = (name: string): string => new RegExp(` ${name}=(\\S+)`).exec(line)[1];
  return `${field('took')}, ${field('bytes')}`;
}
