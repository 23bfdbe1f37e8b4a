import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { POWERSHELL } from '../../scripts/build/windows-tests.ts';
import { annotated } from '../support/features.ts';
import { seeded } from '../support/process.ts';
import { isComplete, parameterOutputs, valuesOf } from '../support/task-result.ts';
import { windowsPod } from './support/pod.ts';
import { PATH, onWindows, untilGone, windows } from './support/processes.ts';

const WANTS_RESULT = { ARGO_INCLUDE_SCRIPT_OUTPUT: 'true' };
const wordsOf = ({ stdout }) => stdout.split('\0').slice(0, -1);

describe.concurrent('the emissary', () => {
  test.for([
    [['exit', '259'], 259],
    [['exit', '0xFFFFFFFF'], 0xffffffff],
    [['crash'], 0xc0000005],
  ])('passes on the exit code of %j', async ([args, code], t) => {
    const pod = await windowsPod(t);
    expect(await pod.emissary(['probe', ...args]).exited()).toBe(code);
    expect(pod.read('var/run/argo/ctr/main/exitcode')).toBe(String(code));
  });

  test('names a crash, and masks a secret', async (t) => {
    const container = { env: [{ name: 'TOKEN', valueFrom: { secretKeyRef: {} } }] };
    const pod = await windowsPod(t, { ...annotated('mask-secrets'), container });
    const main = pod.emissary(['probe', 'args', 'a', 'hunter2'], { env: { TOKEN: 'hunter2' } });
    expect(wordsOf(await main.ended())).toEqual(['a', '***']);
    await pod.emissary(['probe', 'crash']).exited();
    expect(pod.read('main.termination-log')).toMatch(/^crashed with an access violation after/);
  });

  test('delivers any arguments intact', async (t) => {
    const { below, pick } = seeded(5);
    const pieces = [
      ' ',
      '\t',
      '\n',
      '"',
      '\\',
      'a',
      'é',
      '日本',
      '🙂',
      '%PATH%',
      '^',
      '&',
      '*',
      "'",
    ];
    const random = Array.from({ length: 300 }, () =>
      Array.from({ length: below(7) }, () => pick(pieces)).join(''),
    );
    const words = ['', '--help', '--root', '--', 'C:\\a b\\', ...random];
    const pod = await windowsPod(t);
    expect(wordsOf(await pod.emissary(['probe', 'args', ...words]).ended())).toEqual(words);
  });

  test('finds a batch file by PATHEXT, and keeps cmd from running its arguments', async (t) => {
    const pod = await windowsPod(t);
    pod.write('my tools/tool', '#!/bin/sh');
    pod.write('my tools/tool.cmd', '@probe args %*\r\n@exit /b 5\r\n');
    const env = { PATH: `${pod.root}\\my tools;${PATH}` };
    const words = ['plain', 'two words', 'a&echo b>hacked', 'x|y', 'é', '', '(1)'];
    const outcome = await pod.emissary(['tool', ...words], { env }).ended();
    expect([outcome.code, wordsOf(outcome)]).toEqual([5, words]);
    expect(
      await pod.emissary(['tool'], { env: { ...env, PATHEXT: '.EXE' } }).ended(),
    ).toMatchObject({
      code: 64,
      stderr: expect.stringContaining('exec: "tool": executable file not found in $PATH'),
    });
    expect((await pod.emissary(['tool', 'a\nb'], { env }).ended()).stderr).toContain(
      "can't take a line break",
    );
  });

  test('gives a batch file percent signs and quotes as they are', async (t) => {
    const pod = await windowsPod(t);
    pod.write('tool.bat', '@probe args %*\r\n');
    const words = ['%PATH%', '100%', 'say "hi" & go', 'C:\\a b\\'];
    expect(wordsOf(await pod.emissary(['./tool', ...words]).ended())).toEqual(words);
  });

  test("says why a file can't be started", async (t) => {
    const pod = await windowsPod(t);
    pod.write('notes.txt', 'text');
    expect(await pod.emissary(['.\\notes.txt']).ended()).toMatchObject({
      code: 64,
      stderr: expect.stringMatching(/failed to start .*notes\.txt: \w+.*\(Windows error \d+\)/),
    });
  });

  test('ends what the command leaves behind', async (t) => {
    const pod = await windowsPod(t, { script: { source: '' } }, { env: WANTS_RESULT });
    const leave = `const child = child_process.spawn('probe', ['deaf'], { detached: true, stdio: 'inherit' });
      child.unref(); console.log('ready', child.pid)`;
    const main = pod.emissary(['node', '-e', leave]);
    expect(await main.exited()).toBe(0);
    await untilGone(await main.ready());
  });

  test('runs a containerSet in order, with retries', async (t) => {
    const containers = [{ name: 'first' }, { name: 'second', dependencies: ['first'] }];
    const pod = await windowsPod(t, {
      container: undefined,
      containerSet: { containers, retryStrategy: { retries: 3 } },
    });
    const second = pod.emissary(['cmd', '/c', 'type', 'tries'], { name: 'second' });
    const flaky =
      'fs.appendFileSync("tries", "x"); process.exit(fs.statSync("tries").size < 2 ? 1 : 0)';
    expect(await pod.emissary(['node', '-e', flaky], { name: 'first' }).exited()).toBe(0);
    expect(await second.ended()).toMatchObject({ code: 0, stdout: 'xx' });
  });
});

