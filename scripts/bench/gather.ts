// A loop's parts, from a store that is 20 ms away: our `keys`, and an input for each on upstream.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { IMAGE } from '../../test/support/cluster/api.ts';
import { startPod } from '../../test/support/cluster/pods.ts';
import { shell, stepPod } from '../../test/support/cluster/step-pod.ts';
import { openLab } from './observe.ts';
import { createBucket, storeFolder } from './peers.ts';
import { openLink } from './slow-link.ts';
import { locationIn, startStore } from './store.ts';
import type { Row } from './table.ts';
import { median } from './table.ts';

const PARTS = 1000;
const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);
const POD_LIMIT_MS = 10 * 60_000;

export async function benchGather(): Promise<Row[]> {
  await using lab = await openLab();
  await using stack = new AsyncDisposableStack();
  const store = await startStore(lab, stack);
  await createBucket(store);
  const folder = stack.adopt(mkdtempSync(join(tmpdir(), 'parts-')), (path) =>
    rmSync(path, { recursive: true }),
  );
  const keys = Array.from({ length: PARTS }, (_, index) => `parts/${index}.tgz`);
  mkdirSync(join(folder, 'parts'));
  for (const key of keys) {
    writeFileSync(join(folder, 'part'), `${key}\n`.repeat(100));
    execFileSync('tar', ['-czf', key, 'part'], { cwd: folder });
  }
  await storeFolder(store, join(folder, 'parts'), 'parts');
  using link = await openLink(store.endpoint, { roundTripMs: 20 });

  async function initSeconds(image: string, more: object): Promise<number> {
    const template = {
      container: shell(`test $(ls /in/parts | wc -l) = ${PARTS} && grep -q /7.tgz /in/parts/7`, {
        volumeMounts: [{ name: 'in', mountPath: '/in' }],
      }),
      archiveLocation: locationIn({ ...store, endpoint: link.endpoint }, 'unused'),
      ...more,
    };
    const executor = { resources: { limits: { memory: '128Mi' } } };
    const name = `step-${crypto.randomUUID().slice(0, 8)}`;
    const step = await startPod(lab.space, stepPod(template, { name, image, executor }));
    const { pod, phase, messages } = await step.ended(POD_LIMIT_MS);
    if (phase !== 'Succeeded') throw new Error(`a pod failed: ${JSON.stringify(messages)}`);
    const { init } = await lab.runtime.livesOf(pod);
    await step.remove(0);
    return (init.exit - init.start) / 1000;
  }
  const gathering = {
    metadata: { annotations: { 'argoexec-ts/parts.keys': JSON.stringify(keys) } },
    inputs: { artifacts: [{ name: 'parts', path: '/in/parts', s3: { key: 'unused' } }] },
  };
  const wired = keys.map((key, at) => ({ name: `p${at}`, path: `/in/parts/${at}`, s3: { key } }));
  const ours: number[] = [];
  while (ours.length < ROUNDS) ours.push(await initSeconds(IMAGE, gathering));
  const image = process.env.UPSTREAM_ARGOEXEC_IMAGE;
  const upstream = image ? await initSeconds(image, { inputs: { artifacts: wired } }) : undefined;
  return [
    { name: '1,000 parts, 20 ms away, within 128Mi', unit: 's', ours: median(ours), upstream },
  ];
}
