import { chmodSync, copyFileSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { describe, expect, inject, test } from 'vitest';
import { needsRoot, run } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';

describe('the command', () => {
  test.for([0, 1, 64, 255])('gives the emissary its exit code, %i', async (code, t) => {
    const pod = await scratchPod(t);
    expect(await pod.sh(`exit ${code}`).ended).toMatchObject({ code, stdout: '', stderr: '' });
    expect(pod.message('main')).toBe('');
  });

  test('that a signal ends gives 128 plus its number', async (t) => {
    const pod = await scratchPod(t);
    expect(await pod.sh('kill -USR1 $$').exited).toBe(138);
  });

  test('gets its arguments intact: empty ones, flags of ours, and shell syntax', async (t) => {
    const pod = await scratchPod(t);
    const args = ['', '--help', '--loglevel', '--', '$(touch x); *', 'zoë\n"', '__proto__'];
    const { stdout } = await pod.emissary(['printf', '[%s]', ...args]).ended;
    expect(stdout).toBe(args.map((arg) => `[${arg}]`).join(''));
  });

  test('gets arguments and variables that are not UTF-8 byte for byte', async (t) => {
    const pod = await scratchPod(t);
    const script = `b=$(printf '\\377\\376'); V=$b "$0" emissary --root . -- sh -c 'printf %s "$0$V"' "$b"`;
    const env = { ARGO_CONTAINER_NAME: 'main' };
    const { bytes } = await run(t, ['sh', '-c', script, pod.shim], { cwd: pod.root, env });
    expect([...bytes]).toEqual([255, 254, 255, 254]);
  });

  test('sees the environment and the limits that it would see unwrapped', async (t) => {
    const pod = await scratchPod(t);
    const env = {
      ARGO_CONTAINER_NAME: 'main',
      EMPTY: '',
      NODE_OPTIONS: '--require=/missing',
      constructor: 'x',
    };
    const look = ['cat', '/proc/self/environ', '/proc/self/limits'];
    const wrapped = await run(t, [pod.shim, 'emissary', '--root', pod.root, '--', ...look], {
      env,
    });
    expect(wrapped.stdout).toBe((await run(t, look, { env })).stdout);
  });

  test('has no blocked or ignored signal and no stray descriptor, even while captured', async (t) => {
    const pod = await scratchPod(t, {}, { env: { ARGO_INCLUDE_SCRIPT_OUTPUT: 'true' } });
    const status = await pod.emissary(['cat', '/proc/self/status']).ended;
    expect(status.stdout).toMatch(/^SigBlk:\s+0+\nSigIgn:\s+0+$/m);
    expect(status.stdout).toMatch(/^Umask:\s+0000$/m);
    // The fourth is the folder that ls reads.
    expect((await pod.emissary(['ls', '/proc/self/fd']).ended).stdout).toBe('0\n1\n2\n3\n');
  });

  test('leads its own process group, and inherits stdin and the working directory', async (t) => {
    const pod = await scratchPod(t);
    const script = 'cat; pwd; [ "$(cut -d" " -f5 /proc/$$/stat)" = $$ ] && echo leader';
    expect((await pod.sh(script, { input: 'typed\n' }).ended).stdout).toBe(
      `typed\n${pod.root}\nleader\n`,
    );
  });

  test('gets a terminal that follows the size of ours', async (t) => {
    const pod = await scratchPod(t);
    pod.write(
      'inner',
      `[ -t 0 ] && [ -t 1 ] && stty size; read line; echo "got $line"
      trap 'stty size; exit 7' WINCH; touch ready; while :; do sleep 0.05; done`,
    );
    pod.write(
      'outer',
      `stty rows 30 cols 100; terminal=$(tty)
      (until [ -e ready ]; do sleep 0.05; done; stty -F "$terminal" rows 40) &
      "$SHIM" emissary --root . -- sh inner`,
    );
    const env = { SHIM: pod.shim, ARGO_CONTAINER_NAME: 'main' };
    const { code, stdout } = await run(t, ['script', '-qec', 'sh outer', '/dev/null'], {
      cwd: pod.root,
      env,
      input: 'keys\n',
    });
    expect(stdout).toMatch(/30 100.*got keys.*40 100/s);
    expect(code).toBe(7);
  });

  test('is found through a relative entry of PATH', async (t) => {
    const pod = await scratchPod(t);
    pod.write('tool', '#!/bin/sh\necho found', { mode: 0o755 });
    expect((await pod.emissary(['tool'], { env: { PATH: '.' } }).ended).stdout).toBe('found\n');
  });
});

describe('a command that cannot start', () => {
  const otherLoader = () =>
    Buffer.from(readFileSync('/bin/true', 'latin1').replace('/ld-linux', '/ld-other'), 'latin1');

  test.for([
    [
      'a missing name',
      undefined,
      0,
      'absent',
      'failed to find name in PATH: exec: "absent": executable file not found in $PATH',
    ],
    ['a missing path', undefined, 0, './absent', 'exec: "./absent": no such file or directory'],
    ['an empty name', undefined, 0, '', 'exec: "": executable file not found'],
    ['a folder', undefined, 0, './var', 'is a directory'],
    ['a missing permission', '#!/bin/sh\n', 0o644, './tool', 'permission denied'],
    [
      'a missing interpreter',
      '#!/no/python -u\n',
      0o755,
      './tool',
      'its interpreter "/no/python" is missing',
    ],
    ['CRLF', '#!/bin/sh\r\necho\r\n', 0o755, './tool', 'its first line ends with CRLF'],
    ['no #! line', 'echo\n', 0o755, './tool', 'its first line is not a #! line'],
    ['a missing loader', otherLoader, 0o755, './tool', '/ld-other'],
  ])('for %s gets the cause and exit code 64', async ([, content, mode, name, cause], t) => {
    const pod = await scratchPod(t);
    if (content) pod.write('tool', typeof content === 'function' ? content() : content, { mode });
    const { code, stderr } = await pod.emissary([name]).ended;
    expect(code).toBe(64);
    expect(pod.message('main')).toContain(cause);
    expect(stderr).toBe(`Error: ${pod.message('main')}\n`);
    expect(await pod.wait().exited).toBe(0);
  });
});

describe('offloaded values', () => {
  test('arguments are appended, and one that is too long is passed as a file', async (t) => {
    const pod = await scratchPod(t);
    const long = 'é'.repeat(70_000);
    pod.write('args', JSON.stringify(['', long, 'last']));
    const env = { ARGO_CONTAINER_ARGS_FILE: pod.path('args') };
    const { stdout } = await pod.emissary(['printf', '[%s]'], { env }).ended;
    expect(stdout).toBe(`[][@${pod.path('tmp/argo_arg_2.txt')}][last]`);
    expect(pod.read('tmp/argo_arg_2.txt')).toBe(long);
    expect(statSync(pod.path('tmp/argo_arg_2.txt')).mode & 0o777).toBe(0o644);
  });

  test('a broken arguments file is named', async (t) => {
    const pod = await scratchPod(t);
    pod.write('args', '[1]');
    expect(
      await pod.sh('true', { env: { ARGO_CONTAINER_ARGS_FILE: pod.path('args') } }).exited,
    ).toBe(64);
    expect(pod.message('main')).toBe('ARGO_CONTAINER_ARGS_FILE[0] must be a string');
  });
});

describe('a debug pause', () => {
  test('holds the command until the file "before" is made', async (t) => {
    const pod = await scratchPod(t);
    const main = pod.sh('touch ran', { env: { ARGO_DEBUG_PAUSE_BEFORE: 'true' } });
    await main.printed('paused');
    expect(pod.has('ran')).toBe(false);
    pod.write('var/run/argo/ctr/main/before', '');
    expect(await main.exited).toBe(0);
    expect(pod.has('ran')).toBe(true);
  });

  test('after the command comes before the outputs are collected', async (t) => {
    const pod = await scratchPod(t, {
      outputs: { parameters: [{ name: 'p', valueFrom: { path: 'p' } }] },
    });
    const main = pod.sh('echo early > p; exit 3', { env: { ARGO_DEBUG_PAUSE_AFTER: 'true' } });
    await main.printed('paused');
    pod.write('p', 'mended');
    pod.write('var/run/argo/ctr/main/after', '');
    expect([await main.exited, await pod.wait().exited]).toEqual([3, 0]);
    expect(pod.api.stored.outputs.parameters[0].value).toBe('mended');
  });

  test('ends on SIGTERM', async (t) => {
    const pod = await scratchPod(t);
    const main = pod.sh('touch ran', { env: { ARGO_DEBUG_PAUSE_BEFORE: 'true' } });
    await main.printed('paused');
    main.kill('SIGTERM');
    expect([await main.exited, pod.has('ran')]).toEqual([143, false]);
  });
});

describe('beside a supervisor', () => {
  const env = { ARGO_WAIT_FOR_READY: 'true' };

  test('the command waits for READY', async (t) => {
    const pod = await scratchPod(t);
    const main = pod.sh('cat var/run/argo/status', { env });
    await pod.made('var/run/argo/ctr/main/started');
    pod.write('var/run/argo/status', 'READY\n');
    expect(await main.ended).toMatchObject({ code: 0, stdout: 'READY\n' });
  });

  test('its failure gives exit code 65 and the reason', async (t) => {
    const pod = await scratchPod(t);
    pod.write('var/run/argo/status', 'FAILED\nno such bucket');
    expect(await pod.sh('true', { env }).exited).toBe(65);
    expect(pod.message('main')).toBe('supervisor reported pre-main failure: no such bucket');
  });
});

describe('the emissary', () => {
  test('runs as PID 1 of an empty root, as any UID', async (t) => {
    needsRoot(t);
    const pod = await scratchPod(t);
    mkdirSync(pod.path('bin'));
    copyFileSync(pod.shim, pod.path('bin/probe'));
    chmodSync(pod.path('bin/probe'), 0o755);
    const jail = [
      'unshare',
      '--pid',
      '--fork',
      '--root',
      pod.root,
      '--setuid',
      '4321',
      '--setgid',
      '4321',
    ];
    const env = { ARGO_CONTAINER_NAME: 'main', NODE_OPTIONS: '--nonsense' };
    const { code, stdout } = await run(
      t,
      [...jail, '/var/run/argo/argoexec', 'emissary', '--', 'probe', 'version'],
      { env },
    );
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^argoexec: v/)]);
  });

  test('works from the lone Node program too, whatever NODE_OPTIONS says', async (t) => {
    const pod = await scratchPod(t);
    const env = { ARGO_CONTAINER_NAME: 'main', NODE_OPTIONS: '--require=/missing' };
    const argv = [
      inject('install').alone,
      'emissary',
      '--root',
      pod.root,
      '--',
      'sh',
      '-c',
      'env | grep -c ^ARGOEXEC; exit 5',
    ];
    expect(await run(t, argv, { env })).toMatchObject({ code: 5, stdout: '0\n', stderr: '' });
  });

  test("leaves the command's own termination message alone", async (t) => {
    const pod = await scratchPod(t, {}, { env: { ARGOEXEC_STDERR_MESSAGE: 'true' } });
    await pod.sh('echo noise >&2; printf mine > main.termination-log; exit 1').ended;
    expect(pod.message('main')).toBe('mine');
  });

  test('makes the end of stderr the message of a failed command, if init was told to', async (t) => {
    const pod = await scratchPod(t, {}, { init: false });
    await pod.init({ env: { ARGOEXEC_STDERR_MESSAGE: 'true' } }).ended;
    await pod.sh('echo fine >&2').ended;
    expect(pod.message('main')).toBe('');
    await pod.sh('seq 10000 >&2; echo unrelated; exit 1').ended;
    expect(pod.message('main').split('\n')).toEqual(
      Array.from({ length: 20 }, (_, i) => String(9981 + i)),
    );
  });

  test.for([
    ['true', 'why'],
    ['false', ''],
    [undefined, ''],
  ])('follows the annotation stderr-message: %s', async ([value, message], t) => {
    const pod = await scratchPod(t, {
      metadata: { annotations: { 'argoexec-ts/stderr-message': value } },
    });
    await pod.sh('echo why >&2; exit 1').ended;
    expect(pod.message('main')).toBe(message);
  });
});
