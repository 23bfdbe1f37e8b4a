import { renameSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { refuse } from '../../support/fake-api.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { isComplete, parameterOutputs, valuesOf } from '../../support/task-result.ts';

const ANNOTATION = 'workflows.argoproj.io/execution';
const FILE = 'argo/podmetadata/annotations';
const ZERO = '0001-01-01T00:00:00Z';
const PAST = '2020-01-02T03:04:05Z';
const [FAR, FARTHER] = ['2098-01-01T00:00:00Z', '2099-01-01T00:00:00Z'];
const until = (deadline) => JSON.stringify({ deadline });
const WORK = 'touch started; while [ ! -e finish ]; do sleep 0.1; done';

/** A step that works until the file `finish` exists. With `mounted`, the pod has the downward API file. */
async function runningStep(t, { deadline = ZERO, mounted, script = WORK, template } = {}) {
  const pod = await scratchPod(t, template, { env: { ARGO_DEADLINE: deadline } });
  const showInFile = (value) => {
    pod.write(`${FILE}.new`, `a="b"\n${value && `${ANNOTATION}=${JSON.stringify(value)}\n`}z="1"`);
    renameSync(pod.path(`${FILE}.new`), pod.path(FILE));
  };
  if (mounted !== undefined) showInFile(mounted);
  const main = pod.sh(script);
  await pod.made('started');
  const wait = pod.wait();
  await pod.reported();
  return {
    pod,
    main,
    wait,
    showInFile,
    signalWith(value) {
      pod.api.fault = ({ method }, response) =>
        method === 'GET' &&
        response.end(JSON.stringify({ metadata: { annotations: { [ANNOTATION]: value } } }));
      wait.kill('SIGUSR2');
    },
    async handOver(value, replaces = '') {
      const words = ['control', 'hand-over', `--replaces=${replaces}`, value];
      return JSON.parse((await pod.executor(words).ended).stdout);
    },
    async finish() {
      pod.write('finish', '');
      return { main: await main.exited, wait: await wait.exited, message: pod.message('wait') };
    },
  };
}

const UNHARMED = { main: 0, wait: 0, message: '' };

describe.concurrent('the execution annotation', () => {
  test('in the file at the start wins over an ARGO_DEADLINE that has passed', async (t) => {
    const step = await runningStep(t, { deadline: PAST, mounted: until(FAR) });
    await step.wait.printed(`deadline extended from ${PAST} to ${FAR}`);
    expect(await step.finish()).toEqual(UNHARMED);
  });

  test('shortens the deadline when the file changes', async (t) => {
    const step = await runningStep(t, { deadline: FAR, mounted: '' });
    step.showInFile(until(PAST));
    expect([await step.main.exited, await step.wait.exited]).toEqual([143, 0]);
    expect(step.pod.message('wait')).toBe('Step exceeded its deadline');
  });

  test('without a deadline lifts the limit', async (t) => {
    const step = await runningStep(t, { deadline: PAST, mounted: '{"includeScriptOutput":true}' });
    expect(await step.finish()).toEqual(UNHARMED);
  });

  test('is read from the API on SIGUSR2 and only then, and the zero time terminates', async (t) => {
    const step = await runningStep(t, {
      script: `trap 'echo kept > out; exit 3' TERM; ${WORK}`,
      template: { outputs: parameterOutputs({ checkpoint: 'out' }) },
    });
    step.signalWith(until(ZERO));
    expect([await step.main.exited, await step.wait.exited]).toEqual([3, 0]);
    const { requests, stored } = step.pod.api;
    expect(requests.filter(({ method }) => method === 'GET').map(({ url }) => url)).toEqual([
      '/api/v1/namespaces/space/pods/pod-1',
    ]);
    expect(step.pod.message('wait')).toBe('terminated');
    expect([isComplete(stored), valuesOf(stored)]).toEqual([true, { checkpoint: 'kept' }]);
  });

  test('that the role may not read is logged, and SIGUSR2 kills nothing', async (t) => {
    const step = await runningStep(t, { deadline: FAR });
    step.pod.api.fault = ({ method }, response) =>
      method === 'GET' && refuse(response, 403, 'pods is forbidden');
    step.wait.kill('SIGUSR2');
    await step.wait.printed('the deadline stays" argo=true error="pods is forbidden"');
    expect((await step.handOver(until(FAR))).message).toBe(`deadline stays ${FAR}`);
    expect(await step.finish()).toEqual(UNHARMED);
  });

  test('that is malformed is logged, and the old deadline stays', async (t) => {
    const step = await runningStep(t, { deadline: FAR, mounted: '' });
    step.showInFile('{"deadline":"tomorrow"}');
    await step.wait.printed('is not a time such as');
    step.signalWith('{"deadline":');
    await step.wait.printed('the execution annotation is not valid JSON');
    for (const value of ['null', '{"deadline":0}', '{"deadline":""}'])
      expect(await step.handOver(value)).toMatchObject({ accepted: false });
    step.pod.write('var/run/argo/execution/1.request', 'rubbish');
    expect((await step.handOver(until(FAR))).message).toBe(`deadline stays ${FAR}`);
    expect(await step.finish()).toEqual(UNHARMED);
  });

  test('that was handed over is not undone by a file that lags', async (t) => {
    const step = await runningStep(t, { mounted: '' });
    expect(await step.handOver(until(FAR), until(PAST))).toEqual({
      accepted: true,
      message: `deadline set to ${FAR}`,
    });
    step.showInFile(until(PAST));
    // The monitor reads the file before it answers.
    expect((await step.handOver(until(FARTHER), until(FAR))).message).toContain(`from ${FAR}`);
    step.showInFile(until(FAR));
    expect((await step.handOver(until(FARTHER), until(FARTHER))).message).toContain('stays');
    step.showInFile(until(FARTHER));
    step.showInFile('{}');
    await step.wait.printed(`deadline of ${FARTHER} removed`);
    expect(await step.finish()).toEqual(UNHARMED);
  });

  test.for([
    ['told to terminate', ZERO, 'the step was told to terminate, and stays so', 'terminated'],
    ['past its deadline', PAST, 'the step is already ending', 'Step exceeded its deadline'],
  ])("can't revive a step that is %s", async ([, deadline, refusal, message], t) => {
    const step = await runningStep(t, { script: `trap 'touch told' TERM; ${WORK}` });
    await step.handOver(until(deadline));
    await step.pod.made('told');
    expect(await step.handOver(until(FAR))).toEqual({
      accepted: false,
      message: expect.stringContaining(refusal),
    });
    expect((await step.finish()).message).toBe(message);
  });
});
