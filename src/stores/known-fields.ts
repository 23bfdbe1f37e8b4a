import type { Json } from '../base/json.ts';
import { isObject } from '../base/json.ts';
import type { Log } from '../base/log.ts';

/** An object's fields, or those of each item of a list. `true` ends the description. */
export interface Shape {
  [name: string]: Shape | true;
}

const plain = (names: string): Shape =>
  Object.fromEntries(names.split(' ').map((name) => [name, true]));
const LOGIN = plain('usernameSecret passwordSecret');
const BUCKET = plain('endpoint bucket key accessKeySecret secretKeySecret useSDKCreds');

/** Every field of an artifact in the newest Argo that we know. A test compares it with the CRDs. */
export const ARTIFACT_FIELDS: Shape = {
  ...plain('name path mode recurseMode optional from fromExpression subPath globalName'),
  ...plain('archiveLogs artifactGC deleted'),
  archive: { ...plain('none zip'), tar: plain('compressionLevel') },
  artifactory: { ...LOGIN, url: true },
  azure: plain('endpoint container blob accountKeySecret useSDKCreds'),
  gcs: plain('bucket key serviceAccountKeySecret'),
  git: {
    ...LOGIN,
    ...plain('repo revision branch singleBranch depth fetch disableSubmodules'),
    ...plain('sshPrivateKeySecret insecureIgnoreHostKey insecureSkipTLS'),
  },
  hdfs: {
    ...plain('addresses path force hdfsUser dataTransferProtection krbUsername krbRealm'),
    ...plain('krbCCacheSecret krbKeytabSecret krbConfigConfigMap krbServicePrincipalName'),
  },
  http: {
    ...plain('url saveStreamViaFile'),
    headers: plain('name value'),
    auth: {
      basicAuth: LOGIN,
      clientCert: plain('clientCertSecret clientKeySecret'),
      oauth2: {
        ...plain('clientIDSecret clientSecretSecret tokenURLSecret scopes'),
        endpointParams: plain('key value'),
      },
    },
  },
  oss: {
    ...BUCKET,
    ...plain('securityToken createBucketIfNotPresent'),
    lifecycleRule: plain('markInfrequentAccessAfterDays markDeletionAfterDays'),
  },
  plugin: plain('name key configuration connectionTimeoutSeconds'),
  raw: plain('data'),
  s3: {
    ...BUCKET,
    ...plain('region insecure addressingStyle caSecret sessionTokenSecret roleARN'),
    createBucketIfNotPresent: plain('objectLocking'),
    encryptionOptions: plain(
      'enableEncryption kmsKeyId kmsEncryptionContext serverSideCustomerKeySecret',
    ),
  },
};

/** The words of a field's name that show it to be about credentials or encryption. */
const GUARDING =
  /^(o?auth(?!or$)\w*|bearer|cert\w*|ca|cred\w*|(en|de)crypt\w*|identity|kms|krb|passw\w*|role|sas|secrets?|sse\w?|tokens?)$/;

export interface UnknownField {
  at: string;
  /** Going on without it could use another identity, or store bytes unencrypted. */
  isGuarding: boolean;
}

/** The fields of an artifact or an `archiveLocation` that are set, and that a newer Argo must have added. */
export function unknownFields(
  { value, at }: Json,
  shape = ARTIFACT_FIELDS,
  above: string[] = [],
): UnknownField[] {
  if (Array.isArray(value))
    return value.flatMap((item, index) =>
      unknownFields({ value: item, at: `${at}[${index}]` }, shape, above),
    );
  return Object.entries(isObject(value) ? value : {}).flatMap(([name, member]) => {
    const json = { value: member, at: `${at}.${name}` };
    const known = Object.hasOwn(shape, name) ? shape[name] : undefined;
    if (known) return known === true ? [] : unknownFields(json, known, [...above, name]);
    const names = namesSetIn(name, member);
    return names.length === 0
      ? []
      : [{ at: json.at, isGuarding: [...above, ...names].some(isGuarding) }];
  });
}

export function refuseGuarding(fields: UnknownField[] = []): void {
  const found = fields.find((each) => each.isGuarding);
  if (!found) return;
  const fix = 'remove it, or use an executor image that knows it';
  throw new Error(
    `${found.at} is unknown to this executor, and is about credentials or encryption: ${fix}`,
  );
}

export function warnOfUnknown(fields: UnknownField[] | undefined, log: Log): void {
  for (const { at } of fields ?? [])
    log.warn("ignored a field that this executor doesn't know", { field: at });
}

/** None for a zero value, which a controller writes out though nobody set it. */
function namesSetIn(name: string, value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return value ? [name] : [];
  const inner = Object.entries(value).flatMap(([own, member]) => namesSetIn(own, member));
  return inner.length === 0 ? [] : [name, ...inner];
}

function isGuarding(name: string): boolean {
  const words = name.split(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_-]/);
  return (
    /(access|account|api|private)Key/i.test(name) ||
    words.some((word) => GUARDING.test(word.toLowerCase()))
  );
}
