import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { labFile, needsLab, NODE_IP } from '../support/cluster/api.ts';
import { go, LOOP, startRunning, UNTIL_GO } from '../support/cluster/endings.ts';
import { startStep } from '../support/cluster/pods.ts';
import { shell } from '../support/cluster/step-pod.ts';
import { skipUnder, VARIANT } from '../support/cluster/variants.ts';
import { scratchFolder } from '../support/process.ts';
import { artifactNames, inputs, NONE, outputs } from '../support/store-step.ts';
import { webStore } from '../support/web-store.ts';
import { isComplete, parameterOutputs, valuesOf } from '../support/task-result.ts';

const VOLUME = { volumeMounts: [{ name: 'work', mountPath: '/work' }] };

/** gVisor hides an emissary's death, so there the controller's SIGTERM has to tell `wait`. */
async function killMain(step) {
  await step.signalFromOutside('main', 'KILL');
  if (VARIANT === 'gvisor') await step.kill('wait', 15);
}

describe.concurrent('wait saves what it can reach and completes, with no signal,', () => {
  const template = { outputs: parameterOutputs({ p: '/tmp/p', onVolume: '/work/v' }) };
  const WRITES = 'echo 1 > /tmp/p; echo 2 > /work/v';

  function expectRescued({ codes, messages, result }) {
    expect([
      codes.main,
      isComplete(result),
      valuesOf(result).onVolume,
      result.outputs.result,
    ]).toEqual([137, true, '2', 'up']);
    expect(messages.wait).toMatch(VARIANT === 'gvisor' ? /"p".*lost/ : /"p".*killed/);
  }

  test('when the emissary is SIGKILLed', async (t) => {
    const step = await startRunning(t, `${WRITES}; ${LOOP}`, { template, container: VOLUME });
    await killMain(step);
    expectRescued(await step.ended());
  });

  test('when the whole container is SIGKILLed, and an input has the path of an output', async (t) => {
    needsLab(t);
    const store = await webStore(t, { host: NODE_IP });
    const checkpoint = { name: 'checkpoint', path: '/tmp/ckpt' };
    const step = await startRunning(t, `echo new >> /tmp/ckpt; ${LOOP}`, {
      template: {
        ...inputs({ ...checkpoint, raw: { data: 'old\n' }, mode: 0o666 }),
        ...outputs({ ...checkpoint, ...store.at('kept'), ...NONE }),
      },
    });
    await killMain(step);
    const { codes, result } = await step.ended();
    expect([codes, artifactNames(result)]).toEqual([
      { init: 0, wait: VARIANT === 'gvisor' ? 64 : 0, main: 137 },
      ['checkpoint'],
    ]);
    expect(String(store.objects.kept)).toBe('old\nnew\n');
  });

  test('when the container is OOM-killed', async (t) => {
    skipUnder(t, ['gvisor'], 'gVisor has no OOM killer of its own');
    // Only in a Guaranteed pod is there room to make the emissary the kernel's first choice.
    const limited = (memory) => ({ resources: { limits: { cpu: '200m', memory } } });
    const script = `${WRITES}; echo 1000 > /proc/1/oom_score_adj; ${UNTIL_GO}; cat /dev/zero > /dev/shm/filler`;
    const step = await startRunning(t, script, {
      template,
      container: { ...VOLUME, ...limited('32Mi') },
      executor: limited('512Mi'),
    });
    await go(step);
    expectRescued(await step.ended());
  });
});

test.concurrent(
  "a member whose dependency's emissary dies fails, naming it, and never runs",
  async (t) => {
    skipUnder(t, ['gvisor'], "gVisor hides an emissary's death");
    const containers = [
      shell(LOOP, { name: 'a' }),
      shell('echo ran', { name: 'b', dependencies: ['a'] }),
    ];
    const step = await startStep(t, { containerSet: { containers } });
    await step.printed('up\n', 'a');
    await step.reported();
    await step.signalFromOutside('a', 'KILL');
    const { codes, messages, result } = await step.ended();
    expect([codes, isComplete(result)]).toEqual([{ init: 0, wait: 0, a: 137, b: 143 }, true]);
    expect(messages.b).toContain('dependency "a"');
    expect(await step.log('b')).not.toMatch(/^ran$/m);
  },
);

