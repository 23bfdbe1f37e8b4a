import { expect, test } from 'vitest';
import { CONTAINER, needsProgram, needsRoot } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { untilFile } from '../../support/scripts.ts';
import { parameterOutputs, valuesOf } from '../../support/task-result.ts';

test('a tee that the script left behind writes its last lines', async (t) => {
  const pod = await scratchPod(t);
  const script = 'exec > >(sleep 0.2; exec tee log); echo first; echo last';
  const { code, stdout } = await pod.emissary(['bash', '-c', script]).ended;
  expect([code, stdout, pod.read('log')]).toEqual([0, 'first\nlast\n', 'first\nlast\n']);
});

test('a descendant that never ends is killed, and the exit code stays', async (t) => {
  const pod = await scratchPod(t);
  expect(await pod.sh('setsid sleep 1000 & echo $! >pid; exit 3').ended).toMatchObject({ code: 3 });
  expect(() => process.kill(Number(pod.read('pid')), 0)).toThrow('ESRCH');
});

test('a FUSE daemon that the script started lives until the outputs on its mount are read', async (t) => {
  needsRoot(t);
  needsProgram(t, 'bindfs');
  const pod = await scratchPod(t, { outputs: parameterOutputs({ p: 'mounted/p' }) });
  const script = 'mkdir real mounted; bindfs real mounted || exit 77; echo 1 >real/p';
  const { main, result } = await pod.runStep(script, { prefix: CONTAINER });
  t.skip(main.code === 77, `FUSE can't be mounted here: ${main.stderr}`);
  expect(valuesOf(result)).toEqual({ p: '1' });
});

test('a SIGTERM that the command sends to the emissary comes back each time, and ends nothing', async (t) => {
  needsRoot(t);
  const pod = await scratchPod(t, {}, { env: { ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '1' } });
  const round = `kill -TERM 1; ${untilFile('got')}; rm got`;
  const script = `exec 2>/dev/null; trap ': >got' TERM; ${round}; ${round}; sleep 1.5`;
  expect(await pod.sh(script, { prefix: CONTAINER }).exited).toBe(0);
});

test('containers with no name run as sidecars, several to a pod, and are not taken for main', async (t) => {
  const pod = await scratchPod(t);
  const nameless = [1, 2].map((code) => pod.sh(`exit ${code}`, { name: undefined }));
  expect(await Promise.all(nameless.map(({ exited }) => exited))).toEqual([1, 2]);
  const { wait, main } = await pod.runStep('true');
  expect([wait.code, main.code]).toEqual([0, 0]);
});
