import { existsSync, readFileSync, renameSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { FOREVER, untilFile } from '../../support/scripts.ts';
import { isComplete, parameterOutputs, valuesOf } from '../../support/task-result.ts';

const TEMPLATE = { outputs: parameterOutputs({ p: 'p' }) };
const UNTIL_GO = `touch up; ${untilFile('go')}`;

async function startStep(t, script, env) {
  const pod = await scratchPod(t, TEMPLATE, {
    env: { ARGO_INCLUDE_SCRIPT_OUTPUT: 'true', ...env },
  });
  const wait = pod.wait();
  await pod.reported();
  const main = pod.sh(script);
  await pod.made('up');
  return { pod, wait, main };
}

function hasEnded(pid) {
  return !existsSync(`/proc/${pid}`) || readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
}

describe('the emissary', () => {
  test.for(['HUP', 'INT', 'QUIT', 'USR1', 'USR2', 'ALRM', 'PIPE', 'WINCH'])(
    'forwards SIG%s',
    async (name, t) => {
      const pod = await scratchPod(t);
      const main = pod.sh(`trap 'exit 7' ${name}; ${FOREVER}`);
      await pod.made('up');
      main.kill(`SIG${name}`);
      expect(await main.exited).toBe(7);
    },
  );

  test('keeps SIGURG and SIGCHLD, and signals the whole process group', async (t) => {
    const pod = await scratchPod(t);
    pod.write('child', `trap 'echo URG' URG; trap 'echo TERM; exit' TERM; ${FOREVER}`);
    const main = pod.sh('trap : TERM; sh child; true');
    await pod.made('up');
    for (const signal of ['SIGURG', 'SIGCHLD']) main.kill(signal);
    await sleep(200);
    main.kill('SIGTERM');
    expect(await main.ended).toMatchObject({ code: 0, stdout: 'TERM\n' });
  });

  test('leaves no process of the command behind', async (t) => {
    const pod = await scratchPod(t);
    const { stdout } = await pod.sh('setsid sleep 600 >/dev/null 2>&1 & echo $!').ended;
    expect(hasEnded(Number(stdout))).toBe(true);
  });
});

describe.concurrent('on a stop', () => {
  test('what exists is reported at once, and the checkpoint of a TERM handler at the end', async (t) => {
    const handler =
      'until [ -e go ]; do sleep 0.1 || echo interrupted; done; echo late > p; echo last; exit 0';
    const { pod, wait, main } = await startStep(
      t,
      `trap '${handler}' TERM; echo early > p; echo first; ${FOREVER}`,
    );
    for (const container of [main, wait]) container.kill('SIGTERM');
    await pod.reported(
      (result) => valuesOf(result).p === 'early' && result.outputs.result === 'first',
    );
    expect(isComplete(pod.api.stored)).toBe(false);

    for (const container of [main, wait, main, wait]) container.kill('SIGTERM');
    await sleep(200);
    pod.write('go', '');
    expect([await main.exited, await wait.exited, isComplete(pod.api.stored)]).toEqual([
      143,
      0,
      true,
    ]);
    expect([valuesOf(pod.api.stored).p, pod.api.stored.outputs.result]).toEqual([
      'late',
      'first\nlast',
    ]);
  });

  test('a command that ignores TERM is killed after the grace period, which only wait was told', async (t) => {
    const pod = await scratchPod(t, TEMPLATE);
    const wait = pod.wait({ env: { ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '1' } });
    await pod.reported();
    const main = pod.sh(
      `trap '' TERM; echo kept > p; setsid sleep 600 & echo $! > pid; ${FOREVER}`,
    );
    await pod.made('up');
    main.kill('SIGTERM');
    expect(await Promise.race([main.exited, sleep(25_000, 'the default grace period')])).toBe(137);
    expect([
      await wait.exited,
      valuesOf(pod.api.stored).p,
      hasEnded(Number(pod.read('pid'))),
    ]).toEqual([0, 'kept', true]);
  });

  test('that reaches only wait, the command still ends after the grace period', async (t) => {
    const { pod, wait, main } = await startStep(t, `echo kept > p; ${FOREVER}`, {
      ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '1',
    });
    wait.kill('SIGTERM');
    expect([await main.exited, await wait.exited, valuesOf(pod.api.stored).p]).toEqual([
      137,
      0,
      'kept',
    ]);
  });

  test('before main has started, wait completes, and a late main never runs its command', async (t) => {
    const pod = await scratchPod(t, TEMPLATE, {
      env: { ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '600' },
    });
    const wait = pod.wait();
    await pod.reported();
    wait.kill('SIGTERM');
    expect([await wait.exited, isComplete(pod.api.stored)]).toEqual([0, true]);
    expect([await pod.sh('touch ran').exited, pod.has('ran')]).toEqual([143, false]);
  });

  test.for([0, 5, 10, 20, 40])("%i ms into Node's start, wait still hears it", async (delay, t) => {
    const pod = await scratchPod(t);
    const wait = pod.wait();
    const blocksSignals = () =>
      !/SigBlk:\s+0+\n/.test(readFileSync(`/proc/${wait.pid}/status`, 'utf8'));
    await eventually("the shim's first instruction", blocksSignals, { everyMs: 1 });
    await sleep(delay);
    wait.kill('SIGTERM');
    expect([await wait.exited, isComplete(pod.api.stored)]).toEqual([0, true]);
  });

  test.for(['SIGUSR1', 'SIGUSR2'])("%s doesn't end wait", async (signal, t) => {
    const { pod, wait } = await startStep(t, `${UNTIL_GO}; echo 1 > p`);
    wait.kill(signal);
    await sleep(200);
    pod.write('go', '');
    expect(await wait.ended).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining('Debugger'),
    });
  });
});

