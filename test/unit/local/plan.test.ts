import { describe, expect, test } from 'vitest';
import { plan } from '../../support/local-run.ts';

const named = (values) => Object.entries(values).map(([name, value]) => ({ name, value }));
const declared = (...names) => ({ parameters: names.map((name) => ({ name })) });
const echo = (...args) => ({ container: { command: ['echo'], args } });
const workflow = (spec, kind = 'Workflow', name = 'flow') => ({ kind, metadata: { name }, spec });
const SAY = { name: 'say', inputs: declared('text'), ...echo('{{inputs.parameters.text}}') };
const call = (name, text, more) => ({
  name,
  template: 'say',
  arguments: { parameters: named({ text }) },
  ...more,
});

describe('tags', () => {
  const fill = (t, text, options) =>
    plan(t, { inputs: { parameters: named({ n: 21 }) }, ...echo(text) }, options).main.args[0];

  test.for([
    ['{{inputs.parameters}}', '[{"name":"n","value":"21"}]'],
    ['{{retries}} {{workflow.namespace}} {{pod.name}} {{workflow.name}}', '0 default local local'],
    ['{{=asInt(inputs.parameters.n) * 2}}', '42'],
    ['{{= asInt(retries) + 1 }}', '1'],
    ['{{=inputs.parameters.other ?? "none"}}', 'none'],
    [
      '{{ .Values.x }} {{name}} {"a":{"b":{{inputs.parameters.n}}}}',
      '{{ .Values.x }} {{name}} {"a":{"b":21}}',
    ],
    ['open {{ and no more', 'open {{ and no more'],
  ])('%s gives %s', ([text, wanted], t) => expect(fill(t, text)).toBe(wanted));

  test('each run has a new UID', (t) => {
    const uid = fill(t, '{{workflow.uid}}');
    expect(uid).toMatch(/^[\da-f-]{36}$/);
    expect(fill(t, '{{workflow.uid}}')).not.toBe(uid);
  });

  test('--set gives any variable, and the fields of an item', (t) => {
    const variables = { retries: '2', item: '{"os":"linux"}', 'steps.a-b.outputs.result': 'x' };
    const text = '{{retries}} {{item.os}} {{=steps["a-b"].outputs.result}} {{workflow.namespace}}';
    expect(fill(t, text, { variables, namespace: 'team' })).toBe('2 linux x team');
  });

  test.for([
    ['{{workflow.parameters.x}}', 'give it with -p x=VALUE'],
    ['{{item}}', 'give it with --set item=VALUE'],
    ['{{=item + "x"}}', 'give it with --set item=VALUE'],
    ['{{=tasks.a.outputs.result}}', 'give it with --set tasks.a.outputs.result=VALUE'],
    ['{{inputs.parameters.m}}', '{{inputs.parameters.m}}: the template declares no such thing'],
    ['{{=1 +}}', "can't evaluate {{=1 +}}"],
    ['{{=sprig.genCA("a", 1)}}', 'genCA'],
  ])('%s is refused', ([text, cause], t) => expect(() => fill(t, text)).toThrow(cause));

  test('a misspelt -p is an error, and a --set that nothing uses is a warning', (t) => {
    expect(() => fill(t, 'a', { parameters: { mispelt: '1' } })).toThrow(
      'the step has no parameter "mispelt"; it has "n"',
    );
    expect(
      plan(t, echo('{{retries}}'), { variables: { retries: '1', retrys: '2' } }).warnings,
    ).toEqual(['--set: the step doesn\'t use "retrys"']);
  });

  test("a tag that only the controller needs doesn't stop the step", (t) => {
    const metrics = { prometheus: [{ gauge: { value: '{{outputs.parameters.x}}' } }] };
    expect(plan(t, { ...echo('a'), metrics }).main.args).toEqual(['a']);
  });
});

describe('--task', () => {
  const tasks = [
    call('plain', '{{inputs.parameters.topic}}!'),
    call('items', '{{item.os}}', { withItems: [{ os: 'linux' }, { os: 'windows' }] }),
    call('sequence', '{{item}}', { withSequence: { start: '7', end: '9', format: 'n%02d' } }),
    call('param', '{{item}}', { withParam: '{{tasks.plain.outputs.result}}' }),
    call('own', '{{tasks.name}}'),
    call('after', '{{tasks.plain.outputs.result}}'),
    { name: 'inline', inline: echo('in place') },
    { name: 'nested', template: 'inner', arguments: { parameters: named({ word: 'deep' }) } },
  ];
  const flow = workflow({
    entrypoint: 'all',
    arguments: { parameters: named({ topic: 'news' }) },
    templates: [
      { name: 'all', inputs: declared('topic'), dag: { tasks } },
      {
        name: 'inner',
        inputs: declared('word'),
        steps: [[call('leaf', '{{inputs.parameters.word}}')]],
      },
      SAY,
    ],
  });
  const result = { 'tasks.plain.outputs.result': '["a", "b"]' };

  test.for([
    ['plain', {}, 'news!'],
    ['plain', { parameters: { topic: 'rain' } }, 'rain!'],
    ['plain', { parameters: { text: 'mine' } }, 'mine'],
    ['items', {}, 'linux'],
    ['items', { variables: { item: '{"os":"plan9"}' } }, 'plan9'],
    ['sequence', {}, 'n07'],
    ['param', { variables: result }, 'a'],
    ['after', { variables: result }, '["a", "b"]'],
    ['after', { parameters: { text: 'mine' } }, 'mine'],
    ['own', {}, 'own'],
    ['inline', {}, 'in place'],
    ['nested.leaf', {}, 'deep'],
  ])('%s with %j gives %s', ([task, options, wanted], t) => {
    expect(plan(t, flow, { task, ...options }).main.args).toEqual([wanted]);
  });

  test.for([
    [undefined, 'choose a task with --task: "plain", "items"'],
    ['nested', 'choose a task with --task: "nested.leaf"'],
    ['plane', 'template "all" has no task "plane": it has "plain"'],
    ['after', 'give it with --set tasks.plain.outputs.result=VALUE'],
  ])('%s is refused, with the way on', ([task, cause], t) => {
    expect(() => plan(t, flow, { task })).toThrow(cause);
  });
});

