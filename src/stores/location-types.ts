// Argo's artifact locations, under the names that its fields have. An absent text is empty.

import type { UnknownField } from './known-fields.ts';

export type Location =
  | S3Location
  | GcsLocation
  | AzureLocation
  | OssLocation
  | HttpLocation
  | ArtifactoryLocation
  | HdfsLocation
  | GitLocation
  | RawLocation
  | PluginLocation;

export type LocationType = Location['type'];

interface Located {
  /** Empty for `git` and `raw`. For a URL, its path with the escapes undone. */
  key: string;
  /** Where in the template the other fields stood, for messages. */
  at: string;
  /** A bucket that the artifact named, but that gave way to the repository's. */
  ignoredBucket?: string;
  unknownFields?: UnknownField[];
}

/** One key of a Secret or ConfigMap. A selector without a name is undefined. */
export type Selector = { name: string; key: string; at: string } | undefined;

export interface S3Location extends Located {
  type: 's3';
  endpoint: string;
  bucket: string;
  region: string;
  insecure: boolean;
  addressingStyle: string;
  caSecret: Selector;
  accessKeySecret: Selector;
  secretKeySecret: Selector;
  sessionTokenSecret: Selector;
  roleARN: string;
  useSDKCreds: boolean;
  createBucketIfNotPresent: { objectLocking: boolean } | undefined;
  /** Undefined unless `enableEncryption` is set. */
  encryptionOptions:
    | { kmsKeyId: string; kmsEncryptionContext: string; serverSideCustomerKeySecret: Selector }
    | undefined;
}

export interface GcsLocation extends Located {
  type: 'gcs';
  bucket: string;
  serviceAccountKeySecret: Selector;
}

export interface AzureLocation extends Located {
  type: 'azure';
  endpoint: string;
  /** The field `container`. */
  bucket: string;
  accountKeySecret: Selector;
  useSDKCreds: boolean;
}

export interface OssLocation extends Located {
  type: 'oss';
  endpoint: string;
  bucket: string;
  accessKeySecret: Selector;
  secretKeySecret: Selector;
  securityToken: string;
  useSDKCreds: boolean;
  createBucketIfNotPresent: boolean;
  lifecycleRule:
    { markInfrequentAccessAfterDays: number; markDeletionAfterDays: number } | undefined;
}

export interface BasicAuth {
  usernameSecret: Selector;
  passwordSecret: Selector;
}

export interface OAuth2 {
  clientIDSecret: Selector;
  clientSecretSecret: Selector;
  tokenURLSecret: Selector;
  scopes: string[];
  endpointParams: { key: string; value: string }[];
}

export interface HttpLocation extends Located {
  type: 'http';
  /** Its own path may be another one than `key`: see `urlWithKey`. */
  url: string;
  headers: { name: string; value: string }[];
  auth: {
    basicAuth: BasicAuth;
    oauth2: OAuth2;
    clientCert: { clientCertSecret: Selector; clientKeySecret: Selector };
  };
  /** The fields as the template has them, to report an output with. */
  declared: object;
}

export interface ArtifactoryLocation extends Located, BasicAuth {
  type: 'artifactory';
  url: string;
}

export interface HdfsLocation extends Located {
  type: 'hdfs';
  addresses: string[];
  force: boolean;
  hdfsUser: string;
  dataTransferProtection: string;
  krbCCacheSecret: Selector;
  krbKeytabSecret: Selector;
  krbUsername: string;
  krbRealm: string;
  krbConfigConfigMap: Selector;
  krbServicePrincipalName: string;
}

export interface GitLocation extends Located, BasicAuth {
  type: 'git';
  repo: string;
  revision: string;
  depth: number;
  fetch: string[];
  singleBranch: boolean;
  branch: string;
  disableSubmodules: boolean;
  sshPrivateKeySecret: Selector;
  insecureIgnoreHostKey: boolean;
  insecureSkipTLS: boolean;
}

export interface RawLocation extends Located {
  type: 'raw';
  data: string;
}

export interface PluginLocation extends Located {
  type: 'plugin';
  name: string;
  configuration: string;
  connectionTimeoutSeconds: number;
}
