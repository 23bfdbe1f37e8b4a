// What must never be resumed, and what a step's message says of it.
import { describe, expect, test } from 'vitest';
import {
  checkpointedSteps,
  holdPieces,
  saveAndFail,
  SHOW_STATE,
  stopOnceUp,
  writeState,
} from '../../support/checkpoint-steps.ts';
import { checkpointHolds, newestCheckpoint } from '../../support/checkpoints.ts';
import { needsRoot } from '../../support/process.ts';
import { FOREVER, untilFile } from '../../support/scripts.ts';
import { artifactNames } from '../../support/store-step.ts';

const attempt = checkpointedSteps();
const HALF = 'exec 3>ckpt/state; printf ha >&3';

describe.concurrent('a checkpoint', () => {
  const endings = {
    'what a handler writes': [
      `trap '${writeState('last')}; exit 143' TERM; ${writeState('first')}`,
      'last',
    ],
    'what a handler writes before it exits with 0': [
      `trap '${writeState('last')}; exit 0' TERM`,
      'last',
    ],
    'what a command without a handler wrote': [writeState('first'), 'first'],
    'no file that the signal cut off': [`mkdir ckpt; ${HALF}; sleep 0.4`, undefined],
  };
  test.for(Object.keys(endings))('of a step that is told to end holds %s', async (name, t) => {
    const [script, state] = endings[name];
    const pod = await attempt(t, 'flow(0)', { every: '1h' });
    await stopOnceUp(pod, `${script}; ${FOREVER}`);
    expect((await newestCheckpoint(pod)).state).toBe(state);
    expect(pod.message('main')).toMatch(
      state ? /checkpoint of "ckpt" is [\d.]+s old(;|$)/ : /"ckpt" has no checkpoint: .*"state"/,
    );
    expect(artifactNames(pod.api.stored)).toEqual(['ckpt']);
  });

  test.for([0, 1])(
    'stands if a stop kills a writer, and its launcher exits with %i',
    async (code, t) => {
      const first = await attempt(t, 'flow(0)');
      await saveAndFail(first, 'whole');
      const pod = await attempt(t, 'flow(1)', { beside: first });
      await stopOnceUp(
        pod,
        `trap 'sleep 0.5; exit ${code}' TERM; sh -c '${HALF}; ${FOREVER}' & wait`,
      );
      expect(await newestCheckpoint(pod)).toEqual({ state: 'whole' });
    },
  );

  test('stands if a pause is released after a crash in a write', async (t) => {
    const first = await attempt(t, 'flow(0)');
    await saveAndFail(first, 'whole');
    const pod = await attempt(t, 'flow(1)', {
      beside: first,
      every: '1h',
      options: { 'pause-on-failure': '10m' },
    });
    const [wait, main] = [pod.wait(), pod.sh(`${HALF}; sleep 2.5; kill -SEGV $$`)];
    await main.printed('its container stays');
    main.kill('SIGTERM');
    await Promise.all([wait.ended, main.ended]);
    expect(await newestCheckpoint(pod)).toEqual({ state: 'whole' });
  });

  const writers = {
    'the command': [`${HALF}; ${FOREVER}`, []],
    // As in a pod, the emissary may not look into another user's process.
    'a writer that dropped root': [
      `setpriv --reuid 1234 --regid 1234 --clear-groups sh -c '${HALF}; ${FOREVER}'`,
      ['setpriv', '--bounding-set', '-sys_ptrace,-lease'],
    ],
  };
  test.for(Object.keys(writers))(
    'never holds a file that %s has open, and says so',
    async (who, t) => {
      const [script, prefix] = writers[who];
      if (prefix.length > 0) needsRoot(t);
      const pod = await attempt(t, 'flow(0)');
      const wait = pod.wait();
      pod.sh(`${writeState('whole')}; chmod 666 ckpt/state; ${untilFile('go')}; ${script}`, {
        prefix,
      });
      await checkpointHolds(pod, 'state', 'whole');
      pod.write('go', '');
      await wait.printed('is open for writing');
      expect(await newestCheckpoint(pod)).toEqual({ state: 'whole' });
    },
  );

  test('that fails an attempt gives way to the generation before', async (t) => {
    let pod = await attempt(t, 'flow(0)');
    await saveAndFail(pod, 'good');
    await saveAndFail((pod = await attempt(t, 'flow(1)', { beside: pod })), 'half');
    const shown = [];
    for (const number of [2, 3]) {
      pod = await attempt(t, `flow(${number})`, { beside: pod });
      const script = `${SHOW_STATE}; mkdir ckpt/run-${number}; echo oops >ckpt/run-${number}/a.log; sleep 0.6; exit 1`;
      shown.push((await pod.runStep(script)).main.stdout);
    }
    expect(shown).toEqual(['half', 'good']);
  });

  test('that is the only one is given up after it has failed two attempts', async (t) => {
    let pod = await attempt(t, 'flow(0)');
    await saveAndFail(pod, 'half');
    const shown = [];
    for (const number of [1, 2, 3, 4]) {
      pod = await attempt(t, `flow(${number})`, { beside: pod });
      shown.push((await pod.runStep(`${SHOW_STATE}; exit 1`)).main.stdout);
    }
    expect(shown).toEqual(['half', 'half', 'nothing', 'half']);
  });

  test('with a marker ends at the newest one', async (t) => {
    const pod = await attempt(t, 'flow(0)', {
      options: { 'ckpt.checkpoint-marker': '**/done.json' },
    });
    const script = [
      'mkdir -p ckpt/1; printf w >ckpt/1/model',
      untilFile('a'),
      'printf 1 >ckpt/1/done.json; sleep 0.05; mkdir ckpt/2; printf w >ckpt/2/model',
      untilFile('b'),
      'printf new >ckpt/1/model',
      FOREVER,
    ];
    const wait = pod.wait();
    pod.sh(script.join('; '));
    await wait.printed('no file matches the marker');
    pod.write('a', '');
    await wait.printed('saved an artifact');
    pod.write('b', '');
    await wait.printed('was written after the marker');
    expect(await newestCheckpoint(pod)).toEqual({ '1/model': 'w', '1/done.json': '1' });
  });

  test('whose last save runs out of time is named', async (t) => {
    const env = { ARGO_TERMINATION_GRACE_PERIOD_SECONDS: '3' };
    const pod = await attempt(t, 'flow(0)', { every: '1h', env });
    t.onTestFinished(holdPieces(pod).release);
    const [, main] = [pod.wait(), pod.sh(`${writeState('late')}; ${FOREVER}`)];
    await pod.made('up');
    main.kill('SIGTERM');
    await main.ended;
    expect(pod.message('main')).toContain(
      '"ckpt" has no checkpoint: its last save ran out of time',
    );
  });

  test("is told of by wait if the step's container is killed outright", async (t) => {
    const pod = await attempt(t, 'flow(0)');
    const [wait, main] = [pod.wait(), pod.sh(`${writeState(1)}; exec sleep 5`)];
    await wait.printed('saved an artifact');
    main.kill('SIGKILL');
    await wait.ended;
    expect(pod.message('wait')).toMatch(/the checkpoint of "ckpt" is [\d.]+s old/);
  });
});
