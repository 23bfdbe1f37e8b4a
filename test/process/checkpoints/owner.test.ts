// Whose checkpoint it is.
import { globSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  checkpointedSteps,
  saveAndFail,
  SHOW_STATE,
  writeState,
} from '../../support/checkpoint-steps.ts';
import {
  annotated,
  checkpointHolds,
  checkpointKeys,
  newestCheckpoint,
} from '../../support/checkpoints.ts';
import { untilFile } from '../../support/scripts.ts';
import { outputs } from '../../support/store-step.ts';
import { put } from '../../support/stores/context.ts';

const attempt = checkpointedSteps();

describe.concurrent('a checkpoint', () => {
  test('belongs to one item of a fan-out, also from its tenth retry on', async (t) => {
    const first = await attempt(t, 'flow[0].a(0:x)(9)');
    const run = async (name, text) => saveAndFail(await attempt(t, name, { beside: first }), text);
    expect(await saveAndFail(first, 'x9')).toBe('nothing');
    expect(await run('flow[0].a(1:y)(0)', 'y0')).toBe('nothing');
    expect(await run('flow[0].a(0:x)(10)', 'x10')).toBe('x9');
    expect(await run('flow[0].a(0:x)(12)', 'x12')).toBe('x10');
    expect(await run('flow[0].a(1:y)(1)', 'y1')).toBe('y0');
  });

  test("without the template's retryStrategy passes only to a retry that does the same work", async (t) => {
    const doing = (work, beside) => ({
      beside,
      more: {
        retryStrategy: undefined,
        container: { args: [work] },
        ...(beside && { archiveLocation: beside.template.archiveLocation }),
      },
    });
    const first = await attempt(t, 'flow(0)', doing('llama-7b'));
    await saveAndFail(first, '7b');
    const other = await (await attempt(t, 'flow(1)', doing('llama-3b', first))).runStep(SHOW_STATE);
    expect(other.main.stdout).toBe('nothing');
    expect(other.wait.stderr).toContain('argoexec-ts/ckpt.checkpoint-key');
    const retry = await attempt(t, 'flow(2)', doing('llama-7b', first));
    expect((await retry.runStep(SHOW_STATE)).main.stdout).toBe('7b');
  });

  test('passes to another workflow only by a key', async (t) => {
    const options = { 'ckpt.checkpoint-key': 'models/mine' };
    const first = await attempt(t, 'flow(0)', { options });
    await saveAndFail(first, 'kept');
    await put(first.store, 'models/mine/ckpt/notes.txt', 'not ours');
    const second = await attempt(t, 'other(0)', { options, beside: first });
    expect((await second.runStep(SHOW_STATE)).main.stdout).toBe('kept');
    expect(await checkpointKeys(second, 'models')).toEqual(['models/mine/ckpt/notes.txt']);

    await saveAndFail(await attempt(t, 'flow(0)', { beside: first }), 'own');
    const stranger = await attempt(t, 'flow(0)', { beside: first, uid: 'another-uid' });
    const wait = stranger.wait({ env: { ARGO_WORKFLOW_UID: 'another-uid' } });
    expect((await stranger.sh(SHOW_STATE).ended).stdout).toBe('nothing');
    expect(await wait.exited).toBe(0);
  });

  test("is each output's own, where two have one key", async (t) => {
    const options = ['a', 'b'].flatMap((name) => [
      [`${name}.checkpoint`, '200ms'],
      [`${name}.checkpoint-key`, 'run'],
    ]);
    const more = {
      ...annotated(Object.fromEntries(options)),
      ...outputs({ name: 'a', path: 'a' }, { name: 'b', path: 'b' }),
    };
    const first = await attempt(t, 'flow(0)', { more });
    const running = first.runStep(`printf A >a; printf B >b; ${untilFile('go')}; exit 1`);
    await checkpointHolds(first, '', 'A', 'run/a');
    await checkpointHolds(first, '', 'B', 'run/b');
    first.write('go', '');
    await running;
    const second = await attempt(t, 'flow(1)', { more, beside: first });
    expect((await second.runStep('cat a b')).main.stdout).toBe('AB');
  });

  test('is not replaced by a pod that was presumed dead', async (t) => {
    const first = await attempt(t, 'flow(0)');
    const wait = first.wait();
    const main = first.sh(
      `${writeState('old')}; ${untilFile('a')}; ${writeState('stale')}; ${untilFile('b')}`,
    );
    await checkpointHolds(first, 'state', 'old');
    expect(await saveAndFail(await attempt(t, 'flow(1)', { beside: first }), 'new')).toBe('old');
    first.write('a', '');
    await wait.printed('a later attempt has taken the checkpoint over');
    first.write('b', '');
    expect([await main.exited, await wait.exited]).toEqual([0, 0]);
    expect(await newestCheckpoint(first)).toEqual({ state: 'new' });
  });

  // The fixture is what that release stored for the node `flow(0)`.
  const places = {
    "its step's folder": [(name) => `step/argoexec-checkpoints/flow-uid/train/ckpt/${name}`, {}],
    'its key': [
      (name) => `step/mine/${name.split('/')[1]}`,
      { 'ckpt.checkpoint-key': 'step/mine' },
    ],
  };
  test.for(Object.keys(places))(
    'that the first release stored in %s resumes, until a newer one does',
    async (place, t) => {
      const [keyOf, options] = places[place];
      const first = await attempt(t, 'flow(1)', { options });
      const cwd = 'test/fixtures/checkpoint';
      for (const name of globSync('*/*', { cwd }))
        await put(first.store, keyOf(name), readFileSync(`${cwd}/${name}`));
      expect(await saveAndFail(first, 'newer')).toBe('whole');
      const second = await attempt(t, 'flow(2)', { options, beside: first });
      const { main } = await second.runStep(
        'cd ckpt; echo $(cat state) $(tail -1 latest) $(stat -c %a state) sub/*',
      );
      expect(main.stdout).toBe('newer 2000 600 sub/empty sub/weights\n');
      expect(await second.keys()).toEqual(['step/ckpt.tgz']);
    },
  );

  test('needs a store that can list', async (t) => {
    const more = { archiveLocation: { http: { url: 'http://127.0.0.1:9/x' } } };
    const pod = await attempt(t, 'flow(0)', { more });
    expect((await pod.runStep('true')).main.code).toBe(64);
    expect(pod.message('main')).toContain("a store that can list and delete, which http can't");
  });
});
