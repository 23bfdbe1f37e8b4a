import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { get, request } from '../support/cluster/api.ts';
import { EXECUTOR_RULES, testNamespace } from '../support/cluster/namespace.ts';
import { fixturePod, startPod } from '../support/cluster/pods.ts';
import { configMap, mainStepPod, resourceRules, workplace } from '../support/cluster/templates.ts';
import { isComplete, parameterOutputs, valuesOf } from '../support/task-result.ts';

const STATE = parameterOutputs({ state: { jsonPath: '{.data.state}' } });
const awaited = (conditions) => ({
  resource: { action: 'create', manifest: configMap('job', { state: 'new' }), ...conditions },
  outputs: STATE,
});

describe.concurrent.for(['v4.1', 'v3.5'])('the resource pod of a %s controller', (version) => {
  test('creates an object and reports its name, on a read-only root', async (t) => {
    const space = await testNamespace(t, resourceRules());
    const { phase, result } = await (
      await startPod(space, fixturePod(`${version}/resource`))
    ).ended();
    expect([phase, isComplete(result)]).toEqual(['Succeeded', true]);
    expect(await get(`${space.core}/configmaps/${valuesOf(result).p}`)).toMatchObject({
      metadata: { generateName: 'made-' },
    });
  });

  test('completes its result though the template archives logs, since it has no wait', async (t) => {
    const pod = mainStepPod(version, {
      resource: { action: 'create', manifest: configMap('a', { k: 'v' }) },
      outputs: parameterOutputs({ p: { jqFilter: '.data' } }),
      archiveLocation: { archiveLogs: true },
    });
    const { phase, result } = await (
      await startPod(await testNamespace(t, resourceRules()), pod)
    ).ended();
    expect([phase, isComplete(result), valuesOf(result)]).toEqual([
      'Succeeded',
      true,
      { p: '{"k":"v"}' },
    ]);
  });
});

