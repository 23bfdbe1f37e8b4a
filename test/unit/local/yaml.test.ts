import { expect, test } from 'vitest';
import { parseDocuments } from '../../../src/local/yaml.ts';

test.for([
  [
    'a:\n  b: ["\n    x;\n    y\n  "]\n  c: |\n    z\nd: 1',
    { a: { b: [' x; y '], c: 'z\n' }, d: 1 },
  ],
  ["- a: 'x\ny'\n  b:\n    plain\n    text\n- c", [{ a: 'x y', b: 'plain text' }, 'c']],
  ['a:\n  b: [\n  x,\ny]\n  "c": >\n    z\n  d: 1', { a: { b: ['x', 'y'], c: 'z\n', d: 1 } }],
  ['mode: 0644\nid: 12345678901234567890', { mode: 420, id: '12345678901234567890' }],
  ['a: &x {b: 1}\nc: {<<: *x}', { a: { b: 1 }, c: { b: 1 } }],
])('reads %j as Kubernetes does', ([text, value]) => {
  expect(parseDocuments('f', text)).toEqual([value]);
});

test.for([
  ['a:\u00A01\nb: 2', /^f: line 1, .*a no-break space/],
  ['a:\n  b: [x\n  c: y', /^f: line 2, .*a bracket that it doesn't close/],
  ['a: 1\na: 2', 'f: line 2, column 1: Map keys must be unique'],
  ['a: 1\nb: "x\n---\nc: "y"', /^f: line 2, .*Missing closing "quote/],
])('refuses %j with its line', ([text, cause]) => {
  expect(() => parseDocuments('f', text)).toThrow(cause);
});
