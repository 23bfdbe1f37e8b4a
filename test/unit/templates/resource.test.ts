import { expect, test } from 'vitest';
import { actionArguments } from '../../../src/templates/resource/action.ts';
import {
  parseConditions,
  parseExactly,
  unmetTerms,
} from '../../../src/templates/resource/conditions.ts';

const OBJECT = parseExactly(`{"status": {"phase": "Running", "ready": true, "done": 3, "none": null,
  "huge": 9007199254740993, "share": 0.5, "conditions": [{"type": "Complete"}]}}`);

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
])('the condition %j is %s', ([text, expected]) => {
  expect(unmetTerms(parseConditions(text, ''), OBJECT).length === 0).toBe(expected);
});

test('any one failure term fails the step, even if success is met', () => {
  const conditions = parseConditions(
    'status.ready',
    'status.done > 5, status.phase in (Running, Error)',
  );
  expect(() => unmetTerms(conditions, OBJECT)).toThrow(
    "failure condition '{status.phase in [Error Running]}' evaluated true",
  );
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
])('the condition %j is refused', (text) => {
  expect(() => parseConditions(text, '')).toThrow(`success condition '${text}' failed to parse: `);
  expect(() => parseConditions('', text)).toThrow(`fail condition '${text}' failed to parse: `);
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