describe.concurrent('resource', () => {
  test.for([15, 9])('gives up and completes its result on kill %i 1', async (signal, t) => {
    const pod = mainStepPod('v4.1', awaited({ successCondition: 'data.state = done' }));
    const step = await startPod(await testNamespace(t, resourceRules('watch')), pod);
    await step.printed('waiting: ');
    await step.kill('main', signal);
    const { codes, messages, result } = await step.ended();
    expect([codes.main, messages.main, isComplete(result)]).toEqual([
      64,
      'the step was told to stop before it was done',
      true,
    ]);
  });

  test('carries out every action', async (t) => {
    const { space, root, step } = await workplace(t, resourceRules());
    const stateAfter = async (resource, more) => {
      const { code, stderr, result } = await step({ resource, outputs: STATE, ...more }).ended;
      expect(code, stderr).toBe(0);
      return valuesOf(result).state;
    };
    const flags = ['cm', 'a'];
    const jsonPatch = '[{"op": "replace", "path": "/data/state", "value": "5"}]';
    writeFileSync(join(root, 'input'), configMap('a', { state: '6' }));
    const inputs = { artifacts: [{ name: 'm', path: join(root, 'input') }] };
    expect([
      await stateAfter({ action: 'apply', manifest: configMap('a', { state: '1' }) }),
      await stateAfter({ action: 'replace', manifest: configMap('a', { state: '2' }) }),
      await stateAfter({ action: 'patch', manifest: configMap('a', { state: '3' }) }),
      await stateAfter({
        action: 'patch',
        mergeStrategy: 'merge',
        flags,
        manifest: 'data: {state: "4"}',
      }),
      await stateAfter({ action: 'patch', mergeStrategy: 'json', flags, manifest: jsonPatch }),
      await stateAfter(
        { action: 'replace', manifestFrom: { artifact: { name: 'm' } } },
        { inputs },
      ),
      await stateAfter({ action: 'get', flags }),
      await stateAfter({ action: 'delete', flags }, { outputs: {} }),
      await stateAfter(
        { action: 'get', flags: [...flags, '--ignore-not-found'] },
        { outputs: parameterOutputs({ state: { jsonPath: '{.data.state}', default: 'gone' } }) },
      ),
    ]).toEqual(['1', '2', '3', '4', '5', '6', '6', undefined, 'gone']);
    expect(await get(`${space.core}/configmaps/a`)).toBeUndefined();
  });

  test('carries out every action on a manifest of several documents', async (t) => {
    const { space, step } = await workplace(t, resourceRules());
    const statesAfter = async (action, state) => {
      const documents = ['a', 'b'].map((name) => stringify(JSON.parse(configMap(name, { state }))));
      const manifest = ['\ufeff# Two objects\n', ...documents, ''].join('---\n');
      const { code, stderr } = await step({ resource: { action, manifest } }).ended;
      expect(code, stderr).toBe(0);
      const { items } = await get(`${space.core}/configmaps`);
      return items.flatMap(({ data }) => data.state ?? []).join();
    };
    expect([
      await statesAfter('create', '1'),
      await statesAfter('apply', '2'),
      await statesAfter('replace', '3'),
      await statesAfter('get', '4'),
      await statesAfter('delete', '5'),
    ]).toEqual(['1,1', '2,2', '3,3', '3,3', '']);
  });

  test('gives the default for an absent object, whatever is wrong with the filter', async (t) => {
    const { step } = await workplace(t, resourceRules());
    const { result } = await step({
      resource: { action: 'get', flags: ['cm', 'absent', '--ignore-not-found'] },
      outputs: parameterOutputs({ out: { jqFilter: '.a |', default: 'none' } }),
    }).ended;
    expect(valuesOf(result)).toEqual({ out: 'none' });
  });

  test('succeeds at once by a watch, and overlooks a failure between two polls', async (t) => {
    const { space, step } = await workplace(t, resourceRules('watch'));
    const { resource } = awaited({
      successCondition: 'data.state = done',
      failureCondition: 'data.state = bad',
    });
    const main = step({ resource }, { RESOURCE_STATE_CHECK_INTERVAL: '1h' });
    const set = (state) => request('PATCH', `${space.core}/configmaps/job`, { data: { state } });
    await main.printed('waiting: ');
    await set('busy');
    await main.printed('data.state is \\"busy\\"');
    await set('bad');
    await set('done');
    expect((await main.ended).code).toBe(0);
  });

  test('reads an output that is written just after the success', async (t) => {
    const { space, step } = await workplace(t, resourceRules('watch'));
    const { resource } = awaited({ successCondition: 'data.state = done' });
    const outputs = parameterOutputs({ end: { jsonPath: '{.data.end}' } });
    const main = step({ resource, outputs });
    await main.printed('waiting: ');
    // Long enough for a watch to begin, and far shorter than the time between polls.
    await sleep(300);
    main.kill('SIGSTOP');
    for (const data of [{ state: 'done' }, { end: 'noon' }]) {
      await request('PATCH', `${space.core}/configmaps/job`, { data });
    }
    main.kill('SIGCONT');
    expect(valuesOf((await main.ended).result)).toEqual({ end: 'noon' });
  });

  test('reads outputs as kubectl and gojq do', async (t) => {
    const { step } = await workplace(t, resourceRules());
    const cases = [
      [{ jsonPath: 'name={.metadata.name} {.data.absent}' }, 'name=a '],
      [{ jsonPath: '{.data.a\\.json}' }, '{"z": "<b>", "a": [9007199254740993, 2]}'],
      [
        { jqFilter: '.data["a.json"] | fromjson' },
        '{"a":[9007199254740993,2],"z":"\\u003cb\\u003e"}',
      ],
      [{ jqFilter: '.data.text, null, 1 # a comment' }, 'two\nlines\nnull\n1'],
      [{ jqFilter: '[.metadata.managedFields, $ENV.ARGO_POD_NAME]' }, '[null,null]'],
      [{ jqFilter: 'empty' }, ''],
      [{ jqFilter: '{a: .kind == "x", b: if true then 1 end}' }, '{"a":false,"b":1}'],
      [
        {
          jqFilter:
            '[pick(.kind), (-1 | abs), (" a " | trim), add(1, 2), skip(1; 3, 4), ("xax" | trimstr("x")), ("true" | toboolean)]',
        },
        '[{"kind":"ConfigMap"},1,"a",3,4,"a",true]',
      ],
    ];
    const data = { 'a.json': cases[1][1], text: ' two\nlines' };
    const outputs = parameterOutputs(
      Object.fromEntries(cases.map(([source], index) => [`p${index}`, source])),
    );
    outputs.parameters.push({ name: 'fixed', value: 'as declared' });
    const { result } = await step({
      resource: { action: 'create', manifest: configMap('a', data) },
      outputs,
    }).ended;
    expect(Object.values(valuesOf(result))).toEqual([
      ...cases.map(([, value]) => value),
      'as declared',
    ]);
  });

  test('creates nothing for a template with a mistake, and names the mistake', async (t) => {
    const { space, step } = await workplace(t, resourceRules());
    const filter = (source) => ({ outputs: parameterOutputs({ out: source }) });
    for (const [change, message] of [
      [filter({ jsonPath: '{.a' }), /output parameter "out": .*unclosed action/],
      [filter({ jqFilter: '.a |' }), /output parameter "out": jqFilter: unexpected EOF/],
      [filter({ jqFilter: 'nope' }), /output parameter "out": .*function not defined: nope/],
      [awaited({ successCondition: 'a >= 1' }), /success condition 'a >= 1' failed to parse/],
      [awaited({ action: 'delete' }), /outputs are not supported for delete action/],
      [awaited({ manifest: '' }), /Must provide at least one of flags or manifest/],
    ]) {
      const { code, stderr, result } = await step({ ...awaited(), ...change }).ended;
      expect([code, stderr, isComplete(result)]).toEqual([
        64,
        expect.stringMatching(message),
        true,
      ]);
    }
    expect(await get(`${space.core}/configmaps/job`)).toBeUndefined();
  });

  test('explains what fails in or after the action', async (t) => {
    const { step } = await workplace(t, resourceRules());
    const create = (manifest, more) =>
      step({ resource: { action: 'create', manifest }, ...more }).ended;
    const secret = '{apiVersion: v1, kind: Secret, metadata: {name: s}}';
    expect((await create(secret)).stderr).toMatch(/Error: no more retries .*secrets is forbidden/);
    expect(
      (await create(`${configMap('a')}\n${configMap('b')}`, { outputs: STATE })).stderr,
    ).toContain('conditions and outputs need exactly one object');
    const outputs = parameterOutputs({ out: { jsonPath: '{.data.k[0]}' } });
    const { code, stderr } = await create(configMap('c', { k: 'hunter2' }), { outputs });
    expect([code, stderr]).toEqual([
      64,
      expect.stringMatching(/output parameter "out": .*not array or slice/),
    ]);
    expect(stderr).not.toContain('hunter2');
  });

  test('runs kubectl again after an error that TRANSIENT_ERROR_PATTERN names', async (t) => {
    const { space, step } = await workplace(t, resourceRules());
    const main = step(
      { resource: { action: 'get', flags: ['cm', 'late'] } },
      { TRANSIENT_ERROR_PATTERN: '(?i)NOT found' },
    );
    await main.printed('will be run again');
    main.kill('SIGSTOP');
    await request('POST', `${space.core}/configmaps`, { metadata: { name: 'late' } });
    main.kill('SIGCONT');
    expect((await main.ended).code).toBe(0);
  });

  test('needs only the verb of its action where nothing is read', async (t) => {
    const rules = [
      ...EXECUTOR_RULES,
      { apiGroups: [''], resources: ['configmaps'], verbs: ['create'] },
    ];
    const { step } = await workplace(t, rules);
    expect((await step({ resource: awaited().resource }).ended).code).toBe(0);
  });

  test('finds the URL of a kind whose plural follows no rule', async (t) => {
    const { step } = await workplace(t, resourceRules());
    const manifest = '{apiVersion: v1, kind: Endpoints, metadata: {name: e}}';
    expect(
      (
        await step({ resource: { action: 'create', manifest, successCondition: 'metadata.uid' } })
          .ended
      ).code,
    ).toBe(0);
  });
});

