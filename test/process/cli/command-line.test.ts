import { readFileSync } from 'node:fs';
import { describe, expect, inject, test } from 'vitest';
import { run, scratchFolder } from '../../support/process.ts';
import { scratchPod } from '../../support/scratch-pod.ts';
import { parameterOutputs } from '../../support/task-result.ts';

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));

describe.for(['alone', 'installed'])('argoexec, %s,', (layout) => {
  const argoexec = (t, ...args) => run(t, [inject('install')[layout], ...args]);

  test("prints the package's version", async (t) => {
    expect((await argoexec(t, 'version', '--short')).stdout).toBe(`argoexec: v${version}\n`);
    expect((await argoexec(t, 'version')).stdout).toMatch(
      /^argoexec: v.*\n {2}BuildDate: .*\n {2}GitCommit: [^]*\n {2}Platform: linux\//,
    );
  });

  test('has help for every command', async (t) => {
    const overview = await argoexec(t, '--help');
    const commands = [
      ...overview.stdout.split('Commands:')[1].matchAll(/^ {2}(?!help)([a-z-]+)/gm),
    ].map(([, name]) => name);
    expect(commands).toEqual(
      expect.arrayContaining(['init', 'emissary', 'wait', 'kill', 'run', 'version']),
    );
    for (const command of commands) {
      expect(await argoexec(t, command, '--help')).toMatchObject({
        code: 0,
        stdout: expect.stringContaining(`Usage: argoexec ${command}`),
      });
    }
  });

  test("tells how to go on if a pod's command is unknown", async (t) => {
    const root = scratchFolder(t);
    const { code, stderr } = await run(t, [inject('install')[layout], '--root', root, 'worker'], {
      env: { ARGO_POD_NAME: 'pod' },
    });
    expect([code, stderr]).toEqual([
      64,
      expect.stringMatching(/'worker'; .*may be newer.*executor\.image/),
    ]);
  });

  test('names an unknown command in one line', async (t) => {
    expect(await argoexec(t, 'dance')).toMatchObject({
      code: 64,
      stderr: "Error: unknown command 'dance'\n",
    });
  });
});

describe.for(['init', 'wait'])('%s', (command) => {
  async function runWith(t, flags) {
    const pod = await scratchPod(t);
    await pod.sh('true').exited;
    return pod.executor([command, ...flags]).ended;
  }

  test.for(['trace', 'debug', 'warning', 'warn', 'error', 'fatal', 'panic'])(
    'takes the log level %s',
    async (level, t) => {
      const { code } = await runWith(t, [
        '--loglevel',
        level,
        '--log-format=json',
        '--gloglevel',
        '4',
        '--disable-compression',
      ]);
      expect(code).toBe(0);
    },
  );

  test.for([
    [['--loglevel', 'loud'], '--loglevel: "loud" is not one of debug, info, warn and error'],
    [['--log-format', 'xml'], '--log-format: "xml" is neither text nor json'],
    [['--tokn=hunter2'], "unknown option '--tokn'"],
  ])('refuses %j', async ([flags, message], t) => {
    expect(await runWith(t, flags)).toMatchObject({ code: 64, stderr: `Error: ${message}\n` });
  });
});

test('JSON logs are one object a line, the last error too', async (t) => {
  const pod = await scratchPod(
    t,
    { outputs: parameterOutputs({ p: 'absent' }) },
    { env: { ARGO_INCLUDE_SCRIPT_OUTPUT: 'true' } },
  );
  const flags = ['--log-format', 'json'];
  const logs =
    (await pod.sh('true', { flags }).ended).stderr + (await pod.wait({ flags }).ended).stderr;
  const lines = logs
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines[0]).toEqual({
    time: expect.stringMatching(/Z$/),
    level: 'INFO',
    msg: 'capturing logs',
    argo: true,
    nodeId: 'node-1',
  });
  expect(lines.at(-1)).toMatchObject({
    level: 'ERROR',
    msg: expect.stringMatching(/^Error: output parameter "p"/),
  });
});
