import { existsSync, globSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folderWith, startRun } from '../../support/local-run.ts';
import { eventually } from '../../support/process.ts';
import { isComplete, parameterOutputs, valuesOf } from '../../support/task-result.ts';

const WORKFLOW = `# a comment
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: demo}
spec:
  entrypoint: all
  arguments:
    parameters: [{name: greeting, value: héllo}]
  templates:
    - name: all
      steps: [[{name: one, template: say}]]
    - name: say
      inputs:
        parameters: [{name: who, default: world}]
      script:
        image: busybox:1.37
        command: [sh]
        source: |
          echo '{{workflow.parameters.greeting}} {{ inputs.parameters.who }} {{ .Values.x }}'
    - name: later
      container: {command: [echo, '{{steps.one.outputs.result}}']}
`;

const startOn = (t, content, ...args) =>
  startRun(t, folderWith(t, { 'step.yaml': content }), ['step.yaml', ...args]);
const run = (...args) => startOn(...args).finished;
const shell = (script, more) => ({ container: { command: ['sh', '-c', script] }, ...more });

describe('run', () => {
  test('fails a preflight whose full location is out of reach', async (t) => {
    const s3 = { endpoint: '127.0.0.1:1', bucket: 'b', key: 'k', insecure: true, region: 'r' };
    const template = shell('echo RAN', {
      metadata: { annotations: { 'argoexec-ts/preflight': 'true' } },
      outputs: { artifacts: [{ name: 'm', path: 'm', s3 }] },
    });
    const folder = folderWith(t, { 'step.yaml': JSON.stringify(template) });
    const env = {
      ARGOEXEC_STORE_RETRY_TIMEOUT: '1s',
      AWS_ACCESS_KEY_ID: 'a',
      AWS_SECRET_ACCESS_KEY: 'b',
    };
    const { code, stderr } = await startRun(t, folder, ['step.yaml'], { env }).finished;
    expect([code, stderr]).toEqual([
      64,
      expect.stringContaining('preflight failed: output artifact "m"'),
    ]);
    expect(stderr).not.toContain('RAN');
  });

  test('gives the example a result, a parameter and progress, and leaves no file', async (t) => {
    const uid = crypto.randomUUID();
    const running = startOn(
      t,
      readFileSync('examples/hello.yaml'),
      '-p',
      'who=a=b',
      `--set=workflow.uid=${uid}`,
    );
    const { code, result, stderr } = await running.finished;
    expect([code, isComplete(result), result.outputs.result, result.progress]).toEqual([
      0,
      true,
      '42',
      '3/3',
    ]);
    expect(valuesOf(result)).toEqual({ greeting: 'hello, a=b' });
    expect(stderr).toContain('the image (busybox:1.37) is not used');
    expect(readdirSync(running.TMPDIR)).toEqual([]);
    const [{ valueFrom }] = result.outputs.parameters;
    expect([valueFrom.path, existsSync(valueFrom.path)]).toEqual([`/tmp/greeting-${uid}`, false]);
  });

  test.for([
    ['as it is', WORKFLOW],
    ['with a BOM and CRLF', `\uFEFF${WORKFLOW.replaceAll('\n', '\r\n')}`],
    ['among other documents', `---\nkind: ConfigMap\n---\n${WORKFLOW}---\n`],
  ])('reads a file %s', async ([, content], t) => {
    expect((await run(t, content, '--template', 'say')).result.outputs.result).toBe(
      'héllo world {{ .Values.x }}',
    );
  });

  test("takes -p for workflow and input parameters, and doesn't read tags in their values", async (t) => {
    const { result } = await run(
      t,
      WORKFLOW,
      '--template=say',
      '-p',
      'greeting=',
      '-p',
      'who={{pod.name}} $&',
    );
    expect(result.outputs.result).toBe(' {{pod.name}} $& {{ .Values.x }}');
  });

  test("runs a bare template with Kubernetes' $(VARIABLE)s, and exits with its code", async (t) => {
    const container = {
      command: ['sh', '-c', 'echo "$0" "$1" "$B"; exit 3'],
      args: ['$(A)', '$$(A)'],
      env: [
        { name: 'A', value: 'a' },
        { name: 'B', value: '$(A)b' },
      ],
    };
    expect(await run(t, { container })).toMatchObject({
      code: 3,
      result: { outputs: { result: 'a $(A) ab' } },
    });
  });

  test('runs a containerSet and ends its sidecar', async (t) => {
    const containers = [
      { name: 'main', command: ['cat', 'made'], dependencies: ['a'] },
      { name: 'a', command: ['sh', '-c', 'echo by a > made'] },
    ];
    const template = {
      containerSet: { containers },
      sidecars: [
        { name: 'side', command: ['sleep', '600'] },
        { name: 'db', image: 'postgres' },
      ],
    };
    const { code, result, stderr } = await run(t, template);
    expect([code, result.outputs.result]).toEqual([0, 'by a']);
    expect(stderr).toContain('The sidecar "side" runs on this machine too.');
    expect(stderr).toContain('The sidecar "db" is not started');
  });

  test('runs init containers first, and ends with the code of one that fails', async (t) => {
    const after = (script, ...args) =>
      run(
        t,
        shell('cat made', { initContainers: [{ name: 'first', command: ['sh', '-c', script] }] }),
        ...args,
      );
    expect((await after('echo early > made')).result.outputs.result).toBe('early');
    expect(await after('exit 5')).toMatchObject({
      code: 5,
      stdout: '',
      stderr: expect.stringContaining('"first" exited with 5'),
    });
    expect((await after('sleep 600', '--deadline=500ms')).code).toBe(137);
  });

  test('warns of outputs that an earlier run wrote, and deletes none', async (t) => {
    const outputs = { ...parameterOutputs({ p: 'p' }), artifacts: [{ name: 'a', path: 'a' }] };
    const cwd = folderWith(t, {
      'writes.yaml': shell('mkdir -p a; echo same | tee p > a/f', { outputs }),
      'idle.yaml': shell('true', { outputs }),
    });
    const warnings = async (file) =>
      (await startRun(t, cwd, [file]).finished).stderr.match(/Warning: output "\w"/g);
    expect([await warnings('writes.yaml'), await warnings('writes.yaml')]).toEqual([null, null]);
    expect(await warnings('idle.yaml')).toEqual(['Warning: output "p"', 'Warning: output "a"']);
    expect(readFileSync(join(cwd, 'a/f'), 'utf8')).toBe('same\n');
  });

  test('keeps an output that has only a key in the artifact folder, where the next step finds it', async (t) => {
    const artifacts = (path) => ({
      artifacts: [{ name: 'a', path, s3: { key: '../runs/7/a.tgz' } }],
    });
    const cwd = folderWith(t, {
      'first.yaml': shell('echo passed on > made', { outputs: artifacts('made') }),
      'second.yaml': shell('cat taken', { inputs: artifacts('taken') }),
    });
    const runFile = (file) => startRun(t, cwd, [file, '--artifact-dir', 'kept']).finished;
    expect((await runFile('second.yaml')).stderr).toContain('there is no kept/runs/7/a.tgz');
    expect((await runFile('first.yaml')).stderr).toContain('Saved kept/runs/7/a.tgz');
    expect((await runFile('second.yaml')).result.outputs.result).toBe('passed on');
  });

  test("resumes from a checkpoint of the same parameters, but never over this machine's files", async (t) => {
    const script =
      'ls ckpt; mkdir -p ckpt; echo 1 > ckpt/saved; test "$HOLD" || exit 1; exec sleep 600';
    const cwd = folderWith(t, {
      'step.yaml': shell(script, {
        metadata: { annotations: { 'argoexec-ts/ckpt.checkpoint': '200ms' } },
        inputs: { parameters: [{ name: 'n', value: '1' }] },
        outputs: { artifacts: [{ name: 'ckpt', path: 'ckpt' }] },
      }),
    });
    const first = startRun(t, cwd, ['step.yaml'], { env: { HOLD: '1' } });
    await eventually(
      'a checkpoint',
      () => globSync('artifacts/checkpoints/**/*.manifest', { cwd }).length,
    );
    process.kill(-first.pid, 'SIGINT');
    await first.finished;
    const found = async (...args) => {
      const { result } = await startRun(t, cwd, ['step.yaml', ...args]).finished;
      rmSync(join(cwd, 'ckpt'), { recursive: true });
      return result.outputs.result ?? '';
    };
    writeFileSync(join(cwd, 'ckpt/mine'), 'kept');
    expect([await found(), await found('-p', 'n=2'), await found()]).toEqual([
      'mine\nsaved',
      '',
      'saved',
    ]);
  });

  test('takes parameters from a file, below those of -p', async (t) => {
    const cwd = folderWith(t, { 'step.yaml': WORKFLOW, values: 'greeting: [1, a]\nwho: file' });
    const args = ['step.yaml', '--template=say', '--parameter-file=values', '-p', 'who=flag'];
    const { result } = await startRun(t, cwd, args).finished;
    expect(result.outputs.result).toBe('[1,"a"] flag {{ .Values.x }}');
  });

  test('exits 64 if an output is missing', async (t) => {
    const { code, stderr } = await run(
      t,
      shell('true', { outputs: parameterOutputs({ p: 'absent' }) }),
    );
    expect([code, stderr]).toEqual([64, expect.stringContaining('Error: output parameter "p"')]);
  });

  test('stops the step at --deadline', async (t) => {
    const { code, stderr } = await run(t, shell('sleep 600'), '--deadline', '500ms');
    expect([code, stderr]).toEqual([143, expect.stringContaining('Step exceeded its deadline')]);
  });

  test('turns Ctrl-C into SIGTERM, and a second one into a kill', async (t) => {
    const running = startOn(
      t,
      shell("trap 'echo got TERM' TERM; echo up; while :; do sleep 0.1; done"),
    );
    for (const awaited of ['up', 'got TERM']) {
      await running.printed(`${awaited}\n`);
      // A terminal signals the whole group.
      process.kill(-running.pid, 'SIGINT');
    }
    expect(await running.finished).toMatchObject({
      code: 137,
      result: { outputs: { result: 'up\ngot TERM' } },
    });
  });

  test.for([
    [
      WORKFLOW,
      [],
      'template "all" is a steps template, which needs a cluster; choose one with --template: "say", "later"',
    ],
    [
      WORKFLOW,
      ['--template', 'later'],
      "can't resolve {{steps.one.outputs.result}} without a cluster",
    ],
    [WORKFLOW, ['--template', 'constructor'], 'step.yaml has no template named "constructor"'],
    [WORKFLOW, ['--template', 'say', '-p', 'who'], '-p: "who" is not of the form name=value'],
    [WORKFLOW, ['--template', 'say', '-p', 'woh=1'], 'the step has no parameter "woh"'],
    [WORKFLOW, ['--template', 'say', '--deadline', '30'], '--deadline: "30" is not a duration'],
    ['container:\n  command: [a\n  image: b\n', [], 'step.yaml: line 2, column'],
    ['container:\n  command: echo hi\n', [], 'step.yaml: container.command must be a list'],
    [Buffer.from('name: a\n# caf\xe9\n', 'latin1'), [], 'step.yaml is not UTF-8 text'],
    [Buffer.from(`\uFEFF${WORKFLOW}`, 'utf16le'), [], 'step.yaml is not UTF-8 text'],
    ['', [], 'step.yaml holds no template'],
    [
      'kind: Workfow',
      [],
      'step.yaml holds no template: expected a Workflow, a WorkflowTemplate or a bare template, and found the kind "Workfow"',
    ],
    ['container: {image: busybox}', [], 'container "main" has no command'],
    [
      shell('true', { inputs: { parameters: [{ name: 'n' }] } }),
      [],
      'input parameter "n" has no value: give it with -p n=VALUE',
    ],
  ])('refuses bad input in one line (%#)', async ([content, args, cause], t) => {
    const { code, stderr } = await run(t, content, ...args);
    expect(stderr).toContain(`Error: ${cause}`);
    expect([code, stderr.split('\n').length]).toEqual([64, 2]);
  });
});
