// An artifact goes up in one whole pod and down in another, from a path that is not on a volume.
// "Up" runs from the command's end to the exit of `wait`, and "down" is the life of `init`.
import { IMAGE } from '../../test/support/cluster/api.ts';
import { startPod } from '../../test/support/cluster/pods.ts';
import { containerOf, shell, stepPod } from '../../test/support/cluster/step-pod.ts';
import type { Case } from './artifact-cases.ts';
import type { Lab, Lives } from './observe.ts';
import { largestExecutorMemory } from './observe.ts';
import { sampleFolder } from './samples.ts';
import type { BenchStore } from './store.ts';
import { locationIn, STORE_NAME } from './store.ts';

interface Ended {
  uid: string;
  lives: Lives;
  /** The most private memory that the executor had in one container, in MiB. */
  memory: number;
}

export type Transfer = Omit<Ended, 'lives'> & { seconds: number };

/** Long enough for `wait` to have started. */
const COMMAND_SECONDS = 3.5;
const POD_LIMIT_MS = 60 * 60_000;

/** Gives a function for each of a case's two pods. The second checks what the first has stored. */
export function podsFor(
  lab: Lab,
  each: Pick<Case, 'sample' | 'isPacked' | 'limits' | 'upstreamMemory'>,
  image: string,
  store: BenchStore,
  key: string,
): Record<'up' | 'down', () => Promise<Transfer>> {
  const artifact = {
    name: 'data',
    ...locationIn(store, key),
    ...(!each.isPacked && { archive: { none: {} } }),
  };
  const run = async (way: 'up' | 'down', template: object): Promise<Ended> => {
    const memory = image === IMAGE ? undefined : each.upstreamMemory?.[way];
    const options = {
      name: `step-${crypto.randomUUID().slice(0, 8)}`,
      image,
      executor: {
        resources: { limits: memory ? { ...each.limits, memory } : each.limits },
        // Otherwise glibc takes only a name's first line in /etc/hosts.
        env: [{ name: 'RESOLV_MULTI', value: 'on' }],
      },
      spec: store.addresses && {
        hostNetwork: true,
        hostAliases: store.addresses.map((ip) => ({ ip, hostnames: [STORE_NAME] })),
      },
    };
    const pod = stepPod(template, options);
    // Not in the template, so to the executor this is a path of the container itself.
    pod.spec.volumes.push({ name: 'sample', hostPath: { path: sampleFolder(each.sample) } });
    containerOf(pod, 'main').volumeMounts.push({
      name: 'sample',
      mountPath: '/sample',
      readOnly: true,
    });
    return runToEnd(lab, pod);
  };
  const compare = ['files', 'tree'].includes(each.sample.kind) ? 'diff -rq' : 'cmp';
  return {
    up: async () => {
      const { lives, ...rest } = await run('up', {
        container: shell(`sleep ${COMMAND_SECONDS}`),
        outputs: { artifacts: [{ ...artifact, path: '/sample/data' }] },
      });
      return { ...rest, seconds: (lives.wait.exit - lives.main.start) / 1000 - COMMAND_SECONDS };
    },
    down: async () => {
      const { lives, ...rest } = await run('down', {
        container: shell(`${compare} /in /sample/data`),
        inputs: { artifacts: [{ ...artifact, path: '/in' }] },
      });
      return { ...rest, seconds: (lives.init.exit - lives.init.start) / 1000 };
    },
  };
}

async function runToEnd({ space, runtime }: Lab, spec: object): Promise<Ended> {
  const step = await startPod(space, spec);
  const { uid } = (await step.pod()).metadata;
  let memory = 0;
  const watching = setInterval(() => (memory = Math.max(memory, largestExecutorMemory(uid))), 250);
  const { pod, phase, codes, messages } = await step
    .ended(POD_LIMIT_MS)
    .finally(() => clearInterval(watching));
  if (phase !== 'Succeeded')
    throw new Error(`a pod failed: ${JSON.stringify({ codes, messages })}`);
  const lives = await runtime.livesOf(pod);
  await step.remove(0);
  return { lives, memory, uid };
}
