import { expect, test } from 'vitest';
import { parseTemplate } from '../../../src/channel/template.ts';
import { SETTINGS } from '../../../src/pod/settings.ts';

const ARTIFACTS = {
  inputs: { artifacts: [{ name: 'data' }] },
  outputs: { artifacts: [{ name: 'model' }, { name: 'ckpt' }] },
};
const read = (key, more = ARTIFACTS, kind = 'annotations') =>
  parseTemplate(JSON.stringify({ container: {}, metadata: { [kind]: { [key]: '' } }, ...more }));

test.for([
  ['argoexec-ts/mask-secret', 'did you mean argoexec-ts/mask-secrets?'],
  ['argoexec-ts/maskSecrets', 'did you mean argoexec-ts/mask-secrets?'],
  ['argoexec-ts/STATS', 'did you mean argoexec-ts/stats?'],
  ['argoexec/mask-secrets', 'did you mean argoexec-ts/mask-secrets?'],
  ['argoexec_ts/ckpt.checkpoint', 'did you mean argoexec-ts/ckpt.checkpoint?'],
  ['argoexec-ts/model.exlude', 'did you mean argoexec-ts/model.exclude?'],
  ['argoexec-ts/ckpt-checkpoint', 'did you mean argoexec-ts/ckpt.checkpoint?'],
  ['argoexec-ts/ckpts.checkpoint', "doesn't have; did you mean argoexec-ts/ckpt.checkpoint?"],
  ['argoexec-ts/data.when', 'is for an input, whose options are include, exclude'],
  ['argoexec-ts/checkpoint', 'write argoexec-ts/NAME.checkpoint'],
  ['argoexec-ts/store-retry-timeout', 'set ARGOEXEC_STORE_RETRY_TIMEOUT'],
])('%s is refused: %s', ([key, advice]) => {
  expect(() => read(key)).toThrow(advice);
});

test('a label is refused in place of an annotation', () => {
  expect(() => read('argoexec-ts/stats', {}, 'labels')).toThrow('put it under annotations');
});

test("a template without artifacts takes any artifact's option, but no unknown one", () => {
  expect(() => read('argoexec-ts/ckpt.checkpoint', {})).not.toThrow();
  expect(() => read('argoexec-ts/ckpt.chekpoint', {})).toThrow('argoexec-ts/ckpt.checkpoint?');
});

test("a step's settings and options are taken, and other programs' annotations", () => {
  const own = SETTINGS.filter(({ scope }) => scope !== 'executor').map(({ name }) => name);
  const keys = [...own, 'data.include', 'model.when', 'strict-outputs'];
  for (const key of [...keys.map((name) => `argoexec-ts/${name}`), 'example.com/stats', 'stats']) {
    expect(() => read(key), key).not.toThrow();
  }
});
