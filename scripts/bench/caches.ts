// A hit of a cache, beside the same on Argo's executor with an input and an output at one key.
import { IMAGE } from '../../test/support/cluster/api.ts';
import { annotated } from '../../test/support/checkpoints.ts';
import { labStore, shell } from '../../test/support/cluster/step-pod.ts';
import { TREES } from './installs.ts';
import type { Lab } from './observe.ts';
import { openLab } from './observe.ts';
import { countingLink, scratchKey, start, succeeded } from './resumed-pods.ts';
import type { Row } from './table.ts';
import { median } from './table.ts';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);
const FILL = 'mkdir -p /tmp/deps; cp -a /sample/. /tmp/deps';

export async function benchCaches(filter = ''): Promise<Row[]> {
  await using lab = await openLab();
  const rows: Row[] = [];
  for (const [name, sample] of Object.entries(TREES)) {
    if (name.includes(filter)) rows.push(...(await measure(lab, name, sample)));
  }
  return rows;
}

async function measure(lab: Lab, name: string, sample: string): Promise<Row[]> {
  console.error(`Measuring: ${name}`);
  await using scratch = scratchKey();
  const run = async (isOurs: boolean, isFirst: boolean, more = {}): Promise<number> => {
    const artifacts = [
      { name: 'deps', path: '/tmp/deps', ...labStore(`${scratch.key}/deps.tgz`, more) },
    ];
    const check = isOurs ? 'test $ARGOEXEC_CACHE_DEPS = hit' : 'test -d /tmp/deps';
    const template = {
      ...(isOurs
        ? annotated({ 'deps.cache': `${scratch.key}/cache` })
        : !isFirst && { inputs: { artifacts } }),
      container: shell(isFirst ? FILL : check),
      outputs: { artifacts },
    };
    const image = isOurs ? IMAGE : process.env.UPSTREAM_ARGOEXEC_IMAGE;
    const step = await start(lab, template, { image }, sample);
    const { init, wait } = await succeeded(lab, step);
    await step.remove(0);
    return (wait.exit - init.start) / 1000;
  };
  const seconds = { ours: [], upstream: [] };
  for (let round = -1; round < ROUNDS; round++) {
    const [ours, upstream] = [await run(true, round < 0), await run(false, round < 0)];
    if (round >= 0) seconds.ours.push(ours);
    if (round >= 0) seconds.upstream.push(upstream);
  }
  using link = await countingLink();
  await run(true, false, { endpoint: link.endpoint });
  return [
    {
      name: `${name}: a hit`,
      unit: 's',
      ours: median(seconds.ours),
      upstream: median(seconds.upstream),
      target: 1 / 4,
    },
    { name: `${name}: sent on a hit`, unit: 'kB', ours: link.bytes / 1000, upstream: undefined },
  ];
}
