import { describe, expect, test } from 'vitest';
import { startStep } from '../support/cluster/pods.ts';
import { containerOf, shell } from '../support/cluster/step-pod.ts';
import { isComplete, parameterOutputs, valuesOf } from '../support/task-result.ts';

/** Sends the emissary's stdout to a shell command, in place of the container's log. */
function logReader(command) {
  return (pod) => {
    const main = containerOf(pod, 'main');
    main.command = ['sh', '-c', `set -o pipefail; "$@" ${command}`, 'sh', ...main.command];
  };
}

describe.concurrent('the capture is whole and the step ends', () => {
  test('when 10 MiB come just before the exit, with a slow log reader', async (t) => {
    const slow =
      'n=0; while c=$(dd bs=65536 count=1 2>/dev/null | wc -c); [ $c -gt 0 ]; do n=$((n + c)); sleep 0.02; done; echo "read $n"';
    const container = shell('yes 0123456 | head -c 10485760; echo end');
    const step = await startStep(t, { container }, { change: logReader(`| { ${slow}; }`) });
    const { phase, result } = await step.ended();
    expect([phase, result.outputs.result.length, result.outputs.result.slice(-11)]).toEqual([
      'Succeeded',
      262144,
      '0123456\nend',
    ]);
    expect(await step.log()).toContain('read 10485764\n');
  });

  test('when a background child keeps the pipe', async (t) => {
    const step = await startStep(t, { container: shell('sleep 600 & echo done') });
    expect(await step.ended()).toMatchObject({
      phase: 'Succeeded',
      result: { outputs: { result: 'done' } },
    });
  });

  test('after 200 orphans, of which no zombie stays', async (t) => {
    const zombies = 'cat /proc/[0-9]*/stat 2>/dev/null | grep -c ") Z "';
    const script = `for i in $(seq 200); do (true &); done; for i in $(seq 50); do [ $(${zombies}) = 0 ] && echo none && exit; sleep 0.2; done`;
    const step = await startStep(t, { container: shell(script) });
    expect((await step.ended()).result.outputs.result).toBe('none');
  });

  test('after 10 GB of output, under a limit of 16Mi', async (t) => {
    const container = shell('dd if=/dev/zero bs=1000000 count=10000 2>/dev/null; seq 100000', {
      resources: { limits: { memory: '16Mi' } },
    });
    const step = await startStep(t, { container }, { change: logReader('> /dev/null') });
    const { phase, result } = await step.ended(400_000);
    expect([phase, result.outputs?.result?.slice(-7)]).toEqual(['Succeeded', '\n100000']);
  });
});

describe.concurrent(
  'a parameter gets an error with its name and cause, and the others are reported,',
  () => {
    const outputs = parameterOutputs({ a: '/tmp/a', bad: '/tmp/bad', z: '/tmp/z' });

    test.for([
      ['too large for etcd', 'yes $(printf %01000d 0) | head -c 1900000 > bad', /too large/],
      ['too large for the API server', 'yes | head -c 5000000 > bad', /too large/],
      ['missing', 'true', /no such file/],
      ['a FIFO', 'mkfifo bad', /not a regular file/],
      ['a folder', 'mkdir bad', /is a directory/],
      [
        'on a full disk',
        'yes | head -c 500000 > bad; sleep 1; cat /dev/zero > /var/run/argo/filler',
        /no space left/,
      ],
    ])('if it is %s', async ([, script, cause], t) => {
      const container = shell(`cd /tmp; echo 1 > a; echo 2 > z; echo out; ${script}; true`);
      const volumes = [
        { name: 'var-run-argo', emptyDir: { medium: 'Memory', sizeLimit: '200Mi' } },
      ];
      const { codes, messages, result } = await (
        await startStep(t, { container, outputs }, { volumes })
      ).ended();
      expect([codes.main, codes.wait, isComplete(result)]).toEqual([0, 64, true]);
      expect([valuesOf(result), result.outputs?.result]).toEqual([
        { a: '1', bad: undefined, z: '2' },
        'out',
      ]);
      expect(messages.wait).toContain('bad');
      expect(messages.wait).toMatch(cause);
    });
  },
);
