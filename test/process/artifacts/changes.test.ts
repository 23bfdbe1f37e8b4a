// Outputs whose files change while they are read, on each way to the store.
import { appendFileSync, renameSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/process.ts';
import { NONE, outputs, storeSteps } from '../../support/store-step.ts';
import { MIB } from '../../support/stores/context.ts';

const step = storeSteps();
/** More than the pipe and the upload's buffers hold, so that a held upload stops the reading. */
const SIZE = 100 * MIB;
const overwrite = (path, letter) => writeFileSync(path, Buffer.alloc(SIZE, letter), { flag: 'r+' });

/** Calls `change` at the start of each upload of the file `big`, with the count of those. */
async function saveWhile(t, folder, change) {
  const pod = await step(t, (volume) =>
    outputs({ name: 'out', path: `${volume}/../${folder}`.replace('volume/../', ''), ...NONE }),
  );
  pod.write(`${folder}/big`, Buffer.alloc(SIZE, 'a'));
  pod.write(`${folder}/draft`, 'x');
  pod.write('sys/fs/cgroup/cgroup.controllers', 'memory');
  pod.write('sys/fs/cgroup/memory.max', String(64 * MIB));
  let uploads = 0;
  pod.proxy.fault = ({ url }) => {
    if (/big\?uploads/.test(url)) change((name) => pod.path(folder, name), ++uploads);
  };
  const { wait } = await pod.runStep('true');
  return { pod, wait, uploads };
}

describe.for(['out', 'volume/out'])('in %s', (folder) => {
  test('a log that grows is stored as it was when opened', async (t) => {
    const { pod, wait, uploads } = await saveWhile(t, folder, (at) =>
      appendFileSync(at('big'), 'b'),
    );
    expect([wait.code, uploads]).toEqual([0, 1]);
    expect((await pod.bytes('step/out/big')).equals(Buffer.alloc(SIZE, 'a'))).toBe(true);
  });

  test('a file that is written over once is stored in its new version', async (t) => {
    const { pod, wait } = await saveWhile(t, folder, (at, count) => {
      if (count === 1) overwrite(at('big'), 'b');
    });
    expect(wait.code).toBe(0);
    expect((await pod.bytes('step/out/big')).equals(Buffer.alloc(SIZE, 'b'))).toBe(true);
  });

  test('a file that keeps changing fails the output, and is not stored', async (t) => {
    const { pod, uploads } = await saveWhile(t, folder, (at, count) =>
      writeFileSync(at('big'), String(count), { flag: 'r+' }),
    );
    expect(pod.message('wait')).toMatch(/"out": read .*"big": changed while it was being read/);
    expect([uploads, await pod.keys()]).toEqual([4, []]);
  });

  test('a file that is renamed meanwhile is stored under its new name', async (t) => {
    const { pod, wait } = await saveWhile(t, folder, (at, count) => {
      if (count === 1) renameSync(at('draft'), at('after'));
    });
    expect([wait.code, await pod.keys()]).toEqual([0, ['step/out/after', 'step/out/big']]);
  });
});

test("a container that can't stay takes a new copy by itself", async (t) => {
  const pod = await step(t, () => ({
    container: { livenessProbe: {} },
    ...outputs({ name: 'big', path: 'big', ...NONE }),
  }));
  pod.write('big', Buffer.alloc(SIZE, 'a'));
  const main = pod.sh('true');
  const isCopying = () => pod.has('var/run/argo/outputs/artifact-0.draft');
  const isCopied = () => pod.has('var/run/argo/outputs/artifact-0');
  await eventually('the copy', () => isCopying() || isCopied(), { everyMs: 1 });
  main.kill('SIGSTOP');
  const wasLate = isCopied();
  if (!wasLate) overwrite(pod.path('big'), 'b');
  main.kill('SIGCONT');
  expect([await main.exited, await pod.wait().exited]).toEqual([0, 0]);
  expect(new Set(await pod.bytes('step/big').then((all) => [all[0], all.at(-1)])).size).toBe(1);
});
