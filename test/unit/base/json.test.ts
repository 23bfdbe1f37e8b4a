import { expect, test } from 'vitest';
import { field, textOf } from '../../../src/base/json.ts';

test('field() looks at the one member, and never lists the others', () => {
  const value = new Proxy({ wanted: 'yes' }, { ownKeys: () => expect.unreachable() });
  expect(textOf(field({ value, at: 'it' }, 'wanted'))).toBe('yes');
});

test.for(['constructor', '__proto__', 'toString'])('field() finds no inherited %s', (name) => {
  expect(field({ value: {}, at: 'it' }, name).value).toBeUndefined();
});
