import { readdirSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { isComplete, parameterOutputs, valuesOf } from '../support/task-result.ts';
import { windowsPod } from './support/pod.ts';
import { isAlive, onWindows, untilGone, windows } from './support/processes.ts';

const CHECKPOINT = { outputs: parameterOutputs({ saved: 'saved.txt' }) };
const TRAP = ['probe', 'trap', 'saved.txt', '7'];
const PROBE = onWindows('tools/probe.exe');

describe.concurrent('a step that crashes', () => {
  // The emissary dies before wait starts. Otherwise wait would need no kill, as the last test shows.
  async function crashedStep(t, grace) {
    const pod = await windowsPod(t, {}, { env: { ARGO_TERMINATION_GRACE_PERIOD_SECONDS: grace } });
    const main = pod.emissary(['probe', 'idle']);
    await main.ready();
    main.terminate();
    await main.exited();
    const wait = await pod.wait();
    expect(isComplete(await pod.result())).toBe(false);
    return { pod, wait };
  }

  test('is completed by wait after kill 15 1', async (t) => {
    const { pod, wait } = await crashedStep(t, '1');
    const stdout = `killing ${await wait.pid()} with SIGTERM\n`;
    expect(await pod.kill('wait', 15)).toEqual({ code: 0, stdout, stderr: '' });
    expect(await wait.ended()).toMatchObject({ code: 0 });
    expect(isComplete(await pod.result())).toBe(true);
  });

  test('is completed by wait after kill 9 1, with no grace period', async (t) => {
    const { pod, wait } = await crashedStep(t, '3000');
    expect(await pod.kill('wait', 9)).toMatchObject({ code: 0 });
    expect(await wait.ended()).toMatchObject({ code: 0 });
    expect(isComplete(await pod.result())).toBe(true);
  });

  test("is noticed by wait with no kill at all, and takes the command's tree with it", async (t) => {
    const pod = await windowsPod(t);
    const wait = await pod.wait();
    const main = pod.emissary(['probe', 'start', 'probe deaf']);
    const grandchild = await main.ready();
    expect(await isAlive(grandchild)).toBe(true);
    main.terminate();
    await untilGone(grandchild);
    expect(await wait.ended()).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('was killed before'),
    });
    expect(isComplete(await pod.result())).toBe(true);
  });
});

describe.concurrent('a step that is stopped', () => {
  test("saves what the command's handler writes after kill 15 1", async (t) => {
    const pod = await windowsPod(t, CHECKPOINT);
    const wait = await pod.wait();
    const main = pod.emissary(TRAP);
    await main.ready();
    for (const name of ['wait', 'main'])
      expect(await pod.kill(name, 15)).toMatchObject({ code: 0 });
    expect(await main.exited()).toBe(7);
    expect(await wait.exited()).toBe(0);
    expect(valuesOf(await pod.result())).toEqual({ saved: 'event 6' });
    expect(isComplete(await pod.result())).toBe(true);
  });

  test("takes the runtime's shutdown event for SIGTERM", async (t) => {
    const pod = await windowsPod(t, CHECKPOINT);
    const wait = await pod.wait();
    const main = pod.emissary(TRAP);
    await main.ready();
    const shutDown = async (target) =>
      expect(await pod.start([PROBE, 'raise', String(await target.pid()), '6']).exited()).toBe(0);
    await shutDown(wait);
    await wait.printed('told to end');
    await shutDown(main);
    expect(await main.exited()).toBe(7);
    expect(await wait.exited()).toBe(0);
    expect(valuesOf(await pod.result())).toEqual({ saved: 'event 6' });
  });

  test('ends at its deadline, with its outputs', async (t) => {
    const pod = await windowsPod(t, CHECKPOINT);
    const main = pod.emissary(TRAP);
    await main.ready();
    const wait = await pod.wait({ ARGO_DEADLINE: new Date().toISOString() });
    expect(await main.exited()).toBe(7);
    expect(await wait.exited()).toBe(0);
    expect(pod.read('wait.termination-log')).toBe('Step exceeded its deadline');
    expect(valuesOf(await pod.result())).toEqual({ saved: 'event 6' });
  });

  test('gives a handler its time even if the shell around it ends at once', async (t) => {
    const pod = await windowsPod(t);
    const main = pod.emissary(['probe', 'start', TRAP.join(' ')]);
    await main.ready();
    await pod.kill('main', 15);
    await main.exited();
    expect(pod.read('saved.txt').trim()).toBe('event 6');
  });

  test('reports 143 for a sidecar that the event ends, once the main container has ended', async (t) => {
    const pod = await windowsPod(t, { sidecars: [{ name: 'side' }] });
    // Wine's default handler exits with 0, and Windows' with this.
    const side = pod.emissary(['probe', 'trap', 'saved.txt', '0xC000013A'], { name: 'side' });
    await side.ready();
    expect(await pod.emissary(['probe', 'exit', '0']).exited()).toBe(0);
    expect(await side.exited()).toBe(143);
  });

  test.for([
    ['kill 9 1', 9, '300'],
    ['the grace period', 15, '1'],
  ])('loses its whole tree after %s, and hands its outputs over', async ([, signal, grace], t) => {
    const pod = await windowsPod(t, CHECKPOINT, {
      env: { ARGO_TERMINATION_GRACE_PERIOD_SECONDS: grace },
    });
    pod.write('saved.txt', 'early');
    const main = pod.emissary(['probe', 'start', 'probe deaf']);
    const grandchild = await main.ready();
    expect(await pod.kill('main', signal)).toMatchObject({ code: 0 });
    expect(await main.exited()).toBe(137);
    await untilGone(grandchild);
    expect(await (await pod.wait()).exited()).toBe(0);
    expect(valuesOf(await pod.result())).toEqual({ saved: 'early' });
  });

  test('hands its final outputs over while somebody reads an earlier copy', async (t) => {
    const pod = await windowsPod(t, CHECKPOINT);
    pod.write('saved.txt', 'early');
    // As wait does, for a moment: until the emissary has been ready to replace the file for a while.
    const hold = `const file = 'var/run/argo/outputs/parameters';
      const until = (check) => { while (!check()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10) };
      console.log('watching');
      until(() => fs.existsSync(file));
      fs.openSync(file);
      until(() => !fs.existsSync(file + '.final') || fs.readFileSync(file + '.final').includes('event'));
      setTimeout(() => {}, 200);`;
    await pod.start([onWindows('tools/node.exe'), '-e', hold]).printed('watching');
    const main = pod.emissary(TRAP);
    await main.ready();
    await pod.kill('main', 15);
    expect(await main.ended()).toMatchObject({ code: 7, stderr: '' });
    expect(await (await pod.wait()).exited()).toBe(0);
    expect(valuesOf(await pod.result())).toEqual({ saved: 'event 6' });
  });

  test('obeys kill while nobody reads its log', async (t) => {
    const pod = await windowsPod(
      t,
      { script: { source: '' } },
      { env: { ARGO_INCLUDE_SCRIPT_OUTPUT: 'true' } },
    );
    const flood = 'console.error("flooding"); for (;;) fs.writeSync(1, "x".repeat(1e5))';
    const main = pod.emissary(['node', '-e', flood], { stalled: true });
    await main.printed('flooding');
    await pod.kill('main', 9);
    expect(await main.exited()).toBe(137);
  });
});

