import { posix } from 'node:path';
import type { Json } from '../base/json.ts';
import { field, isObject, isPresent, itemsOf, textOf } from '../base/json.ts';

/** In the order in which Argo looks for them. */
const TYPES = [
  'artifactory',
  'azure',
  'git',
  'gcs',
  'hdfs',
  'http',
  'oss',
  'raw',
  's3',
  'plugin',
] as const;

export type LocationType = (typeof TYPES)[number];

export interface Location {
  type: LocationType;
  /** Empty for `git` and `raw`. For a URL, its path with the escapes undone. */
  key: string;
  /** The fields under the type's name. Their own key may be another one than `key`. */
  json: Json;
}

/** Where an artifact is. Undefined if it has neither a location nor a key. */
export function resolveLocation(artifact: Json, archiveLocation: Json): Location | undefined {
  const own = readLocation(artifact);
  if (own === undefined || isFull(own)) return own;
  return own.key === '' ? undefined : { ...readArchive(archiveLocation), key: own.key };
}

/** The place for an output without a key. `fileName` is such as `NAME.tgz` or `main.log`. */
export function generateLocation(archiveLocation: Json, fileName: string): Location {
  const archive = readArchive(archiveLocation);
  return { ...archive, key: posix.join(archive.key, fileName) };
}

/** The fields that report a generated location, such as `{ s3: { key } }`. */
export function keyOnlyForm({ type, key, json }: Location): Record<string, object> {
  // The CRD demands the empty fields.
  if (type === 'azure') return { azure: { endpoint: '', container: '', blob: key } };
  if (type === 'artifactory') return { artifactory: { url: escapePath(key) } };
  // Any `http` URL counts as a full location, so a bare path would be of no use to a reader.
  if (type === 'http') return { http: { ...fieldsOf(json), url: urlWithKey(json, key) } };
  return { [type]: { [keyField(type)]: key } };
}

/** Equal for locations that differ only in their keys. */
export function storeIdentity({ type, key, json }: Location): string {
  const fields = fieldsOf(json);
  // An OSS store sets this rule for the one key that it was opened for.
  if (fields.lifecycleRule) return JSON.stringify([type, fields, key]);
  return JSON.stringify([type, hasUrl(type) ? fields : { ...fields, [keyField(type)]: '' }]);
}

/** The location's URL. Its own path keeps its escapes, which a signature may cover. */
export function urlWithKey(json: Json, key: string): string {
  const { origin, path, rest } = splitUrl(textOf(field(json, 'url')));
  if (unescapePath(path) === key) return origin + path + rest;
  return origin + escapePath(key.startsWith('/') ? key : `/${key}`) + rest;
}

/** Leaves only letters, digits and `-._~`, as signatures want it. */
export function escapeText(text: string): string {
  const hex = (mark: string): string => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(text).replace(/[!'()*]/g, hex);
}

export function escapePath(path: string): string {
  return path.split('/').map(escapeText).join('/');
}

function readLocation(holder: Json): Location | undefined {
  const type = TYPES.find((name) => isPresent(field(holder, name)));
  if (type === undefined) return undefined;
  const json = field(holder, type);
  const text = textOf(field(json, keyField(type)));
  return { type, json, key: hasUrl(type) ? unescapePath(splitUrl(text).path) : text };
}

function readArchive(archiveLocation: Json): Location {
  const archive = readLocation(archiveLocation);
  if (archive === undefined) {
    const fix = 'give the artifact a full location, or configure an artifact repository';
    throw new Error(`template artifact location not set: ${fix}`);
  }
  if (archive.type === 'git' || archive.type === 'raw') {
    throw new Error(`${archive.json.at} can't hold artifacts: it has no keys`);
  }
  return archive;
}

function isFull({ type, key, json }: Location): boolean {
  const has = (...names: string[]): boolean => names.every((name) => textOf(field(json, name)));
  switch (type) {
    case 's3':
    case 'oss':
      return key !== '' && has('endpoint', 'bucket');
    case 'gcs':
      return key !== '' && has('bucket');
    case 'azure':
      return key !== '' && has('endpoint', 'container');
    case 'http':
      return has('url');
    case 'artifactory':
      return has('url') && isPresent(field(json, 'usernameSecret'));
    case 'hdfs':
      return itemsOf(field(json, 'addresses')).length > 0;
    case 'plugin':
      return key !== '' && has('name', 'configuration');
    case 'git':
      return has('repo');
    case 'raw':
      return true;
  }
}

function hasUrl(type: LocationType): boolean {
  return type === 'http' || type === 'artifactory';
}

function keyField(type: LocationType): string {
  if (hasUrl(type)) return 'url';
  return type === 'azure' ? 'blob' : type === 'hdfs' ? 'path' : 'key';
}

function fieldsOf({ value }: Json): Record<string, unknown> {
  return isObject(value) ? value : {};
}

function splitUrl(url: string): { origin: string; path: string; rest: string } {
  const [, origin = '', path = '', rest = ''] =
    /^([a-z][a-z\d+.-]*:\/\/[^/?#]*)?([^?#]*)(.*)$/is.exec(url) ?? [];
  return { origin, path, rest };
}

function unescapePath(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}
