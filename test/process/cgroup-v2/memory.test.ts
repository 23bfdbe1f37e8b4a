import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { containerGroup, needsCgroupV2 } from '../../support/cgroup.ts';
import { scratchFolder } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { untilFile } from '../../support/scripts.ts';
import { artifactNames, inputs, NONE, outputs, storeSteps } from '../../support/store-step.ts';
import { MIB } from '../../support/stores/context.ts';
import { isComplete, parameterOutputs, valuesOf } from '../../support/task-result.ts';
import { webStore } from '../../support/web-store.ts';

const env = { ARGO_INCLUDE_SCRIPT_OUTPUT: 'true' };
/** `tail` holds its last line in memory, and this one never ends. */
const FILL_MEMORY = `touch up; ${untilFile('go')}; exec tail /dev/zero`;

describe('when a step runs out of memory', () => {
  async function runOutOfMemory(t, files) {
    const group = containerGroup(t, { 'memory.max': '24M', ...files });
    const [root, store] = [scratchFolder(t), await webStore(t)];
    const volume = join(root, 'volume');
    mkdirSync(join(root, 'mainctrfs', volume), { recursive: true });
    symlinkSync(join(root, 'mainctrfs', volume), volume);
    const paths = { on: `${volume}/on`, off: 'off' };
    const artifacts = Object.entries(paths).map(([name, path]) => ({
      name: `${name}-file`,
      path,
      ...store.at(name),
      ...NONE,
    }));
    const template = {
      container: { volumeMounts: [{ name: 'volume', mountPath: volume }] },
      outputs: { ...parameterOutputs(paths), artifacts },
    };
    const pod = await scratchPod(t, template, { root, env });
    const wait = pod.wait();
    await pod.reported();
    const script = `echo 1 >volume/on; echo 2 >off; echo last; ${FILL_MEMORY}`;
    const main = pod.sh(script, { prefix: group.prefix });
    await pod.made('up');
    pod.write('go', '');
    const codes = [await main.exited, await wait.exited];
    const result = pod.api.stored;
    expect([isComplete(result), result.outputs.result]).toEqual([true, 'last']);
    const stored = Object.entries(store.objects)
      .map(([name, bytes]) => `${name}: ${bytes}`)
      .sort();
    return { group, codes, values: valuesOf(result), stored, message: pod.message('wait') };
  }

  test('and the whole container is killed, what is on a volume is saved and the rest is named', async (t) => {
    const { group, codes, values, stored, message } = await runOutOfMemory(t);
    expect(group.events('oom_group_kill')).toBe(1);
    expect([codes[0], values, stored]).toEqual([137, { on: '1', off: undefined }, ['on: 1\n']]);
    for (const name of ['"off"', '"off-file"']) expect(message).toContain(name);
  });

  test('and only its command is killed, all is saved', async (t) => {
    const { group, codes, values, stored } = await runOutOfMemory(t, { 'memory.oom.group': 0 });
    expect(group.events('oom_kill')).toBe(1);
    expect([codes, values, stored]).toEqual([
      [137, 0],
      { on: '1', off: '2' },
      ['off: 2\n', 'on: 1\n'],
    ]);
  });

  test("in a containerSet, its dependent exits as if stopped, and doesn't run", async (t) => {
    const { prefix } = containerGroup(t, { 'memory.max': '24M' });
    const containers = [{ name: 'a' }, { name: 'main', dependencies: ['a'] }];
    const pod = await scratchPod(t, { container: undefined, containerSet: { containers } });
    const [wait, main] = [pod.wait(), pod.sh('touch ran')];
    const a = pod.sh(FILL_MEMORY, { name: 'a', prefix });
    await Promise.all([pod.made('up'), pod.reported()]);
    pod.write('go', '');
    expect([await a.exited, await main.exited, await wait.exited]).toEqual([137, 143, 0]);
    expect([pod.has('ran'), isComplete(pod.api.stored)]).toEqual([false, true]);
  });
});

describe('nothing is killed', () => {
  const step = storeSteps();

  /** Drops the program from the page cache, so that the next group to run it pays for its pages. */
  function limitedTo(t, max) {
    const program = join(dirname(inject('install').installed), '../libexec/argoexec');
    execFileSync('sync', [program]);
    execFileSync('dd', [`if=${program}`, 'iflag=nocache', 'count=0', 'status=none']);
    return containerGroup(t, { 'memory.max': max });
  }

  test('when a step prints 256 MiB under a limit of 16Mi', async (t) => {
    const group = containerGroup(t, { 'memory.max': '16M' });
    const pod = await scratchPod(t, {}, { env });
    const script = 'head -c 256M /dev/zero; seq 100000';
    const { main, result } = await pod.runStep(script, { prefix: group.prefix, stdio: 'ignore' });
    expect([main.code, group.events('oom_kill')]).toEqual([0, 0]);
    expect(result.outputs.result.slice(-7)).toBe('\n100000');
  });

  test('when 96 MiB go up to S3 and come down again, with wait and init under 64Mi', async (t) => {
    needsCgroupV2(t);
    const up = await step(t, () => outputs({ name: 'big', path: 'big', ...NONE }));
    const saving = limitedTo(t, '64M');
    const wait = up.wait({ prefix: saving.prefix });
    await up.sh('seq 20000000 | head -c 96M >big; cksum <big >sum', {
      prefix: containerGroup(t, { 'memory.max': '16M' }).prefix,
    }).exited;
    expect([await wait.exited, artifactNames(up.api.stored)], wait.output()).toEqual([0, ['big']]);
    expect((await up.store.stat('step/big')).size).toBe(96 * MIB);

    const s3 = { ...up.template.archiveLocation.s3, key: 'step/big' };
    const down = await step(t, (volume) => inputs({ name: 'big', path: `${volume}/big`, s3 }), {
      init: false,
    });
    const loading = limitedTo(t, '64M');
    expect(await down.init({ prefix: loading.prefix }).ended).toMatchObject({ code: 0 });
    expect((await down.sh('cksum <volume/big').ended).stdout).toBe(up.read('sum'));
    expect([saving, loading].map((group) => group.events('oom_kill'))).toEqual([0, 0]);
  });
});