describe.concurrent('kill', () => {
  test("without a record finds this container's copy with no .exe, among other executors", async (t) => {
    t.skip(windows.isNative, "a held record can only be deleted from Wine's Linux side");
    const [pod, other] = await Promise.all([
      windowsPod(t, { sidecars: [{ name: 'side' }] }),
      windowsPod(t),
    ]);
    const bystanders = [
      other.emissary(['probe', 'idle']),
      pod.emissary(['probe', 'idle'], { name: 'side' }),
    ];
    await Promise.all(bystanders.map((bystander) => bystander.ready()));
    rmSync(pod.path('var/run/argo/argoexec.exe'));
    const line = `"${pod.root}/var/run/argo/argoexec" --root "${pod.root}" emissary -- ${TRAP.join(' ')}`;
    const main = pod.start([PROBE, 'start', line], { name: 'main' });
    await main.ready();
    const record = readdirSync(pod.path('var/run/argo/ctr/main')).find((name) =>
      name.startsWith('pid-'),
    );
    const stdout = `killing ${record.slice(4)} with signal 0\n`;
    expect(await pod.kill('main', 0)).toMatchObject({ code: 0, stdout });

    rmSync(pod.path(`var/run/argo/ctr/main/${record}`));
    pod.write(`var/run/argo/ctr/main/pid-${await bystanders[0].pid()}`, '');
    expect(await pod.kill('main', 0)).toMatchObject({ code: 0, stdout });
    expect(await pod.kill('main', 15)).toMatchObject({ code: 0 });
    expect(await main.exited()).toBe(7);
    expect(bystanders[0].isRunning()).toBe(true);
  });

  test('never takes itself, another kill or an ended executor for the executor', async (t) => {
    const pod = await windowsPod(t);
    await pod.emissary(['probe', 'exit', '0']).exited();
    const stderr = 'Error: found no argoexec process in this container\n';
    const kills = await Promise.all([15, 15, 9].map((signal) => pod.kill('main', signal)));
    expect(kills).toEqual(Array(3).fill({ code: 64, stdout: '', stderr }));
  });

  test('reaches any other process by its PID, and says why if it fails', async (t) => {
    const pod = await windowsPod(t, {}, { init: false });
    const [trap, deaf] = [pod.start([PROBE, ...TRAP.slice(1)]), pod.start([PROBE, 'deaf'])];
    await pod.kill('main', 'TERM', await trap.ready());
    await pod.kill('main', 9, await deaf.ready());
    expect([await trap.exited(), await deaf.exited()]).toEqual([7, 137]);
    expect(await pod.kill('main', 15, 2 ** 31 - 4)).toMatchObject({
      code: 64,
      stderr: expect.stringMatching(/failed to send SIGTERM to process \d+: \w+/),
    });
    expect((await pod.kill('main', 'USR1')).stderr).toContain(
      'SIGUSR1 has no counterpart on Windows',
    );
  });

  test('uses tree-kill where no job can be assigned', async (t) => {
    const pod = await windowsPod(t, {}, { init: false });
    const { buildSync } = await import('esbuild');
    const contents = `
      import { Tree } from '../../src/osspecific/windows/tree.ts';
      import { killTree } from '../../src/osspecific/windows/tools.ts';
      const sys = { ...require(process.argv[2]), assignToJob: () => -5 };
      const launch = { program: process.argv[3], argv: ['probe start "probe deaf"'] };
      const tree = new Tree(sys, launch, [0, 1, 2].map((fd) => sys.standardHandle(fd)), killTree);
      setInterval(() => {
        if (!require('fs').existsSync('go')) return;
        tree.kill();
        console.log('code', tree.exitCode());
      }, 50);`;
    const stdin = { contents, resolveDir: import.meta.dirname };
    buildSync({ stdin, bundle: true, platform: 'node', outfile: pod.path('jobless.cjs') });
    const jobless = pod.start([
      onWindows('tools/node.exe'),
      'jobless.cjs',
      onWindows('tools/syscalls.node'),
      PROBE,
    ]);
    const grandchild = await jobless.ready();
    pod.write('go', '');
    await jobless.printed('code 137');
    await untilGone(grandchild);
  });
});
