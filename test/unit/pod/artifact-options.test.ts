import { readFileSync, globSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readArtifactOptions } from '../../../src/pod/artifact-options.ts';
import { SWITCHES } from '../../../src/pod/settings.ts';
import { annotated } from '../../support/checkpoints.ts';

const read = (option, text) =>
  readArtifactOptions({ value: annotated({ [`a.${option}`]: text }), at: 'template' }, 'a');

test.for(['x/*.pt,y', '\uFEFF x/*.pt , y ,', './x//*.pt\r\ny/\r\n'])(
  'the list %j has two globs',
  (text) => {
    expect(read('include', text).include).toEqual(['x/*.pt', 'y']);
  },
);

test.for([
  ['include', '/tmp/x', 'relative to'],
  ['include', 'a/../b', 'relative to'],
  ['exclude', '*.{a,b}', 'braces'],
  ['exclude', '!a', 'negated'],
  ['exclude', 'a[', 'without a ]'],
  ['checkpoint', 'true', 'not a duration'],
  ['checkpoint', '5ms', 'shorter than'],
  ['checkpoint-key', 's3://bucket/key', 'not a key'],
  ['checkpoint-key', 'a/{{item}}', 'not substituted'],
  ['when', 'Succeeded', 'none of'],
  ['empty-folders', 'yes', 'neither'],
  ['tags', 'a', 'not a tag'],
  ['tags', 'a=1,a=2', 'twice'],
  ['content-type', 'html', 'not a content type'],
  ['storage-class', 'a\nb', 'not a storage class'],
])('%s: %j is refused by name', ([option, text, cause]) => {
  expect(() => read(option, text)).toThrow(`annotation argoexec-ts/a.${option}: `);
  expect(() => read(option, text)).toThrow(cause);
});

test("each of a template's annotations is known, so that none is taken for misspelt", () => {
  const sources = globSync('src/{pod,wait,emissary,init,templates}/**/*.ts').map((file) =>
    readFileSync(file, 'utf8'),
  );
  const named = sources.flatMap(
    (text) => text.match(/(?<=annotation: ')argoexec-ts\/[\w-]+/g) ?? [],
  );
  expect(SWITCHES.map(({ annotation }) => annotation).sort()).toEqual(named.sort());
});