describe.concurrent('an emissary that dies', () => {
  test('is noticed with no signal: the result is saved, and the message says what was lost', async (t) => {
    const { pod, wait } = await startStep(
      t,
      `echo 1 > p; echo so far; ${UNTIL_GO}; sleep 0.2; kill -9 $PPID`,
    );
    pod.write('go', '');
    expect([await wait.exited, isComplete(pod.api.stored), pod.api.stored.outputs.result]).toEqual([
      64,
      true,
      'so far',
    ]);
    expect(pod.message('wait')).toMatch(/^output parameter "p": .*the main container was killed/);
  });

  test('while its command is stopping has already handed the parameters over', async (t) => {
    const { pod, wait, main } = await startStep(
      t,
      `trap 'echo saved > p' TERM; ${UNTIL_GO}; kill -9 $PPID`,
    );
    for (const container of [main, wait]) container.kill('SIGTERM');
    await pod.reported((result) => valuesOf(result).p === 'saved');
    pod.write('go', '');
    expect([await main.exited, await wait.exited, valuesOf(pod.api.stored).p]).toEqual([
      137,
      0,
      'saved',
    ]);
  });

  test('is not assumed of one that is frozen', async (t) => {
    const { pod, wait, main } = await startStep(t, `${UNTIL_GO}; echo 1 > p`);
    main.kill('SIGSTOP');
    pod.write('go', '');
    await sleep(2000);
    expect(isComplete(pod.api.stored)).toBe(false);
    main.kill('SIGCONT');
    expect([await wait.exited, valuesOf(pod.api.stored).p]).toEqual([0, '1']);
  });

  test('is not assumed where its sign of life never showed', async (t) => {
    const pod = await scratchPod(t, TEMPLATE);
    pod.sh(`${UNTIL_GO}; echo 1 > p`);
    await pod.made('up');
    // What wait opens is now another FIFO than the one that the emissary holds.
    renameSync(pod.path('var/run/argo/ctr/wait/life'), pod.path('var/run/argo/ctr/main/life'));
    const wait = pod.wait();
    await pod.reported();
    await sleep(1500);
    pod.write('go', '');
    expect([await wait.exited, valuesOf(pod.api.stored).p]).toEqual([0, '1']);
  });
});

describe.concurrent('the deadline', () => {
  const inMs = (ms) => ({ ARGO_DEADLINE: new Date(Date.now() + ms).toISOString() });

  test('stops the command, and its outputs are saved', async (t) => {
    const pod = await scratchPod(t, TEMPLATE);
    const main = pod.sh(`trap 'echo stopped > p; exit 143' TERM; ${FOREVER}`);
    await pod.made('up');
    const env = inMs(1000);
    expect([await pod.wait({ env }).exited, await main.exited]).toEqual([0, 143]);
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(env.ARGO_DEADLINE));
    expect([pod.message('wait'), valuesOf(pod.api.stored).p]).toEqual([
      'Step exceeded its deadline',
      'stopped',
    ]);
  });

  test('that is already past keeps the command from running', async (t) => {
    const pod = await scratchPod(t, TEMPLATE, { env: inMs(-1000) });
    expect([await pod.wait().exited, await pod.sh('touch ran').exited, pod.has('ran')]).toEqual([
      0,
      143,
      false,
    ]);
  });

  test("that is months away doesn't fire", async (t) => {
    const { pod, wait } = await startStep(t, 'touch up; sleep 1; echo 1 > p', inMs(2 ** 32));
    expect([await wait.exited, pod.message('wait'), valuesOf(pod.api.stored).p]).toEqual([
      0,
      '',
      '1',
    ]);
  });

  test('means nothing once the command has ended', async (t) => {
    const pod = await scratchPod(t, {}, { env: inMs(-1000) });
    expect([await pod.sh('true').exited, await pod.wait().exited, pod.message('wait')]).toEqual([
      0,
      0,
      '',
    ]);
  });
});