// With the watch, a second poll would come too late.
describe.concurrent.for([
  ['a watch', ['watch'], '1h'],
  ['polls', [], '100ms'],
])('conditions, by %s,', ([, verbs, interval]) => {
  async function waiting(t) {
    const { space, step } = await workplace(t, resourceRules(...verbs));
    const conditions = {
      successCondition: 'data.state = done, data.extra',
      failureCondition: 'data.state in (lost, bad)',
    };
    const main = step(awaited(conditions), {
      RESOURCE_STATE_CHECK_INTERVAL: interval,
      ARGOEXEC_RESOURCE_WATCH: 'true',
    });
    const path = `${space.core}/configmaps/job`;
    const set = (data) => request('PATCH', path, { data });
    await main.printed('data.extra is missing');
    await set({ state: 'busy' });
    await main.printed('data.state is \\"busy\\"');
    return { main, path, set };
  }

  test('succeed when all terms are met, and log each finding once', async (t) => {
    const { main, set } = await waiting(t);
    await set({ state: 'done', extra: '' });
    const { code, result, stderr } = await main.ended;
    expect([code, valuesOf(result)]).toEqual([0, { state: 'done' }]);
    expect(stderr.match(/data.extra is missing/g)).toHaveLength(1);
  });

  test('fail on a failure term', async (t) => {
    const { main, set } = await waiting(t);
    await set({ state: 'lost' });
    const { code, result, stderr } = await main.ended;
    expect([code, isComplete(result)]).toEqual([64, true]);
    expect(stderr).toContain(
      "Error: failure condition '{data.state in [bad lost]}' evaluated true",
    );
  });

  test('fail when the object is deleted', async (t) => {
    const { main, path } = await waiting(t);
    await request('DELETE', path);
    expect((await main.ended).stderr).toContain(
      'Error: The resource has been deleted while its status',
    );
  });
});
