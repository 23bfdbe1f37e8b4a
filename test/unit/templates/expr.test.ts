import { readFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { BUILTINS } from '../../../src/templates/expr/builtins.ts';
import { compile, compileAsync } from '../../../src/templates/expr/expr.ts';
import { toJson } from '../../../src/templates/expr/format.ts';
import { takes } from '../../../src/templates/expr/signature.ts';
import { ExprError } from '../../../src/templates/expr/tokens.ts';
import { seeded } from '../../support/process.ts';

const data = ['in/a.pdf', 'in/bé.csv', 'out/long.pdf'];
const evaluate = (source, budget) => toJson(compile(source, ['data'], { budget })({ data }));
const [, ...recorded] = readFileSync('test/fixtures/expr.tsv', 'utf8')
  .trimEnd()
  .split('\n')
  .map((line) => line.split('\t'));

test('gives what the Go implementation gives', () => {
  expect(recorded.length).toBeGreaterThan(100);
  expect(recorded.map(([source]) => [source, evaluate(source)])).toEqual(recorded);
});

test('has a recorded case and a place in the docs for every built-in', () => {
  const docs = readFileSync('docs/expr.md', 'utf8');
  const names = [...BUILTINS.keys()];
  expect(names.filter((name) => !recorded.some(([source]) => source.includes(`${name}(`)))).toEqual(
    [],
  );
  expect(names.filter((name) => !docs.includes(`\`${name}\``))).toEqual([]);
});

test.for([
  ['false && other', 'unknown name other (1:10)'],
  ['data\n  | sprig(1)', 'unknown name sprig (2:5)'],
  ['#', 'unknown name #'],
  ['filter(data, true) + #', 'unknown name #'],
  ['now().GobEncode()', 'the method GobEncode is not supported'],
  ['b"\\u00e9"', 'invalid char escape'],
  ['len()', 'not enough arguments to call len'],
  ['data +', 'unexpected end of the expression'],
  ['data data', 'unexpected token "data"'],
  ['"open', 'literal not terminated'],
  ['"\\d"', 'invalid char escape'],
  ['9223372036854775808', 'invalid integer literal'],
])('refuses %j before it runs', ([source, message]) => {
  expect(() => compile(source, ['data'])).toThrow(message);
});

test.for([
  ['data[3]', 'index out of range: 3'],
  ['data.constructor', 'cannot fetch constructor from array'],
  ['1 + "a"', 'invalid operation: int + string (1:3)'],
  ['1 % 0', 'integer divide by zero'],
  ['filter(data, #)', 'filter: expected a bool, got string'],
  ['int("x")', '"x" is not an int'],
  ['"a" matches "("', 'missing closing )'],
  ['fromJSON("{hunter2")', 'fromJSON: the text is not valid JSON (1:1)'],
  ['1 / 0', "JSON can't hold +Inf"],
  ['now().Month() == 8', 'invalid operation: time.Month == int'],
  ['data.Year()', 'array has no method Year'],
  ['date("2023-02-30")', '"2023-02-30" is not a date such as'],
  ['duration("1d")', '"1d" is not a duration such as'],
  ['timezone("Europe/Zürich")', 'unknown time zone "Europe/Zürich"'],
  ['1..2000000', 'memory budget exceeded'],
  ['repeat("ab", 100000000)', 'memory budget exceeded'],
])('explains why %j fails', ([source, message]) => {
  expect(() => evaluate(source)).toThrow(message);
});

test.for([
  'map(1..900, map(1..900, map(1..900, #)))',
  'reduce(1..60, #acc + #acc, "x")',
  'string(reduce(1..60, [#acc, #acc], 1))',
  'let a = reduce(1..60, [#acc, #acc], 1); a == a',
  'let s = repeat("a", 200000); map(1..2000, upper(s))',
])('ends %j at its budget', (source) => {
  expect(() => evaluate(source, 200_000)).toThrow('memory budget exceeded');
});

test.for([
  ['count(1..300, count(1..300, # > 0) > 0)', '300'],
  ['let s = repeat("a", 20000); count(1..2000, upper(s) != s)', '2000'],
  ['len(reduce(1..2000, #acc + "abcdefgh", ""))', '16000'],
])('runs %j, which does much but holds little', ([source, result]) => {
  expect(evaluate(source, 10_000)).toBe(result);
});

/** How many pauses a run makes, up to `most`. */
async function pausesIn(source, most) {
  const stop = new AbortController();
  let [pauses, hasEnded] = [0, false];
  const run = compileAsync(source, [])({}, stop.signal).finally(() => (hasEnded = true));
  run.catch(() => {});
  for (; pauses < most; pauses++) {
    await nextTurn();
    if (hasEnded) return run.then(() => pauses);
  }
  stop.abort();
  return pauses;
}

test.for([
  'let a = 1..20000; count(1..2000, [#] in a)',
  'let a = 1..20000; count(1..2000, a == a)',
  'let a = 1..20000; count(1..2000, len(a[1:]) > 0)',
  'let s = repeat("a", 200000); count(1..2000, s contains "b")',
  'let s = repeat("a", 200000); count(1..2000, s startsWith s)',
  'let s = repeat("a", 200000); count(1..2000, s < s)',
  'let s = repeat("a", 200000); count(1..2000, s matches "b")',
  'let s = repeat("a", 200000); count(1..2000, s[0] > 0)',
  'let s = repeat("a", 200000); count(1..2000, len(s) > 0)',
])('pauses for what the operator reads in %j', async (source) => {
  expect(await pausesIn(source, 20)).toBe(20);
});

test('searches one long array for each item of another in linear time', async () => {
  const source = 'let have = map(1..50000, string(#)); all(reverse(have), # in have)';
  expect(await pausesIn(source, 100)).toBeLessThan(40);
});

test('lets timers run during a long expression, and ends it when told to', async () => {
  const run = compileAsync('let a = 1..300000; count(a, [-#] in a)', []);
  await expect(run({}, AbortSignal.timeout(10))).rejects.toThrow('aborted due to timeout');
});

test("calls the caller's functions, with or without a prefix", () => {
  const functions = {
    twice: takes(1, 1, (n) => n * 2n),
    'text.wrap': takes(1, 1, (s) => `(${s})`),
  };
  const run = (source) => compile(source, ['n'], { functions })({ n: 4n });
  expect(run('text.wrap(n | twice())[:2]')).toBe('(8');
  expect(() => run('text.warp(n)')).toThrow('unknown name text.warp (1:1)');
  expect(() => run('twice()')).toThrow('not enough arguments to call twice');
});

test('matches a pattern that would backtrack for ever', () => {
  expect(evaluate('repeat("a", 5000) + "!" matches "^(a+)+$"')).toBe('false');
});

test('gives a value or an error with a place, whatever the text', () => {
  const random = seeded(7);
  const pieces = recorded.flatMap(([source]) => source.split(/(?<=[ (])/));
  for (let round = 0; round < 3000; round++) {
    const source = Array.from({ length: 1 + random.below(5) }, () => random.pick(pieces)).join(' ');
    try {
      expect(compile(source, ['data'], { budget: 10_000 })({ data }), source).toBeDefined();
    } catch (error) {
      expect(error, source).toBeInstanceOf(ExprError);
    }
  }
});
