import { expect, test } from 'vitest';
import { generateLocation, keyOnlyForm } from '../../../src/stores/location.ts';
import { locationOf } from '../../support/stores/context.ts';

const S3 = { endpoint: 'minio', bucket: 'b', key: 'flow/pod' };

test('a full location stands alone', () => {
  const location = locationOf({ gcs: { bucket: 'own', key: 'k' } }, { s3: S3 });
  expect(location).toMatchObject({ type: 'gcs', key: 'k', bucket: 'own' });
});

test.for([
  [{ gcs: { key: 'a b' } }, 'a b'],
  [{ s3: { bucket: 'ignored', key: 'k' } }, 'k'],
  [{ azure: { endpoint: '', container: '', blob: 'k' } }, 'k'],
  [{ artifactory: { url: '/repo/a%20b' } }, '/repo/a b'],
])('%j keeps only its key', ([artifact, key]) => {
  expect(locationOf(artifact, { s3: S3 })).toMatchObject({ ...S3, type: 's3', key });
  expect(() => locationOf(artifact, { archiveLogs: true })).toThrow(
    'template artifact location not set',
  );
});

test.for([{}, { s3: {} }, { git: {} }])('%j is nowhere', (artifact) => {
  expect(locationOf(artifact, { s3: S3 })).toBeUndefined();
});

test.for([
  [{ s3: S3 }, { s3: { key: 'flow/pod/a b.tgz' } }],
  [{ azure: { blob: 'pod/' } }, { azure: { endpoint: '', container: '', blob: 'pod/a b.tgz' } }],
  [{ artifactory: { url: 'https://host/repo' } }, { artifactory: { url: '/repo/a%20b.tgz' } }],
  [
    { http: { url: 'http://host/d?op=CREATE' } },
    { http: { url: 'http://host/d/a%20b.tgz?op=CREATE' } },
  ],
])('an output under %j is reported so that it can be found', ([archive, reported]) => {
  const generated = generateLocation({ value: archive, at: 'archiveLocation' }, 'a b.tgz');
  expect(keyOnlyForm(generated)).toEqual(reported);
  expect(locationOf(reported, archive).key).toBe(generated.key);
});
