import type { Environment } from '../base/environment.ts';
import type { Log } from '../base/log.ts';
import type { Paths } from '../pod/paths.ts';

export interface StoredObject {
  /** The whole key. */
  key: string;
  /** Undefined if the store doesn't say. */
  size: number | undefined;
  /** Set by a store whose readers undo a gzip `Content-Encoding`. `size` is then undefined. */
  isEncoded?: boolean;
}

/**
 * A store as loading and saving use it. Behind it, each object or part is retried, a broken
 * download resumes, and all transfers of the process share one memory budget. So callers may have
 * `concurrency` calls under way at once, and an error is final.
 */
export interface Store {
  concurrency: number;
  /** False for a store that has single files only, such as HTTP. `list` then throws. */
  hasFolders: boolean;
  /** The key as a message shows it, such as `s3://bucket/key`. Never holds a secret. */
  describe: (key: string) => string;
  /** Undefined if there is no such object. */
  stat: (key: string) => Promise<StoredObject | undefined>;
  /** Every object whose key starts with `prefix`, folder markers too, page by page. */
  list: (prefix: string) => AsyncIterable<StoredObject>;
  /** The bytes in order, or it throws. A chunk is valid only until the next is asked for. */
  read: (object: StoredObject) => AsyncIterable<Buffer>;
  /** The same into an open file, where parts can land in any order. */
  download: (object: StoredObject, fd: number, onBytes: (count: number) => void) => Promise<void>;
  /**
   * Stores all of `source` or nothing. A chunk is copied before the next is asked for.
   * `size` is exact if `isExact`, and otherwise an estimate that sizes the parts.
   */
  write: (key: string, source: AsyncIterable<Buffer>, expected: ExpectedSize) => Promise<void>;
  /** A missing object is no error. */
  remove: (key: string) => Promise<void>;
}

export interface ExpectedSize {
  size: number;
  isExact: boolean;
}

/** What a driver may use of the pod. */
export interface StoreContext {
  paths: Paths;
  env: Environment;
  log: Log;
  /** Ends every transfer. Uploads in `wait` get one that never fires. */
  signal: AbortSignal;
}
