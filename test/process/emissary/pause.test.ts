import { describe, expect, test } from 'vitest';
import { annotated, told } from '../../support/features.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { FOREVER } from '../../support/scripts.ts';

describe('pause-on-failure', () => {
  const PAUSED = 'its container stays';

  test("says how to enter and to release, and a stop ends it with the command's code", async (t) => {
    const pod = await scratchPod(t, annotated('pause-on-failure', '10m'));
    const [wait, main] = [pod.wait(), pod.sh('exit 7')];
    await Promise.all([main.printed(PAUSED), pod.reported()]);
    expect(main.output()).toMatch(
      /for 10m.*"kubectl exec -it .*pod-1 -c main -- sh".*argoexec kill 15 1"/,
    );
    expect([main.isRunning(), wait.isRunning()]).toEqual([true, true]);
    main.kill('SIGTERM');
    expect([await main.exited, await wait.exited, told(pod)]).toEqual([7, 0, '']);
  });

  test('ends at the deadline', async (t) => {
    const pod = await scratchPod(t, annotated('pause-on-failure', '10m'));
    const main = pod.sh('kill -SEGV $$');
    await main.printed(PAUSED);
    pod.wait({ env: { ARGO_DEADLINE: '2001-01-01T00:00:00Z' } });
    expect([await main.exited, told(pod)]).toEqual([139, 'killed by SIGSEGV after T']);
  });

  test("ends by itself, also for a command that couldn't start", async (t) => {
    const pod = await scratchPod(t, annotated('pause-on-failure', '200ms'));
    expect(await pod.emissary(['absent']).ended).toMatchObject({
      code: 64,
      stderr: expect.stringContaining(PAUSED),
    });
  });

  test("doesn't hold a command that succeeds or is stopped", async (t) => {
    const [good, other] = await Promise.all(
      [0, 1].map(() => scratchPod(t, annotated('pause-on-failure', '10m'))),
    );
    expect(await good.sh('true').ended).toMatchObject({ code: 0, stderr: '' });
    const main = other.sh(FOREVER);
    await other.made('up');
    main.kill('SIGTERM');
    expect((await main.ended).stderr).not.toContain(PAUSED);
  });

  test('is refused by init unless it is a length of time', async (t) => {
    const pod = await scratchPod(t, annotated('pause-on-failure', 'true'), { init: false });
    expect([await pod.init().exited, pod.message('init')]).toEqual([
      2,
      expect.stringContaining('argoexec-ts/pause-on-failure: "true" is not a duration'),
    ]);
  });
});