describe.concurrent('a script', () => {
  test("runs under cmd from the pod's real paths, and its result loses the CRLF", async (t) => {
    t.skip(windows.isNative, "would write to this machine's C:\\var");
    const source = '@echo off\ngoto end\necho skipped\n:end\necho one>C:\\out.txt\necho hello\n';
    const outputs = parameterOutputs({ drive: 'C:\\out.txt', slash: '/out.txt' });
    const pod = await windowsPod(
      t,
      { script: { source }, outputs },
      { atRoot: true, env: WANTS_RESULT },
    );
    const wait = await pod.wait();
    // Wine's CreateProcess takes a path that starts with a slash for one of Linux.
    const line = '\\var/run/argo/argoexec emissary --loglevel warn -- cmd /argo/staging/script';
    const main = pod.start([onWindows('tools/probe.exe'), 'start', line], { name: 'main' });
    expect(await main.ended()).toEqual({ code: 0, stdout: 'hello\r\n', stderr: '' });
    expect(await wait.exited()).toBe(0);
    const result = await pod.result();
    expect([result.outputs.result, valuesOf(result)]).toEqual([
      'hello',
      { drive: 'one', slash: 'one' },
    ]);
  });

  test('runs under cmd /c, with its exit code', async (t) => {
    const pod = await windowsPod(t, { script: { source: '@echo hi\n@exit /b 3' } });
    const main = pod.emissary(['cmd', '/c', `${pod.root}/argo/staging/script`]);
    expect(await main.ended()).toMatchObject({ code: 3, stdout: 'hi\r\n' });
  });

  test.for([[['-File']], [['-NoProfile']]])('runs under PowerShell with %j', async ([flags], t) => {
    t.skip(!windows.isNative && !existsSync(POWERSHELL), 'needs micromamba to fetch PowerShell');
    const script = { source: '"é 日本" | Out-File -Encoding utf8BOM out.txt\n"hello"\nexit 4' };
    const env = {
      ...WANTS_RESULT,
      POWERSHELL_TELEMETRY_OPTOUT: '1',
      POWERSHELL_UPDATECHECK: 'Off',
    };
    const pod = await windowsPod(
      t,
      { script, outputs: parameterOutputs({ out: 'out.txt' }) },
      { env },
    );
    const shell = windows.isNative ? 'powershell' : onWindows('powershell/pwsh');
    const main = pod.emissary([shell, ...flags, `${pod.root}/argo/staging/script`]);
    expect(await main.ended()).toEqual({ code: 4, stdout: 'hello\r\n', stderr: '' });
    expect(await (await pod.wait()).exited()).toBe(0);
    expect(valuesOf(await pod.result())).toEqual({ out: 'é 日本' });
  });
});

