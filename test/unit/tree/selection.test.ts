import { posix } from 'node:path';
import { expect, test } from 'vitest';
import { judge } from '../../../src/tree/selection.ts';
import { seeded } from '../../support/process.ts';

const includes = (glob, name) => judge({ include: [glob], exclude: [] }, name);

test("a glob selects what Node's own matches, and all that is in such a folder", () => {
  const { below, pick } = seeded(5);
  const some = (items, most, glue) =>
    Array.from({ length: 1 + below(most) }, () => pick(items)()).join(glue);
  const piece = (items) => () =>
    some(
      items.map((item) => () => item),
      3,
      '',
    );
  const globPart = () => piece(['a', 'b', '*', '?', '[a-b]', '[!a]'])().replace(/\*+/g, '*');
  let selected = 0;
  for (let round = 0; round < 3000; round++) {
    const glob = `${some([globPart, globPart, () => '**'], 2, '/')}/${globPart()}`;
    const parts = some([piece(['a', 'b', 'c'])], 4, '/').split('/');
    const wanted = parts.some((_, end) =>
      posix.matchesGlob(parts.slice(0, end + 1).join('/'), glob),
    );
    expect(includes(glob, parts.join('/')) === 'yes', `${glob} ${parts}`).toBe(wanted);
    selected += wanted;
  }
  expect(selected).toBeGreaterThan(200);
});

test('a folder is entered only if something in it can match, and exclude wins', () => {
  expect(['a', 'b', 'a/.x', 'a/.x/y'].map((name) => includes('a/*', name))).toEqual([
    'inside',
    'no',
    'yes',
    'yes',
  ]);
  expect(judge({ include: ['a'], exclude: ['**/b'] }, 'a/b/c')).toBe('no');
});

test('a glob with many stars takes no longer than its length', () => {
  expect(includes(`${'*a'.repeat(100)}b`, 'a'.repeat(250))).toBe('no');
  expect(includes(`${'**/a/'.repeat(50)}b`, 'a/'.repeat(400))).toBe('inside');
});
