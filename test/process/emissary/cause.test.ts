import { describe, expect, test } from 'vitest';
import { annotated, told } from '../../support/features.ts';
import { eventually } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { FOREVER, untilFile } from '../../support/scripts.ts';
import { NONE } from '../../support/store-step.ts';
import { webStore } from '../../support/web-store.ts';

const OWN = 'main.termination-log';

describe('a command that ends by itself', () => {
  test.for([
    ['is said to have died of its signal', {}, 'kill -SEGV $$', 139, 'killed by SIGSEGV after T'],
    ['gets no message for a plain exit, even with the code of a signal', {}, 'exit 139', 139, ''],
    ['keeps its own message', {}, `printf mine >${OWN}; kill -ABRT $$`, 134, 'mine'],
    ['gets none if that is switched off', annotated('explain', 'false'), 'kill -SEGV $$', 139, ''],
    [
      "gets none in place of the log's end",
      { container: { terminationMessagePolicy: 'FallbackToLogsOnError' } },
      'kill -SEGV $$',
      139,
      '',
    ],
    [
      'has its stderr below the cause, if asked',
      annotated('stderr-message', 'true'),
      "printf '1%%\\r2%%\\noops\\n' >&2; kill -BUS $$",
      135,
      'killed by SIGBUS after T\n2%\noops',
    ],
  ])('%s', async ([, template, script, code, message], t) => {
    const pod = await scratchPod(t, template);
    expect([await pod.sh(script).exited, told(pod)]).toEqual([code, message]);
  });

  test('is explained in the log, if the retry expression reads the message', async (t) => {
    const pod = await scratchPod(t, { retryStrategy: { expression: 'lastRetry.message == ""' } });
    const { stderr } = await pod.sh('kill -SEGV $$').ended;
    expect([told(pod), stderr]).toEqual(['', expect.stringContaining('killed by SIGSEGV')]);
  });

  test('gets no message under ARGOEXEC_EXPLAIN=false in the executor alone', async (t) => {
    const pod = await scratchPod(t, {}, { init: false });
    await pod.init({ env: { ARGOEXEC_EXPLAIN: 'false' } }).ended;
    expect([await pod.sh('kill -SEGV $$').exited, told(pod)]).toEqual([139, '']);
  });
});

describe.concurrent('a command that exits 0 when it is told to stop', () => {
  const parameter = { outputs: { parameters: [{ name: 'p', valueFrom: { path: 'up' } }] } };
  test.for([
    ['fails if it has outputs', parameter, 'TERM', 143],
    ["fails on an image's own stop signal too", parameter, 'INT', 143],
    ['succeeds if it has none', {}, 'TERM', 0],
    ['succeeds as a daemon', { ...parameter, daemon: true }, 'TERM', 0],
    [
      'succeeds if it says that it finishes',
      { ...parameter, ...annotated('finishes-on-stop') },
      'TERM',
      0,
    ],
  ])('%s', async ([, template, signal, code], t) => {
    const pod = await scratchPod(t, template);
    const main = pod.sh(`trap 'exit 0' ${signal}; ${FOREVER}`);
    await pod.made('up');
    main.kill(`SIG${signal}`);
    expect(await main.exited).toBe(code);
    expect(told(pod).includes('its outputs may be unfinished')).toBe(code !== 0);
  });

  test('fails too if a preStop hook ends it, and only wait gets the signal', async (t) => {
    const pod = await scratchPod(t, parameter);
    const [wait, main] = [pod.wait(), pod.sh(`touch up; ${untilFile('hook')}`)];
    await Promise.all([pod.made('up'), pod.reported()]);
    wait.kill('SIGTERM');
    await pod.made('var/run/argo/pod-stopping');
    pod.write('hook', '');
    expect([await main.exited, await wait.exited]).toEqual([143, 0]);
  });
});

describe('a command that is told to stop', () => {
  async function stopped(t, script, template = {}, env = {}) {
    const pod = await scratchPod(t, template, { env });
    const [wait, main] = [pod.wait(), pod.sh(`${script}; ${FOREVER}`)];
    await Promise.all([pod.made('up'), pod.reported()]);
    main.kill('SIGTERM');
    return { pod, main, wait };
  }

  test('names the outputs that were saved and lost', async (t) => {
    const store = await webStore(t);
    const artifacts = ['ckpt', 'metrics', 'extra'].map((name) => ({
      name,
      path: name,
      optional: name === 'extra',
      ...store.at(name),
      ...NONE,
    }));
    const { pod, main } = await stopped(t, "trap 'echo 1 >ckpt; exit 3' TERM", {
      outputs: { artifacts },
    });
    expect([await main.exited, told(pod)]).toEqual([
      3,
      'told to stop from outside after T; saved ckpt; lost metrics',
    ]);
  });

  test('says when it had to be killed', async (t) => {
    const { pod, main } = await stopped(
      t,
      "trap '' TERM",
      {},
      { ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '2' },
    );
    expect([await main.exited, told(pod)]).toEqual([
      137,
      'told to stop from outside after T, and killed T later',
    ]);
  });

  test.for([
    ['nothing, if it succeeds', 'exit 0', ''],
    ['its own message, if it appends one', `printf mine >>${OWN}; exit 1`, 'mine'],
    ['its own message, if it writes one in place', `printf mine 1<>${OWN}; exit 1`, 'mine'],
  ])("is ready for the kubelet's SIGKILL, and then leaves %s", async ([, ending, message], t) => {
    const { pod, main } = await stopped(t, `trap '${untilFile('go')}; ${ending}' TERM`);
    await eventually(
      'a message',
      () => told(pod) === 'told to stop from outside after T, and killed before it had ended',
    );
    pod.write('go', '');
    await main.exited;
    expect(told(pod)).toBe(message);
  });

  test('names its deadline', async (t) => {
    const pod = await scratchPod(t);
    const main = pod.sh(FOREVER);
    await pod.made('up');
    pod.wait({ env: { ARGO_DEADLINE: '2001-01-01T00:00:00Z' } });
    expect([await main.exited, told(pod)]).toEqual([143, 'stopped at its deadline after T']);
  });

  test('says so if it had not started', async (t) => {
    const pod = await scratchPod(t);
    const main = pod.sh('true', { env: { ARGO_DEBUG_PAUSE_BEFORE: 'true' } });
    await main.printed('paused');
    main.kill('SIGTERM');
    expect([await main.exited, told(pod)]).toEqual([
      143,
      'told to stop from outside before its command started',
    ]);
  });

  test('as a sidecar, names the end of the main containers', async (t) => {
    const pod = await scratchPod(t, { sidecars: [{ name: 'side' }] });
    const side = pod.sh(`trap 'exit 1' TERM; ${FOREVER}`, { name: 'side' });
    pod.sh(untilFile('up'));
    expect([await side.exited, told(pod, 'side')]).toEqual([
      1,
      'told to stop at the end of the main containers after T',
    ]);
  });
});
