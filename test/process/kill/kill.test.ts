import { readFileSync } from 'node:fs';
import { describe, expect, inject, test } from 'vitest';
import { CONTAINER, eventually, needsRoot, run } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { FOREVER, untilFile } from '../../support/scripts.ts';
import { isComplete, parameterOutputs, valuesOf } from '../../support/task-result.ts';

function firstChildOf(pid) {
  return eventually(
    'a child',
    () => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ')[0],
  );
}

/** Runs `argoexec kill` in the namespaces of `pid`, as an exec would. */
function killIn(t, pod, pid, args, program = pod.shim) {
  return run(
    t,
    ['nsenter', '--target', pid, '--pid', '--mount', program, 'kill', '--root', pod.root, ...args],
    {
      env: { ARGO_CONTAINER_NAME: 'main' },
    },
  );
}

async function startMain(t, script, template) {
  needsRoot(t);
  const pod = await scratchPod(t, template);
  const main = pod.sh(script, { prefix: CONTAINER });
  await pod.made('up');
  return { pod, main, pid: await firstChildOf(main.pid) };
}

describe.concurrent('kill', () => {
  test.for(['15', 'TERM', 'SIGTERM', 'term'])(
    '%s 1 reaches the command through PID 1',
    async (signal, t) => {
      const { pod, main, pid } = await startMain(t, `trap 'sleep 1; exit 7' TERM; ${FOREVER}`);
      expect(await killIn(t, pod, pid, [signal, '1'])).toMatchObject({
        code: 0,
        stdout: 'killing 1 with SIGTERM\n',
      });
      expect(await main.exited).toBe(7);
    },
  );

  test('works from the lone Node program', async (t) => {
    const { pod, main, pid } = await startMain(t, FOREVER);
    await killIn(t, pod, pid, ['9', '1'], inject('install').alone);
    expect(await main.exited).toBe(137);
  });

  test('9 1 ends the whole tree before the outputs are handed over', async (t) => {
    // The grandchild has a session of its own, and would keep changing the file.
    const script = `trap '' TERM; echo > p; setsid sh -c 'while :; do echo >> p; sleep 0.001; done' & ${FOREVER}`;
    const { pod, main, pid } = await startMain(t, script, {
      outputs: parameterOutputs({ p: 'p' }),
    });
    await killIn(t, pod, pid, ['9', '1']);
    expect([await main.exited, await pod.wait().exited]).toEqual([137, 0]);
    expect(`${valuesOf(pod.api.stored).p}\n`).toBe(pod.read('p'));
  });

  test('9 1 makes wait stop waiting and complete, and leaves the command alone', async (t) => {
    const { pod, main } = await startMain(t, FOREVER);
    const wait = pod.wait({
      prefix: CONTAINER,
      env: { ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '600' },
    });
    await pod.reported();
    await killIn(t, pod, await firstChildOf(wait.pid), ['9', '1'], inject('install').installed);
    expect([await wait.exited, isComplete(pod.api.stored), main.isRunning()]).toEqual([
      0,
      true,
      true,
    ]);
  });

  test("9 1 makes wait say that a running command's later outputs are lost", async (t) => {
    const { pod } = await startMain(t, `echo early > p; ${FOREVER}`, {
      outputs: parameterOutputs({ p: { path: 'p', default: 'none' } }),
    });
    const wait = pod.wait({ prefix: CONTAINER });
    await pod.reported();
    await killIn(t, pod, await firstChildOf(wait.pid), ['9', '1'], inject('install').installed);
    expect([await wait.exited, isComplete(pod.api.stored)]).toEqual([64, true]);
    expect(pod.message('wait')).toContain('the main container had not ended');
  });

  test("1 is this container's executor when containers share their processes", async (t) => {
    needsRoot(t);
    const pod = await scratchPod(t, {
      containerSet: { containers: [{ name: 'a' }, { name: 'b' }] },
    });
    const member = (
      name,
    ) => `ARGO_CONTAINER_NAME=${name} unshare --mount "$0" emissary --root . -- sh -c 'touch ${name}; exec sleep 600' &
      ${name}=$!; ${untilFile(name)}`;
    const script = `${member('a')}; ${member('b')}
      nsenter --target $b --mount "$0" kill 9 1 >/dev/null; wait $b; echo "b: $?"; kill -0 $a && echo a lives`;
    expect(
      (await run(t, [...CONTAINER, 'sh', '-c', script, pod.shim], { cwd: pod.root })).stdout,
    ).toBe('b: 137\na lives\n');
  });

  test.for([
    [['NOPE', '1'], 'SIGNAL: "NOPE" is not a signal'],
    [['65', '1'], 'SIGNAL: "65" is not a signal'],
    [['', '1'], 'SIGNAL: "" is not a signal'],
    [['15', 'one'], 'PID: "one" is not a process ID'],
    [['15', '0'], 'PID: "0" is not a process ID'],
    [['15', '4294967297'], 'PID: "4294967297" is not a process ID'],
    [['15'], 'kill takes a SIGNAL and a PID'],
    [['15', '30000'], 'failed to send SIGTERM to process 30000: no such process'],
  ])('%j exits 64 with the cause', async ([args, cause], t) => {
    const { pod, main, pid } = await startMain(t, FOREVER);
    const { code, stderr } = await killIn(t, pod, pid, args);
    expect(pod.message('main')).toContain(cause);
    expect([code, stderr, main.isRunning()]).toEqual([64, `Error: ${pod.message('main')}\n`, true]);
  });
});
