import { expect, test } from 'vitest';
import { readArtifactOptions } from '../../../src/pod/artifact-options.ts';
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
  '*.env *.pem',
  '- *.env\n- *.pem',
  '# keys\r\n- "*.env"\r\n- \'*.pem\'\r\n',
  '["*.env", "*.pem"]',
  '[\n  "*.env",\n  "*.pem"\n]',
  '[*.env, *.pem]',
  '*.{env,pem}',
  '{*.env, *.{pem}}',
])('%j is understood as it was meant', (text) => {
  expect(read('exclude', text).exclude).toEqual(['*.env', '*.pem']);
});

test('a glob keeps its character classes, and in quotes its spaces', () => {
  const text = '[ab]*.[c,h], "my docs/*", it\'s';
  expect(read('include', text).include).toEqual(['[ab]*.[c,h]', 'my docs/*', "it's"]);
});

test('letter case counts in no word or duration', () => {
  expect(read('when', 'Failure').when).toBe('failure');
  expect(read('empty-folders', 'TRUE').keepsEmptyFolders).toBe(true);
  expect(read('checkpoint', '1M30S').checkpointMs).toBe(90_000);
});

test.for([
  ['include', '/tmp/x', 'relative to'],
  ['include', 'a/../b', 'relative to'],
  ['exclude', '*.{a,b', 'without its partner'],
  ['exclude', 'key.pem id_rsa', 'one glob or several'],
  ['exclude', '.env *.pem', 'one glob or several'],
  ['exclude', '*.env;*.pem', 'one glob or several'],
  ['exclude', '*.pem # keys', 'one glob or several'],
  ['exclude', '"*.env *.pem"', 'one glob or several'],
  ['exclude', '"*.env, *.pem"', 'comma in quotes'],
  ['exclude', '\u201c*.pem\u201d', 'stray quote'],
  ['exclude', '{{inputs.parameters.x}}', 'not substituted'],
  ['exclude', '{a,b}'.repeat(40), 'more than 1000'],
  ['exclude', '!a', 'negated'],
  ['exclude', 'a[', 'without a ]'],
  ['checkpoint', 'true', 'not a duration'],
  ['checkpoint', '5ms', 'shorter than'],
  ['checkpoint-key', 's3://bucket/key', 'not a key'],
  ['checkpoint-key', 'a/{{item}}', 'not substituted'],
  ['cache', 'caches/a caches/b', 'put commas between'],
  ['cache', 'caches/../main', 'not a key'],
  ['cache', 'caches/{{workflow.parameters.brunch}}', 'not substituted'],
  ['cache-keep', '0', '1 or more'],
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
