import { expect, test, vi } from 'vitest';
import { listKeys, locate } from '../../../src/templates/data/list-keys.ts';

// The drivers' own tests cover listing by prefix. These are the rules on top of it.
vi.mock('../../../src/stores/open-store.ts', () => ({
  openStore: async (value) => ({
    list: (prefix) =>
      ['in/', 'in/a', 'in/ab', 'inner']
        .filter((key) => value.bucket !== 'empty' && key.startsWith(prefix))
        .map((key) => ({ key })),
  }),
}));

const json = (value) => ({ value, at: 'template' });

test.for([
  [{ gcs: { bucket: 'b', key: 'in' } }, ['in/a', 'in/ab', 'inner']],
  [{ gcs: { bucket: 'b', key: 'in/a' } }, ['in/a']],
  [{ oss: { bucket: 'b', key: 'in/' } }, ['in/', 'in/a', 'in/ab']],
  [{ azure: { container: 'c', blob: 'in/a' } }, ['in/a', 'in/ab']],
  [{ s3: { bucket: 'b', key: './in//' } }, ['in/a', 'in/ab']],
])('%j lists %j', async ([artifact, keys]) => {
  expect(await listKeys(json(artifact), json(undefined), {})).toEqual(keys);
});

test('an empty S3 bucket is not found, like any empty listing', async () => {
  const listing = listKeys(json({ s3: { bucket: 'empty' } }), json(undefined), {});
  await expect(listing).rejects.toThrow('no key found');
});

test("only an incomplete source borrows the repository's connection", () => {
  const archive = json({ s3: { endpoint: 'repository', bucket: 'archive', key: 'run' } });
  const fieldsOf = (s3) => locate(json({ s3 }), archive);
  expect(fieldsOf({ endpoint: 'own', bucket: 'b', key: 'k' })).toMatchObject({
    endpoint: 'own',
    bucket: 'b',
  });
  expect(fieldsOf({ bucket: 'b', key: 'k' })).toMatchObject({
    endpoint: 'repository',
    bucket: 'b',
  });
  expect(() => locate(json({ git: { repo: 'r' } }), archive)).toThrow('can be listed');
});
