// A restore brings all back, and destroys nothing.
import { readdirSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import {
  checkpointedSteps,
  saveAndFail,
  SHOW_STATE,
  writeState,
} from '../../support/checkpoint-steps.ts';
import { checkpointKeys, newestCheckpoint } from '../../support/checkpoints.ts';
import { CONTAINER, needsRoot } from '../../support/process.ts';
import { FOREVER, untilFile } from '../../support/scripts.ts';
import { MIB, noise, put } from '../../support/stores/context.ts';
import { describeTree, randomTree } from '../../support/trees.ts';

const attempt = checkpointedSteps();

async function saveByScript(pod, script, options) {
  const [wait, main] = [pod.wait(), pod.sh(`${script}; ${untilFile('go')}; exit 1`, options)];
  await wait.printed('saved an artifact');
  pod.write('go', '');
  await Promise.all([wait.ended, main.ended]);
}

describe.concurrent('a checkpoint', () => {
  test.for(['ckpt', 'volume/ckpt'])(
    'at %s outlives a pod that is killed outright',
    async (path, t) => {
      needsRoot(t);
      const first = await attempt(t, 'flow(0)', { path });
      randomTree(first.path('tree'), 31, { entries: 15, isPlain: true });
      first.write('tree/large', noise(9 * MIB + 5));
      first.write('tree/zeros', Buffer.alloc(13 * MIB));
      const script = `ln -s nowhere tree/link; mkdir tree/empty; cp -a tree new; mv new ${path}; ${FOREVER}`;
      const containers = [
        first.wait({ prefix: CONTAINER }),
        first.sh(script, { prefix: CONTAINER }),
      ];
      await containers[0].printed('saved an artifact');
      for (const each of containers) each.kill('SIGKILL');

      const second = await attempt(t, 'flow(1)', { path, beside: first });
      const { wait, main, result } = await second.runStep(`cp -a ${path} seen`);
      expect([wait.code, main.code]).toEqual([0, 0]);
      const lines = (root) =>
        describeTree(root)
          .slice(1)
          .filter((line) => !line.includes('->'));
      expect(lines(second.path('seen'))).toEqual(lines(first.path(path)));
      expect(describeTree(second.path('seen'), ['time', 'mode'])).toEqual(
        describeTree(first.path(path), ['time', 'mode']),
      );
      expect(result.outputs.artifacts).toMatchObject([
        { name: 'ckpt', s3: { key: 'step/ckpt.tgz' } },
      ]);
      expect(await checkpointKeys(second)).toEqual([]);
    },
  );

  const volumes = {
    'leaves a volume with newer files as it is': [
      'printf kept >state; touch part-2',
      'part-2 state kept',
    ],
    'joins the older files of a volume': [
      'printf kept >state; touch -t 202001010000 state old',
      'old state saved',
    ],
    'finishes a restore that a lost pod began': [
      'mkdir .argoexec-restore; printf sa >state',
      'state saved',
    ],
  };
  test.for(Object.keys(volumes))('%s', async (name, t) => {
    const [before, seen] = volumes[name];
    const path = 'volume/ckpt';
    const first = await attempt(t, 'flow(0)', { path });
    await saveByScript(first, `cd volume; ${writeState('saved')}; cd ..`);
    const second = await attempt(t, 'flow(1)', {
      path,
      beside: first,
      before: `mkdir ${path}; cd ${path}; ${before}; sleep 0.05`,
    });
    expect((await second.runStep(`cd ${path}; echo $(ls -A) $(cat state)`)).main.stdout).toBe(
      `${seen}\n`,
    );
  });

  test("replaces what this pod's init container has put on a volume", async (t) => {
    const path = 'volume/ckpt';
    const first = await attempt(t, 'flow(0)', { path });
    await saveByScript(first, `cd volume; ${writeState('saved')}; cd ..`);
    const second = await attempt(t, 'flow(1)', { path, beside: first });
    second.write(`${path}/state`, 'initial');
    expect((await second.runStep(`cat ${path}/state`)).main.stdout).toBe('saved');
  });

  test('leaves out a read-only mount inside its path, which stays', async (t) => {
    needsRoot(t);
    const mounting = (text) => ({
      prefix: [
        'unshare',
        '--mount',
        'sh',
        '-c',
        `mkdir -p ckpt/config c; printf ${text} >c/lr; mount -o bind,ro c ckpt/config; exec "$@"`,
        'sh',
      ],
    });
    const first = await attempt(t, 'flow(0)');
    await saveByScript(first, writeState('whole'), mounting('old'));
    expect(await newestCheckpoint(first)).toEqual({ state: 'whole' });
    const second = await attempt(t, 'flow(1)', { beside: first });
    expect(
      (await second.runStep('cat ckpt/state ckpt/config/lr', mounting('new'))).main.stdout,
    ).toBe('wholenew');
  });

  test.for([
    ['its owner', {}, 4321],
    ["the step's own user, if that may not give files away", { uid: 1234, gid: 1234 }, 1234],
  ])('gives each file back to %s', async ([, user, uid], t) => {
    needsRoot(t);
    const first = await attempt(t, 'flow(0)');
    await saveByScript(
      first,
      'mkdir -p new/sub; printf 1 >new/sub/state; chown -R 4321:4321 new; mv new ckpt',
    );
    const second = await attempt(t, 'flow(1)', { beside: first });
    await second.runStep('true', user);
    expect(
      ['ckpt', 'ckpt/sub', 'ckpt/sub/state'].map((name) => statSync(second.path(name)).uid),
    ).toEqual([uid, uid, uid]);
  });

  test('that is damaged gives way to the generation before', async (t) => {
    const first = await attempt(t, 'flow(0)');
    await saveAndFail(first, 'older');
    const before = await checkpointKeys(first);
    await saveAndFail(await attempt(t, 'flow(1)', { beside: first }), 'newer');
    const piece = (await checkpointKeys(first)).find(
      (key) => key.endsWith('.piece') && !before.includes(key),
    );
    await put(first.store, piece, 'wrong');
    const { wait, main } = await (
      await attempt(t, 'flow(2)', { beside: first })
    ).runStep(SHOW_STATE);
    expect([main.stdout, wait.stderr.includes('passed over a damaged checkpoint')]).toEqual([
      'older',
      true,
    ]);
  });

  test.for(['.piece', '.manifest'])(
    'whose only %s is cut short keeps the command from starting, and is named',
    async (ending, t) => {
      const first = await attempt(t, 'flow(0)');
      await saveAndFail(first, 'whole');
      const key = (await checkpointKeys(first)).find((each) => each.endsWith(ending));
      await put(first.store, key, (await first.bytes(key)).subarray(0, -2));
      const second = await attempt(t, 'flow(1)', { beside: first });
      expect((await second.runStep('touch ran')).main.code).toBe(64);
      expect(second.message('main')).toMatch(
        /failed to restore the checkpoint "ckpt".*\.manifest: .*damaged/,
      );
      expect(readdirSync(second.root).filter((name) => /ran|ckpt/.test(name))).toEqual([]);
    },
  );
});
