import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { scratchFolder, start } from '../../support/process.ts';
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

function startRun(t, content, ...args) {
  const [cwd, TMPDIR] = [scratchFolder(t), scratchFolder(t)];
  writeFileSync(
    join(cwd, 'step.yaml'),
    typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
  );
  return {
    TMPDIR,
    ...start(t, [inject('install').alone, 'run', 'step.yaml', ...args], {
      cwd,
      env: { TMPDIR },
      detached: true,
    }),
  };
}

async function finish(running) {
  const end = await running.ended;
  return { ...end, result: end.stdout && JSON.parse(end.stdout) };
}

const run = (...args) => finish(startRun(...args));
const shell = (script, more) => ({ container: { command: ['sh', '-c', script] }, ...more });

describe('run', () => {
  test('gives the example a result, a parameter and progress, and leaves no scratch folder', async (t) => {
    const running = startRun(t, readFileSync('examples/hello.yaml'), '-p', 'who=a=b');
    const { code, result, stderr } = await finish(running);
    expect([code, isComplete(result), result.outputs.result, result.progress]).toEqual([
      0,
      true,
      '42',
      '3/3',
    ]);
    expect(valuesOf(result)).toEqual({ greeting: 'hello, a=b' });
    expect(stderr).toContain('the image (busybox:1.37) is not used');
    expect(readdirSync(running.TMPDIR)).toEqual([]);
  });

  test.for([
    ['as it is', WORKFLOW],
    ['with a BOM and CRLF', `\uFEFF${WORKFLOW.replaceAll('\n', '\r\n')}`],
    ['in UTF-16 LE', Buffer.from(`\uFEFF${WORKFLOW}`, 'utf16le')],
    ['in UTF-16 BE with no BOM', Buffer.from(WORKFLOW, 'utf16le').swap16()],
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
      sidecars: [{ name: 'side', command: ['sleep', '600'] }],
    };
    expect(await run(t, template)).toMatchObject({
      code: 0,
      result: { outputs: { result: 'by a' } },
    });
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
    const running = startRun(
      t,
      shell("trap 'echo got TERM' TERM; echo up; while :; do sleep 0.1; done"),
    );
    for (const awaited of ['up', 'got TERM']) {
      await running.printed(`${awaited}\n`);
      // A terminal signals the whole group.
      process.kill(-running.pid, 'SIGINT');
    }
    expect(await finish(running)).toMatchObject({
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
    [WORKFLOW, ['--template', 'say', '--deadline', '30'], '--deadline: "30" is not a duration'],
    ['container:\n  command: [a\n  image: b\n', [], 'step.yaml: line 3, column'],
    ['container:\n  command: echo hi\n', [], 'step.yaml: container.command must be a list'],
    [
      Buffer.from('name: a\n# caf\xe9\n', 'latin1'),
      [],
      'step.yaml: line 2: the text is neither UTF-8 nor UTF-16',
    ],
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
