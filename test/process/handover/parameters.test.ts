import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { scratchPod } from '../../support/scratch-pod.ts';
import { isComplete, parameterOutputs, valuesOf } from '../../support/task-result.ts';

describe('an output parameter', () => {
  test('is its file less one newline, and keeps the fields that the template gave it', async (t) => {
    const parameters = [
      { name: 'p', globalName: 'g', valueFrom: { path: 'p' } },
      { name: 'literal', value: 'as declared' },
    ];
    const { result } = await (
      await scratchPod(t, { outputs: { parameters } })
    ).runStep("printf 'zoë\\r\\n\\n' > p");
    expect(result.outputs.parameters).toEqual([
      { ...parameters[0], value: 'zoë\r\n' },
      parameters[1],
    ]);
  });

  test("may be empty, or have a name of JavaScript's own", async (t) => {
    const names = ['__proto__', 'constructor', 'toString', 'empty'];
    const parameters = names.map((name) => ({
      name,
      valueFrom: { path: name, default: 'unused' },
    }));
    const pod = await scratchPod(t, { outputs: { parameters } });
    const { result } = await pod.runStep(
      'echo 1 > __proto__; echo 2 > constructor; echo 3 > toString; touch empty',
    );
    expect(result.outputs.parameters.map(({ name, value }) => `${name}=${value}`)).toEqual([
      '__proto__=1',
      'constructor=2',
      'toString=3',
      'empty=',
    ]);
  });

  test('takes its default, even an empty one, if its file is missing or a folder', async (t) => {
    const outputs = parameterOutputs({
      missing: { path: 'a', default: 'fallback\n' },
      empty: { path: 'b', default: '' },
      folder: { path: 'var', default: 'instead' },
    });
    const { wait, result } = await (await scratchPod(t, { outputs })).runStep('true');
    expect([wait.code, valuesOf(result)]).toEqual([
      0,
      { missing: 'fallback', empty: '', folder: 'instead' },
    ]);
  });

  test('may come from a file whose size reads as 0', async (t) => {
    const pod = await scratchPod(t, {
      outputs: parameterOutputs({ p: '/proc/sys/kernel/ostype' }),
    });
    expect(valuesOf((await pod.runStep('true')).result)).toEqual({ p: 'Linux' });
  });

  test('that is not UTF-8 is reported with U+FFFD for the bad bytes, and a warning', async (t) => {
    const pod = await scratchPod(t, { outputs: parameterOutputs({ latin: 'latin' }) });
    const { wait, result } = await pod.runStep("printf 'zo\\353!' > latin");
    expect([wait.code, valuesOf(result)]).toEqual([0, { latin: 'zo\uFFFD!' }]);
    expect(wait.stderr).toMatch(/U\+FFFD.*latin/);
  });

  test.for([
    ['missing', 'true', 'open bad: no such file or directory'],
    ['a folder', 'mkdir bad', 'open bad: is a directory'],
    ['a FIFO', 'mkfifo bad', 'open bad: is not a regular file'],
    ['an endless device', 'ln -s /dev/zero bad', 'open bad: is not a regular file'],
    ['huge', 'truncate -s 10G bad', 'bad is too large: it has more than 3145728 bytes'],
  ])('that is %s is an error, and the others are still reported', async ([, script, cause], t) => {
    const pod = await scratchPod(t, { outputs: parameterOutputs({ a: 'a', bad: 'bad', z: 'z' }) });
    const { wait, main, result } = await pod.runStep(`echo 1 > a; echo 2 > z; ${script}`);
    expect([main.code, wait.code, isComplete(result)]).toEqual([0, 64, true]);
    expect(pod.message('wait')).toBe(`output parameter "bad": ${cause}`);
    expect(valuesOf(result)).toEqual({ a: '1', bad: undefined, z: '2' });
  });
});

describe('an output parameter on a volume', () => {
  async function podWithVolume(t) {
    const template = {
      container: { volumeMounts: [{ mountPath: '/data/' }] },
      outputs: parameterOutputs({ p: '/data/x/../p' }),
    };
    const pod = await scratchPod(t, template);
    mkdirSync(pod.path('mainctrfs/data'), { recursive: true });
    return pod;
  }

  test('is read there by wait', async (t) => {
    const pod = await podWithVolume(t);
    expect(valuesOf((await pod.runStep('echo there > mainctrfs/data/p')).result)).toEqual({
      p: 'there',
    });
  });

  test("is never read through a link to the executor's own files", async (t) => {
    const pod = await podWithVolume(t);
    symlinkSync(
      pod.path('var/run/secrets/kubernetes.io/serviceaccount/token'),
      pod.path('mainctrfs/data/p'),
    );
    const { wait, result } = await pod.runStep('true');
    expect([wait.code, valuesOf(result)]).toEqual([64, { p: undefined }]);
  });

  test("doesn't hang wait if it is a FIFO", async (t) => {
    const pod = await podWithVolume(t);
    execFileSync('mkfifo', [pod.path('mainctrfs/data/p')]);
    expect((await pod.runStep('true')).wait.code).toBe(64);
  });
});