describe.concurrent('outputs', () => {
  test('are read as UTF-8, with or without its mark, and bad text fails no step', async (t) => {
    const files = { utf8: '\uFEFFé\r\n', lines: 'a\r\n\r\n', odd: Buffer.from([0x61, 0xff]) };
    const sources = Object.fromEntries(Object.keys(files).map((name) => [name, `out\\${name}`]));
    const pod = await windowsPod(t, { outputs: parameterOutputs(sources) });
    for (const [name, content] of Object.entries(files)) pod.write(`out/${name}`, content);
    await pod.emissary(['probe', 'exit', '0']).exited();
    expect(await (await pod.wait()).exited()).toBe(0);
    expect(valuesOf(await pod.result())).toEqual({ utf8: 'é', lines: 'a\r\n', odd: 'a\uFFFD' });
    expect(isComplete(await pod.result())).toBe(true);
  });

  test('on a volume are read in place, by a path with a drive letter', async (t) => {
    const container = { volumeMounts: [{ name: 'data', mountPath: '/data' }] };
    const pod = await windowsPod(t, {
      container,
      outputs: parameterOutputs({ value: 'c:\\data\\sub\\value' }),
    });
    pod.write('mainctrfs/data/sub/value', 'kept\r\n');
    await pod.emissary(['probe', 'exit', '0']).exited();
    expect(await (await pod.wait()).exited()).toBe(0);
    expect(valuesOf(await pod.result())).toEqual({ value: 'kept' });
  });

  test('reach a log reader that starts late in full, and the result has their end', async (t) => {
    const pod = await windowsPod(t, { script: { source: '' } }, { env: WANTS_RESULT });
    const text = Array.from({ length: 400_000 }, (_, line) => `${line}\r\n`).join('');
    pod.write('big.txt', text);
    const copy = 'console.error("copying"); process.stdout.write(fs.readFileSync("big.txt"))';
    const main = pod.emissary(['node', '-e', copy], { stalled: true });
    await main.printed('copying');
    main.read();
    expect((await main.ended()).stdout === text).toBe(true);
    expect(await (await pod.wait()).exited()).toBe(0);
    expect((await pod.result()).outputs.result === text.slice(0, -2).slice(-256 * 1024)).toBe(true);
  });
});

test('a command that needs the Kubernetes client loads it', async (t) => {
  const pod = await windowsPod(t);
  pod.write('kubeconfig', 'apiVersion: v1\nkind: Config\n');
  const env = { ARGO_WORKFLOW_NAME: 'flow', ARGO_WORKFLOW_UID: 'uid' };
  const { stderr } = await pod.executor(['wait', '--kubeconfig', 'kubeconfig'], { env }).ended();
  expect(stderr).toMatch(/^Error: .*(context|cluster|server)/);
});

test('argoexec run runs a step, and leaves no files', async (t) => {
  const pod = await windowsPod(t, {}, { init: false });
  pod.write('step.yaml', 'name: hello\nscript: { command: [cmd], source: "@echo hello" }');
  mkdirSync(pod.path('temp'));
  const env = { TEMP: `${pod.root}\\temp`, TMP: `${pod.root}\\temp` };
  const outcome = await pod
    .start([onWindows('app/argoexec.exe'), 'run', 'step.yaml'], { env })
    .ended();
  expect(outcome).toMatchObject({ code: 0 });
  expect(JSON.parse(outcome.stdout).outputs.result).toBe('hello');
  expect(readdirSync(pod.path('temp'))).toEqual([]);
});