describe('templates in other files', () => {
  const spec = {
    entrypoint: 'say',
    arguments: { parameters: named({ text: 'its own' }) },
    templates: [SAY],
  };
  const library = workflow(spec, 'WorkflowTemplate', 'lib');
  const submit = (more) => workflow({ workflowTemplateRef: { name: 'lib' }, ...more });

  test("a Workflow's arguments win over those of its workflowTemplateRef", (t) => {
    const files = { 'deep/lib.yml': library, 'chart.yaml': 'a: {{ .Values.b }}: [' };
    expect(plan(t, submit(), { files }).main.args).toEqual(['its own']);
    const given = submit({ arguments: { parameters: named({ text: 'given' }) } });
    expect(plan(t, given, { files }).main.args).toEqual(['given']);
  });

  test('a templateRef may have cluster scope', (t) => {
    const templateRef = { name: 'lib', template: 'say', clusterScope: true };
    const flow = workflow({
      templates: [{ name: 'all', steps: [[call('a', 'far', { templateRef })]] }],
    });
    const files = { 'a.json': { ...library, kind: 'ClusterWorkflowTemplate' } };
    expect(plan(t, flow, { task: 'a', files }).main.args).toEqual(['far']);
  });

  test.for([
    [{}, 'found no WorkflowTemplate "lib": give its file or folder with -f'],
    [{ 'lib.yaml': 'kind: [' }, /skipped \S*lib.yaml: line 1/],
    [{ 'a.yaml': library, 'b.yaml': library }, /is in \S*a.yaml and in \S*b.yaml/],
  ])('one that is missing or ambiguous is named (%#)', ([files, cause], t) => {
    expect(() => plan(t, submit(), { files })).toThrow(cause);
  });
});

describe('the environment', () => {
  const files = {
    'secrets/db/user': 'me',
    'secrets/db/password': 'p$(user)\n',
    'map.yaml': { kind: 'ConfigMap', metadata: { name: 'map' }, data: { size: '3' } },
  };
  const envOf = (t, fields) =>
    Object.fromEntries(plan(t, { container: { command: ['env'], ...fields } }, { files }).main.env);
  const from = (name, valueFrom) => ({ name, valueFrom });

  test('comes from Secrets, ConfigMaps, the pod and its limits', (t) => {
    const env = [
      from('A', { secretKeyRef: { name: 'db', key: 'password' } }),
      from('B', { configMapKeyRef: { name: 'map', key: 'size' } }),
      from('C', { secretKeyRef: { name: 'absent', key: 'k', optional: true } }),
      from('D', { fieldRef: { fieldPath: 'metadata.namespace' } }),
      from('E', { resourceFieldRef: { resource: 'limits.memory', divisor: '1Mi' } }),
      from('F', { resourceFieldRef: { resource: 'requests.cpu' } }),
      { name: 'G', value: '$(DB_user)' },
    ];
    const envFrom = [
      { prefix: 'DB_', secretRef: { name: 'db' } },
      { configMapRef: { name: 'map' } },
    ];
    const resources = { limits: { memory: '1.5Gi', cpu: '250m' } };
    expect(envOf(t, { env, envFrom, resources })).toEqual({
      DB_user: 'me',
      DB_password: 'p$(user)\n',
      size: '3',
      A: 'p$(user)\n',
      B: '3',
      D: 'default',
      E: '1536',
      F: '1',
      G: 'me',
    });
  });

  test.for([
    [{ name: 'db', key: 'token' }, 'variable "A": the Secret "db" has no key "token"'],
    [
      { name: 'other', key: 'k' },
      /found no Secret "other": put each key at \S*secrets\/other\/KEY/,
    ],
    [{ name: '../secrets/db', key: 'user' }, 'found no Secret'],
  ])('names a missing Secret or key (%#)', ([secretKeyRef, cause], t) => {
    expect(() => envOf(t, { env: [from('A', { secretKeyRef })] })).toThrow(cause);
  });

  test('warns of a key whose one line ends in a newline', (t) => {
    const container = { command: ['env'], envFrom: [{ secretRef: { name: 'db' } }] };
    expect([...plan(t, { container }, { files }).objects.warnings]).toEqual([
      expect.stringContaining('db/password has a newline'),
    ]);
  });

  test('takes templateDefaults and podSpecPatch', (t) => {
    const podSpecPatch =
      'containers: [{name: main, env: [{name: B, value: "{{workflow.name}}"}]}, {name: wait}]';
    const templateDefaults = {
      container: { env: named({ A: 'a', B: 'b' }) },
      script: { image: 'x' },
    };
    const { pod, main } = plan(
      t,
      workflow({ podSpecPatch, templateDefaults, templates: [{ name: 'a', ...echo() }] }),
    );
    expect([pod.containers.length, Object.fromEntries(main.env)]).toEqual([
      1,
      { A: 'a', B: 'flow' },
    ]);
  });
});
