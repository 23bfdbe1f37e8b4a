import type { Json } from '../base/json.ts';
import { field, flagOf, isObject, isPresent, itemsOf, numberOf, textOf } from '../base/json.ts';
import { keyOfUrl } from './keys.ts';
import { unknownFields } from './known-fields.ts';
import type { Location, LocationType, Selector } from './location-types.ts';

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

/**
 * The location in an artifact or an `archiveLocation`, if it has one. It may be incomplete, so
 * only the types of its fields are checked here, and their values when a store is opened.
 */
export function readLocation(holder: Json): Location | undefined {
  const type = TYPES.find((name) => isPresent(field(holder, name)));
  if (!type) return undefined;
  const unknown = unknownFields(holder);
  return {
    ...readFields(type, field(holder, type)),
    ...(unknown.length > 0 && { unknownFields: unknown }),
  };
}

function readFields(type: LocationType, json: Json): Location {
  const texts = fieldsOf(json, textOf);
  const flags = fieldsOf(json, flagOf);
  const secrets = fieldsOf(json, readSelector);
  const text = (name: string): string => textOf(field(json, name));
  const list = (name: string): string[] => itemsOf(field(json, name)).map(textOf);
  const common = { at: json.at, key: '' };
  switch (type) {
    case 's3': {
      const creation = field(json, 'createBucketIfNotPresent');
      const encryption = field(json, 'encryptionOptions');
      return {
        type,
        ...common,
        ...texts('key', 'endpoint', 'bucket', 'region', 'addressingStyle', 'roleARN'),
        ...flags('insecure', 'useSDKCreds'),
        ...secrets('caSecret', 'accessKeySecret', 'secretKeySecret', 'sessionTokenSecret'),
        createBucketIfNotPresent: isPresent(creation)
          ? fieldsOf(creation, flagOf)('objectLocking')
          : undefined,
        encryptionOptions: flagOf(field(encryption, 'enableEncryption'))
          ? {
              ...fieldsOf(encryption, textOf)('kmsKeyId', 'kmsEncryptionContext'),
              ...fieldsOf(encryption, readSelector)('serverSideCustomerKeySecret'),
            }
          : undefined,
      };
    }
    case 'gcs':
      return { type, ...common, ...texts('key', 'bucket'), ...secrets('serviceAccountKeySecret') };
    case 'azure':
      return {
        type,
        ...common,
        key: text('blob'),
        bucket: text('container'),
        ...texts('endpoint'),
        ...flags('useSDKCreds'),
        ...secrets('accountKeySecret'),
      };
    case 'oss': {
      const rule = field(json, 'lifecycleRule');
      return {
        type,
        ...common,
        ...texts('key', 'endpoint', 'bucket', 'securityToken'),
        ...flags('useSDKCreds', 'createBucketIfNotPresent'),
        ...secrets('accessKeySecret', 'secretKeySecret'),
        lifecycleRule: isPresent(rule)
          ? fieldsOf(rule, numberOf)('markInfrequentAccessAfterDays', 'markDeletionAfterDays')
          : undefined,
      };
    }
    case 'http': {
      const auth = field(json, 'auth');
      const oauth2 = field(auth, 'oauth2');
      return {
        type,
        ...common,
        key: keyOfUrl(text('url')),
        url: text('url'),
        headers: itemsOf(field(json, 'headers')).map((one) =>
          fieldsOf(one, textOf)('name', 'value'),
        ),
        auth: {
          basicAuth: fieldsOf(field(auth, 'basicAuth'), readSelector)(
            'usernameSecret',
            'passwordSecret',
          ),
          clientCert: fieldsOf(field(auth, 'clientCert'), readSelector)(
            'clientCertSecret',
            'clientKeySecret',
          ),
          oauth2: {
            ...fieldsOf(field(auth, 'oauth2'), readSelector)(
              'clientIDSecret',
              'clientSecretSecret',
              'tokenURLSecret',
            ),
            scopes: itemsOf(field(oauth2, 'scopes')).map(textOf),
            endpointParams: itemsOf(field(oauth2, 'endpointParams')).map((one) =>
              fieldsOf(one, textOf)('key', 'value'),
            ),
          },
        },
        declared: isObject(json.value) ? json.value : {},
      };
    }
    case 'artifactory':
      return {
        type,
        ...common,
        key: keyOfUrl(text('url')),
        url: text('url'),
        ...secrets('usernameSecret', 'passwordSecret'),
      };
    case 'hdfs':
      return {
        type,
        ...common,
        key: text('path'),
        addresses: list('addresses'),
        ...texts('hdfsUser', 'dataTransferProtection'),
        ...texts('krbUsername', 'krbRealm', 'krbServicePrincipalName'),
        ...flags('force'),
        ...secrets('krbCCacheSecret', 'krbKeytabSecret', 'krbConfigConfigMap'),
      };
    case 'git':
      return {
        type,
        ...common,
        depth: numberOf(field(json, 'depth')),
        fetch: list('fetch'),
        ...texts('repo', 'revision', 'branch'),
        ...flags('singleBranch', 'disableSubmodules', 'insecureIgnoreHostKey', 'insecureSkipTLS'),
        ...secrets('usernameSecret', 'passwordSecret', 'sshPrivateKeySecret'),
      };
    case 'raw':
      return { type, ...common, ...texts('data') };
    case 'plugin':
      return {
        type,
        ...common,
        ...texts('key', 'name', 'configuration'),
        ...fieldsOf(json, numberOf)('connectionTimeoutSeconds'),
      };
  }
}

export function readSelector(json: Json): Selector {
  const selector = { ...fieldsOf(json, textOf)('name', 'key'), at: json.at };
  return selector.name === '' ? undefined : selector;
}

/** A function that reads the named members of `json`, which are all of one type. */
function fieldsOf<Value>(
  json: Json,
  read: (member: Json) => Value,
): <Name extends string>(...names: Name[]) => Record<Name, Value> {
  return (...names) => {
    const entries = names.map((name) => [name, read(field(json, name))]);
    return Object.fromEntries(entries);
  };
}
