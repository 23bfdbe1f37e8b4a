// Real trainers in pods, under Argo's controller. Each is killed outright or drained at seeded moments, and
// must end with the weights of a run that was left alone.
import { mkdtempDisposableSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { annotated } from '../../test/support/checkpoints.ts';
import { BUSYBOX, get } from '../../test/support/cluster/api.ts';
import { startController } from '../../test/support/cluster/controller.ts';
import { followPod } from '../../test/support/cluster/pods.ts';
import { labStore } from '../../test/support/cluster/step-pod.ts';
import { seeded } from '../../test/support/process.ts';
import { PYTHON } from './installs.ts';
import { markdownLines } from './table.ts';

const TRAINERS = { 'Hugging Face': 'hugging_face.py', Lightning: 'lightning_trainer.py' };
const BLOWS = Number(process.env.BENCH_BLOWS ?? 10);
const SEED = Number(process.env.BENCH_SEED ?? 1);
const LATEST_BLOW_MS = 8000;
const LIMIT_MS = 600_000;

/** Gives a table, or throws if a trainer has ended with other weights, or has never resumed. */
export async function proveTrainers(filter = ''): Promise<string> {
  if (!process.env.ARGO_CONTROLLER_BIN)
    throw new Error("set ARGO_CONTROLLER_BIN to Argo's controller");
  const controller = await startController({
    program: process.env.ARGO_CONTROLLER_BIN,
    config: { artifactRepository: { s3: labStore().s3 } },
    env: { RECENTLY_STARTED_POD_DURATION: '0s' },
  });
  await using stack = new AsyncDisposableStack();
  stack.defer(() => controller.stop());
  const chosen = Object.entries(TRAINERS).filter(([name]) => name.includes(filter));
  const lines = await Promise.all(
    chosen.map(async ([name, script], index) => {
      const calm = await train(controller, script, 0, 0);
      const { weights, starts, blows } = await train(controller, script, BLOWS, SEED + index);
      console.error(`${name}: ${blows.join(', ')}; it started at the steps ${starts.join(', ')}`);
      if (weights !== calm.weights) throw new Error(`${name} ended with other weights`);
      if (starts.at(-1) === 0 || starts.some((step, at) => step < starts[at - 1])) {
        throw new Error(`${name} lost work that it had resumed from`);
      }
      const count = (kind: string): string => String(blows.filter((blow) => blow === kind).length);
      return [name, count('killed'), count('drained'), starts.join(' '), 'the same'];
    }),
  );
  return markdownLines(['Trainer', 'Killed', 'Drained', 'Started at the steps', 'Weights'], lines);
}

async function train(
  { space, submit },
  script: string,
  count: number,
  seed: number,
): Promise<{ weights: string; starts: number[]; blows: string[] }> {
  using control = mkdtempDisposableSync(join(tmpdir(), 'trainer-'));
  if (count > 0) writeFileSync(join(control.path, 'slow'), '');
  const flow = await submit(workflow(script, control.path));
  const { below } = seeded(seed);
  const [starts, blows, seen] = [[], [], new Set()];
  for (;;) {
    const { pod, step } = await flow.until(
      'a trainer to start',
      async (state) => {
        if (state.status?.phase === 'Failed') throw new Error('the workflow has failed');
        const { items } = await get(
          `${space.core}/pods?labelSelector=workflows.argoproj.io/workflow=${flow.name}`,
        );
        for (const item of items.filter(({ metadata }) => !seen.has(metadata.uid))) {
          const followed = followPod(space, item);
          const [, number] = /starting at step (\d+)\./.exec(await followed.log()) ?? [];
          if (number !== undefined && seen.add(item.metadata.uid))
            return { pod: followed, step: Number(number) };
        }
      },
      LIMIT_MS,
    );
    starts.push(step);
    if (blows.length === count) break;
    await sleep(below(LATEST_BLOW_MS));
    blows.push(below(2) === 0 ? 'killed' : 'drained');
    if (blows.at(-1) === 'drained') await pod.remove();
    else await Promise.all(['wait', 'main'].map((name) => pod.signalFromOutside(name, 'SIGKILL')));
  }
  rmSync(join(control.path, 'slow'), { force: true });
  const { phase, message, node } = await flow.ended(LIMIT_MS);
  if (phase !== 'Succeeded') throw new Error(`${script}: ${message}`);
  return { weights: node(flow.name).outputs.parameters[0].value, starts, blows };
}

function workflow(script: string, control: string): object {
  // The environment needs this machine's C library.
  const mounts = {
    [PYTHON]: PYTHON,
    '/lib': '/lib',
    '/lib64': '/lib64',
    '/code': join(import.meta.dirname, 'trainers'),
    '/control': control,
  };
  const env = {
    OMP_NUM_THREADS: '1',
    HF_HUB_OFFLINE: '1',
    USER: 'trainer',
    PYTHONDONTWRITEBYTECODE: '1',
  };
  return {
    volumes: Object.values(mounts).map((path, index) => ({
      name: `v${index}`,
      hostPath: { path },
    })),
    templates: [
      {
        name: 'train',
        ...annotated({ 'run.checkpoint': '2s' }),
        retryStrategy: { limit: String(2 * BLOWS), retryPolicy: 'Always' },
        container: {
          image: BUSYBOX,
          resources: { requests: { cpu: '250m' } },
          command: [join(PYTHON, 'bin/python'), `/code/${script}`],
          volumeMounts: Object.keys(mounts).map((mountPath, index) => ({
            name: `v${index}`,
            mountPath,
            readOnly: true,
          })),
          env: Object.entries(env).map(([name, value]) => ({ name, value })),
        },
        outputs: {
          artifacts: [{ name: 'run', path: '/tmp/run' }],
          parameters: [{ name: 'weights', valueFrom: { path: '/tmp/weights', default: '' } }],
        },
      },
    ],
  };
}
