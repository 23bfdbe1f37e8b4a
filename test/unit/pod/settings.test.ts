import { globSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { isSwitchedOn, readFeatures, SETTINGS, variableOf } from '../../../src/pod/settings.ts';
import { readsMessage, readTemplate } from '../../../src/pod/template.ts';

/** How our own programs talk to each other. */
const INTERNAL = /^ARGOEXEC_(LAUNCHER|FULL_PROGRAM|AFTER_KILL|KEPT_.*|CACHE_.*)$/;
const variablesIn = (text) => [...new Set(text.match(/ARGOEXEC_[A-Z_]+/g))].sort();
const known = SETTINGS.map(({ name }) => variableOf(name)).sort();

test('the manual has a row for each setting, with its default, and for no other', () => {
  const page = readFileSync('docs/settings.md', 'utf8');
  expect(variablesIn(page)).toEqual(known);
  for (const { name, scope, fallback } of SETTINGS) {
    const row =
      page.split('\n').find((line) => line.startsWith(`| \`${variableOf(name)}\``)) ?? name;
    expect(row.includes(`\`argoexec-ts/${name}\``), row).toBe(scope !== 'executor');
    if (fallback !== '') expect(row).toContain(`| \`${fallback}\` |`);
  }
});

test('the source names no variable of ours that the table lacks', () => {
  const source = globSync('src/**/*.ts').map((file) => readFileSync(file, 'utf8'));
  const unknown = variablesIn(source.join()).filter((name) => !known.includes(name));
  expect(unknown.filter((name) => !INTERNAL.test(name))).toEqual([]);
});

test.for(['true', 'True', 'TRUE', ' true\r\n'])('%j switches a setting on', (text) => {
  const env = (name) => (/STATS|CLONE/.test(name) ? text : '');
  expect(readFeatures(env, readTemplate({ value: {}, at: 'template' })).stats).toBe(true);
  expect(isSwitchedOn(env, 'git-clone-in-place')).toBe(true);
});

test('any other word is refused by name, and not read as off', () => {
  expect(() => isSwitchedOn(() => 'yes', 'git-clone-in-place')).toThrow(
    'ARGOEXEC_GIT_CLONE_IN_PLACE: "yes" is neither true nor false',
  );
});

test.for([
  ['lastRetry.message endsWith "x"', true],
  ['asInt(lastRetry.exitCode) > 1 && lastRetry["message"] != ""', true],
  ['lastRetry.status == "Error" || lastRetry.duration < 5', false],
  ['', false],
])('whether %j reads the message is %s', ([expression, reads]) => {
  expect(readsMessage(expression)).toBe(reads);
});
