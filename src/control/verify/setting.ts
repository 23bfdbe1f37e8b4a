import type { Json } from '../../base/json.ts';

/** `current` is the cluster's own executor, and `candidate` the image that is being verified. */
export type Executor = 'current' | 'candidate';

export interface VerifyRequest {
  image: string;
  stepImage: string;
  serviceAccount: string | undefined;
  instanceId: string | undefined;
  isWindows: boolean;
  keepsFailed: boolean;
  /** Whether the checks run on the current executor too. */
  compares: boolean;
  /** The names of the checks to run. Empty for all. */
  only: string[];
  /** For one workflow. */
  limitMs: number;
}

/** What the first workflow showed of the cluster. */
export interface Site {
  /** The artifact repository's type and settings. Undefined if there is none. */
  repository: { type: string; settings: Json } | undefined;
  /** Whether pods have a `supervisor` in place of `init` and `wait`. */
  isInitless: boolean;
  /** What the controller gives `main`, and no sidecar. */
  securityContext: unknown;
  /** The start of a key that the repository accepts, and that only this run uses. */
  keyPrefix: string;
}

export const UNKNOWN_SITE: Site = {
  repository: undefined,
  isInitless: false,
  securityContext: undefined,
  keyPrefix: '',
};

/** All that a check's workflow is made from. */
export interface Setting extends Site {
  image: string;
  stepImage: string;
  executor: Executor;
}

/** Where a store's location has its key. */
export function keyField(type: string): string {
  return { azure: 'blob', artifactory: 'url', hdfs: 'path' }[type] ?? 'key';
}

/** The stores that can be listed, as checkpoints, caches and the clean-up need. */
export function isBucket({ repository }: Site): boolean {
  return ['s3', 'gcs', 'azure', 'oss'].includes(repository?.type ?? '');
}