test.concurrent(
  'what wait had reported stays valid when it is SIGKILLed, and the pod ends',
  async (t) => {
    const env = {
      ARGO_PROGRESS_PATCH_TICK_DURATION: '200ms',
      ARGO_PROGRESS_FILE_TICK_DURATION: '100ms',
    };
    const step = await startRunning(t, `echo 1/2 > $ARGO_PROGRESS_FILE; ${UNTIL_GO}`, { env });
    await step.reported((result) => result.progress);
    await step.signalFromOutside('wait', 'KILL');
    await go(step);
    const { codes, result } = await step.ended();
    expect([codes.wait, codes.main, result.progress, isComplete(result)]).toEqual([
      137,
      0,
      '1/2',
      false,
    ]);
  },
);

describe.concurrent('a step still ends', () => {
  test('on a node with no inotify watches left', async (t) => {
    needsLab(t);
    const profiles = labFile('root/var/lib/kubelet/seccomp');
    const noWatches = { names: ['inotify_add_watch'], action: 'SCMP_ACT_ERRNO', errnoRet: 28 };
    mkdirSync(profiles, { recursive: true });
    writeFileSync(
      `${profiles}/no-watches.json`,
      JSON.stringify({ defaultAction: 'SCMP_ACT_ALLOW', syscalls: [noWatches] }),
    );
    const spec = {
      securityContext: {
        seccompProfile: { type: 'Localhost', localhostProfile: 'no-watches.json' },
      },
    };
    const containers = [
      shell('sleep 2', { name: 'a' }),
      shell('echo after', { name: 'main', dependencies: ['a'] }),
    ];
    const step = await startStep(
      t,
      { containerSet: { containers }, sidecars: [shell(LOOP, { name: 'side' })] },
      { spec },
    );
    expect(await step.ended()).toMatchObject({
      codes: { a: 0, main: 0, side: 143, wait: 0 },
      result: { outputs: { result: 'after' } },
    });
  });

  /** Gives main FIFOs of its own where the signs of life are, as a sandbox that doesn't share them would. */
  function unsharedSigns(t) {
    skipUnder(t, ['gvisor'], "gVisor can't mount a FIFO of the host, and shares none anyway");
    const folder = scratchFolder(t);
    return (pod) => {
      for (const name of ['main', 'wait']) {
        execFileSync('mkfifo', [`${folder}/${name}`]);
        pod.spec.volumes.push({ name: `own-${name}`, hostPath: { path: `${folder}/${name}` } });
        pod.spec.containers[1].volumeMounts.push({
          name: `own-${name}`,
          mountPath: `/var/run/argo/ctr/${name}/life`,
        });
      }
    };
  }

  test("where containers don't share locks, and its live emissary isn't taken for dead", async (t) => {
    const step = await startRunning(t, `${UNTIL_GO}; sleep 3; echo 1 > /tmp/p`, {
      change: unsharedSigns(t),
    });
    await go(step);
    const { phase, result } = await step.ended();
    expect([phase, valuesOf(result).p]).toEqual(['Succeeded', '1']);
  });

  test("where they don't and its emissary dies, once the controller has signalled wait", async (t) => {
    const step = await startRunning(t, LOOP, { change: unsharedSigns(t), grace: 2 });
    await step.signalFromOutside('main', 'KILL');
    await step.kill('wait', 15);
    const { result } = await step.ended();
    expect([isComplete(result), result.outputs.result]).toEqual([true, 'up']);
  });

  test('after its emissary got no CPU for a while', async (t) => {
    const step = await startRunning(t, `${UNTIL_GO}; echo 1 > /tmp/p`);
    await step.signalFromOutside('main', 'STOP');
    await go(step);
    await sleep(4000);
    await step.signalFromOutside('main', 'CONT');
    const { phase, result } = await step.ended();
    expect([phase, valuesOf(result).p]).toEqual(['Succeeded', '1']);
  });
});
