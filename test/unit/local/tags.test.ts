import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { SPRIG } from '../../../src/local/tags/sprig.ts';
import { plan } from '../../support/local-run.ts';
import { TAGS, workflowWith } from '../../support/tags.ts';

test.for(TAGS)('%s is filled in as by the controller', ([tag, text], t) => {
  expect(plan(t, workflowWith([tag]), { task: 'one' }).main.args).toEqual([text]);
});

test('each Sprig function has an example, and is in the manual', () => {
  const [examples, manual] = [TAGS.join(), readFileSync('docs/run.md', 'utf8').split(/[\s`]/)];
  const isCovered = (name) => examples.includes(`sprig.${name}(`) && manual.includes(name);
  expect(Object.keys(SPRIG).filter((name) => !isCovered(name))).toEqual([]);
});
