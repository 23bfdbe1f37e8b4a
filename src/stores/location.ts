import { posix } from 'node:path';
import type { Json } from '../base/json.ts';
import { escapePath, urlWithKey } from './keys.ts';
import { refuseGuarding, unknownFields } from './known-fields.ts';
import type { Location } from './location-types.ts';
import { readLocation } from './read-location.ts';

export type * from './location-types.ts';

/** Where an artifact is. Undefined if it has neither a location nor a key. */
export function resolveLocation(artifact: Json, archiveLocation: Json): Location | undefined {
  refuseGuarding(unknownFields(artifact));
  const own = readLocation(artifact);
  if (own === undefined || isFull(own)) return own;
  if (own.key === '') return undefined;
  const archive = readArchive(archiveLocation);
  const bucket = bucketOf(own);
  const isIgnored = bucket !== '' && bucket !== bucketOf(archive);
  const unknown = own.unknownFields && {
    unknownFields: [...own.unknownFields, ...(archive.unknownFields ?? [])],
  };
  return { ...archive, ...unknown, key: own.key, ...(isIgnored && { ignoredBucket: bucket }) };
}

/** The place for an output without a key. `fileName` is such as `NAME.tgz` or `main.log`. */
export function generateLocation(archiveLocation: Json, fileName: string): Location {
  const archive = readArchive(archiveLocation);
  return { ...archive, key: posix.join(archive.key, fileName) };
}

/** The fields that report a generated location, such as `{ s3: { key } }`. */
export function keyOnlyForm(location: Location): Record<string, object> {
  const { key } = location;
  switch (location.type) {
    case 'azure':
      // The CRD demands the empty fields.
      return { azure: { endpoint: '', container: '', blob: key } };
    case 'artifactory':
      return { artifactory: { url: escapePath(key) } };
    case 'http':
      // Any `http` URL counts as a full location, so a bare path would be of no use to a reader.
      return { http: { ...location.declared, url: urlWithKey(location.url, key) } };
    case 'hdfs':
      return { hdfs: { path: key } };
    default:
      return { [location.type]: { key } };
  }
}

/** Whether a location needs nothing of the repository's. */
export function isFull(location: Location): boolean {
  const hasKey = location.key !== '';
  switch (location.type) {
    case 's3':
    case 'oss':
    case 'azure':
      return hasKey && location.endpoint !== '' && location.bucket !== '';
    case 'gcs':
      return hasKey && location.bucket !== '';
    case 'http':
      return location.url !== '';
    case 'artifactory':
      return location.url !== '' && location.usernameSecret !== undefined;
    case 'hdfs':
      return location.addresses.length > 0;
    case 'plugin':
      return hasKey && location.name !== '' && location.configuration !== '';
    case 'git':
      return location.repo !== '';
    case 'raw':
      return true;
  }
}

function readArchive(archiveLocation: Json): Location {
  const archive = readLocation(archiveLocation);
  if (archive === undefined) {
    const fix = 'give the artifact a full location, or configure an artifact repository';
    throw new Error(`template artifact location not set: ${fix}`);
  }
  if (archive.type === 'git' || archive.type === 'raw') {
    throw new Error(`${archive.at} can't hold artifacts: it has no keys`);
  }
  refuseGuarding(archive.unknownFields);
  return archive;
}

function bucketOf(location: Location): string {
  return 'bucket' in location ? location.bucket : '';
}
