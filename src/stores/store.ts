import type { Environment } from '../base/environment.ts';
import type { Log } from '../base/log.ts';
import type { NetworkSettings } from '../net/settings.ts';
import type { Paths } from '../pod/paths.ts';
import type { Checksum } from './checksum.ts';

export interface StoredObject {
  /** The whole key. */
  key: string;
  /** Undefined if the store doesn't say. A listing's may be wrong: Swift lists large objects as empty. */
  size: number | undefined;
  /** When it was last written, by the store's clock, since 1970. Some stores give whole seconds. */
  modifiedMs?: number | undefined;
  /** Set by a store whose readers undo a gzip `Content-Encoding`. `size` is then undefined. */
  isEncoded?: boolean;
  /** What it was written with. A listing leaves this out. */
  owner?: string | undefined;
  /** Changes when the content does. */
  version?: string | undefined;
  /** What is on record for the content, the cheapest first. A listing leaves this out. */
  checksums?: Checksum[];
}

/** An object in a folder. */
export interface Member extends StoredObject {
  /** Its path within the folder. That of a marker ends in a slash, or is empty for the folder's own. */
  name: string;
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
  /** Undefined if there is no such object. Its key may be a cleaned form of `key`. */
  stat: (key: string) => Promise<StoredObject | undefined>;
  /** Every object whose key starts with `prefix`, folder markers too, page by page. */
  list: (prefix: string) => AsyncIterable<StoredObject>;
  /** Every object of the folder that was saved at `key`, markers too. */
  members: (key: string) => AsyncIterable<Member>;
  /**
   * Gives `use` an object's content, and checks it even if `use` stops reading or fails. If it
   * was damaged on the way, or replaced meanwhile, `use` runs again and must start afresh.
   */
  load: <T>(object: StoredObject, use: (content: ObjectContent) => Promise<T>) => Promise<T>;
  /** As in `ObjectContent`, but with no second try: damage is an error after the last chunk. */
  read: (object: StoredObject) => AsyncIterable<Buffer>;
  /** The checked bytes, into an empty file. A second try takes its count back from `onBytes`. */
  download: (object: StoredObject, fd: number, onBytes: (count: number) => void) => Promise<void>;
  /** Stores all of `source` or nothing. A chunk is copied before the next is asked for. */
  write: (
    key: string,
    source: AsyncIterable<Buffer>,
    expected: ExpectedSize,
    options?: WriteOptions,
  ) => Promise<void>;
  /**
   * Adds `size` bytes to an object that has `keptBytes`, without sending those again. The object gets
   * `options` anew. After false it may have the bytes or not, and has to be written whole.
   */
  append: (
    key: string,
    keptBytes: number,
    tail: AsyncIterable<Buffer>,
    size: number,
    options?: WriteOptions,
  ) => Promise<boolean>;
  /** Throws what such a write would, but leaves nothing. False if the store has no way to tell. */
  probe: (key: string, options?: WriteOptions) => Promise<boolean>;
  /** False if a second write to one key is known to be refused. It never fails. */
  canReplace: () => Promise<boolean>;
  /** A missing object is no error. `purges` is for an object of our own, whose old versions nobody wants. */
  remove: (key: string, purges?: boolean) => Promise<void>;
}

export interface ObjectContent {
  size: number | undefined;
  /** The bytes in order. A chunk is valid only until the next is asked for. */
  read: () => AsyncIterable<Buffer>;
  /** The same into an empty file, where ranges land in any order. They must begin as `read` did. */
  download: (fd: number, onBytes: (count: number) => void) => Promise<void>;
}

/** `size` is exact if `isExact`, and otherwise an estimate that sizes the parts. */
export interface ExpectedSize {
  size: number;
  isExact: boolean;
}

/** A store ignores what it doesn't have. Its refusal of a class or of tags is an `OptionRefused`. */
export interface WriteOptions {
  /** The default goes by the key's extension. */
  contentType?: string | undefined;
  /** In the store's own words, such as `STANDARD_IA`, `NEARLINE` or `Cool`. */
  storageClass?: string | undefined;
  tags?: Record<string, string> | undefined;
  /** A mark of up to 32 hex digits, which is kept as the user metadata `argoexec`. */
  owner?: string | undefined;
  /** Stores the object in a form that `append` can add to. */
  willGrow?: boolean;
  /** Told of the bytes that the store has taken, part by part. */
  onStored?: ((count: number) => void) | undefined;
}

/** What a driver may use of the pod. `createStoreContext` makes one. */
export interface StoreContext {
  paths: Paths;
  /** For the clouds' credential chains. */
  env: Environment;
  log: Log;
  /** Ends every transfer. Uploads in `wait` get one that never fires. */
  signal: AbortSignal;
  /** One key of a ConfigMap in the pod's namespace. */
  readConfigMap?: (name: string, key: string) => Promise<string>;
  settings?: StoreSettings;
}

export interface StoreSettings {
  /** The variables that git and ssh inherit, SSH_KNOWN_HOSTS, and whether git may work on a volume. */
  git: { variables: Record<string, string>; knownHosts: string; clonesInPlace: boolean };
  /** How long one object or part is retried with no progress. */
  retryMs: number;
  network: NetworkSettings;
  s3PartSize: number | undefined;
  s3Parallelism: number;
  /** False where even the checksums that the store has verified are wrong. */
  verifiesDownloads: boolean;
  /** Stands in for Google's servers, unless it is empty. */
  gcsEmulator: string;
}
