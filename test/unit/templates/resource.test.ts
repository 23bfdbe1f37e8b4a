import { expect, test } from 'vitest';
import { actionArguments } from '../../../src/templates/resource/action.ts';
import { failedClause, parseConditions } from '../../../src/templates/resource/conditions.ts';
import { namespaceIn } from '../../../src/templates/resource/own.ts';
import { isFixed } from '../../../src/templates/resource/parameters.ts';
import { reasonOfFailure } from '../../../src/templates/resource/reason.ts';
import { parseExactly } from '../../../src/templates/resource/target.ts';

const OBJECT = parseExactly(`{"status": {"phase": "Running", "ready": true, "done": 3, "none": null,
  "huge": 9007199254740993, "share": 0.5, "conditions": [{"type": "Complete"}]}}`);

const NEVER = new AbortController().signal;
const subject = (isSecret = false) => ({ state: { value: OBJECT, at: '' }, isSecret });

async function obstacles(text, isSecret) {
  const { success } = await parseConditions(text, '');
  const found = await Promise.all(success.map((each) => each.obstacle(subject(isSecret), NEVER)));
  return found.filter(Boolean);
}

test.for([
  ['status.phase = Running', true],
  ['status.phase==Done', false],
  ['status.phase in (Done, Running)', true],
  ['status.phase notin(Done,Running)', false],
  ['status.absent != x, status.absent notin (x), !status.absent', true],
  ['status.absent =', false],
  ['status.absent < 1', false],
  ['status.none, status.none =', true],
  ['status.ready = true, status.share = 0.5', true],
  ['status.done > 2, status.done < 4, status.phase in (a, b, Running)', true],
  ['status.done > 3', false],
  ['status.phase > 0', false],
  ['status.huge > 9007199254740992, status.huge = 9007199254740993', true],
  ['status.conditions.0.type = Complete', true],
  ['status.conditions.1', false],
  ['status.conditions.length', false],
  ['status.constructor', false],
  ['expr: any(status.conditions, .type == "Complete")', true],
  [' Expr:\n  status.done % 2 == 1 && status.share < 1\n', true],
  ['expr: status.huge == 9007199254740993 && status.huge != 9007199254740992', true],
  ['expr: status.absent > 0', false],
  ['expr: status.absent != "x"', false],
  ['expr: !(status.absent == "x" || status.done == 0)', false],
  ['expr: all(status.absent, .ok)', false],
  ['expr: len(spec.absent.deeper) == 0', false],
  ['expr: status.conditions[1].type != "x"', false],
  ['expr: find(status.conditions, .type == "Ready").status != "True"', false],
  ['expr: status?.absent?.count > 0', false],
  ['expr: status.absent > 0 || status.ready', true],
  ['expr: !(status.absent > 0 && status.done == 0)', true],
  ['expr: (status.absent ?? 0) < 1 && (spec.a.b ?? status.none ?? true)', true],
  ['expr: status.absent == nil && nil == status.none && status.done != nil', true],
  ['expr: let a = status.absent; a == nil', true],
  ['expr: none(status.conditions, .reason == "Broken")', true],
  ['expr: any(status.conditions, .reason != "Broken")', false],
  ['expr: $env.status.ready && $env.report == nil', true],
])('the condition %j is %s', async ([text, expected]) => {
  expect((await obstacles(text)).length === 0).toBe(expected);
});

test('any one failure term fails the step, even if success is met', async () => {
  const conditions = await parseConditions(
    'status.ready',
    'status.done > 5, status.phase in (Running, Error)',
  );
  expect((await failedClause(conditions, subject(), NEVER)).text).toBe(
    '{status.phase in [Error Running]}',
  );
});

test("an expression says which field it waits for, and never quotes a Secret's value", async () => {
  expect(await obstacles('expr: spec.a.b > 1')).toEqual(['spec.a.b is missing (1:1)']);
  await expect(obstacles('expr: int(status.phase) > 1')).rejects.toThrow(
    /failed to evaluate.*Running/,
  );
  await expect(obstacles('expr: int(status.phase) > 1', true)).rejects.not.toThrow('Running');
});

test.for([
  'a >= 1',
  'a > b',
  'a = "b"',
  'a = b && c = d',
  'a,',
  'a in b',
  'a in (b',
  'a.#(b=c).d = e',
  'expr:',
  'expr: staus.ready',
  'expr: status.phase = "Done"',
  'expr: "Done"',
  'expr: status.ready || 1 + "a" > 2',
])('the condition %j is refused', async (text) => {
  await expect(parseConditions(text, '')).rejects.toThrow(
    `success condition '${text}' failed to parse: `,
  );
  await expect(parseConditions('', text)).rejects.toThrow(
    `fail condition '${text}' failed to parse: `,
  );
});

test.for([
  ['apply', '', ['--server-side'], 'kind: A', 'apply --server-side -f F -o json'],
  ['get', '', ['cm', 'x'], '', 'get cm x -o json'],
  ['delete', '', [], 'kind: A', 'delete --ignore-not-found -f F -o name'],
  ['patch', 'merge', ['-n', 'x'], 'kind: A', 'patch --type merge --patch-file F -n x -f F -o json'],
  ['patch', 'merge', ['cm', 'x'], 'data: {}', 'patch --type merge --patch-file F cm x -o json'],
  ['patch', 'merge', ['cm', 'x'], '# nothing', 'patch --type merge --patch-file F cm x -o json'],
  ['patch', 'json', ['cm', 'x'], '[]', 'patch --type json --patch-file F cm x -o json'],
])('%s %s with %j and %j', ([action, mergeStrategy, flags, manifest, expected]) => {
  expect(actionArguments({ action, mergeStrategy, flags }, 'F', manifest).join(' ')).toBe(expected);
});

test.for([
  [
    { conditions: [{ type: 'Failed', status: 'True', reason: 'Limit', message: 'a\nb' }] },
    'Limit: a b',
  ],
  [{ conditions: [{ type: 'Failed', status: 'False', reason: 'Fine' }] }, ''],
  [{ conditions: [{ type: 'Succeeded', status: 'False', reason: 'Timeout' }] }, 'Timeout'],
  [{ applicationState: { state: 'FAILED', errorMessage: 'driver died' } }, 'driver died'],
  [
    { containerStatuses: [{ state: { terminated: { exitCode: 137, reason: 'OOMKilled' } } }] },
    'OOMKilled',
  ],
  [{ message: 'no quota', conditions: { odd: 1 }, reason: 5 }, 'no quota'],
  ['Failed', ''],
])('the reason in the status %j is %j', ([status, expected]) => {
  expect(reasonOfFailure({ status })).toBe(expected);
});

test.for([
  [{ jsonPath: '{.metadata.namespace}/{ .metadata.name }' }, true],
  [{ jqFilter: '.metadata.uid' }, true],
  [{ jsonPath: '{.metadata.name} {.status.phase}' }, false],
  [{ jsonPath: '{.metadata.names}' }, false],
  [{ jqFilter: '.metadata.name + .status.phase' }, false],
])('that %j never changes is %s', ([valueFrom, expected]) => {
  expect(isFixed({ json: { value: { valueFrom }, at: '' } })).toBe(expected);
});

test.for(['-n a', '-na', '-n=a', '--namespace a', '-n b --validate=false --namespace=a'])(
  'the flags %s name a namespace',
  (flags) => {
    expect(namespaceIn(flags.split(' '))).toBe('a');
  },
);
