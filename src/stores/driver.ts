import type { Body, Payload } from '../net/client.ts';
import type { Algorithm, Checksum } from './checksum.ts';
import type { StoredObject, WriteOptions } from './store.ts';

/** A store's protocol. Each call is one attempt: retries, ranges and parts are the engine's. */
export interface Driver {
  describe: (key: string) => string;
  stat: (key: string) => Promise<StoredObject | undefined>;
  /** The bytes from `start` up to `end`, or to the object's end. A store may send all instead. */
  get: (key: string, start: number, end: number | undefined) => Promise<Download>;
  /** Whether keys are stored without `.`, `..` and doubled slashes, as Argo's executor does it. */
  cleansKeys?: boolean;
  /** Whether a large object may be read as many ranges at once. */
  hasRanges: boolean;
  put: (key: string, content: Content, options: WriteOptions) => Promise<void>;
  /** Tries a write that can't succeed. If it gives false, an upload is begun and aborted instead. */
  probe?: (key: string, options: WriteOptions) => Promise<boolean>;
  /** Whether only an object that was stored in parts can be added to. */
  growsByParts?: boolean;
  /** Whether a second write to one key may succeed. The default is yes. */
  canReplace?: () => Promise<boolean>;
  multipart?: Multipart;
  listPage?: (prefix: string, token: string) => Promise<Page>;
  remove?: (key: string) => Promise<void>;
  /** As `remove`, but it leaves no old version, where that is allowed. */
  purge?: (key: string) => Promise<void>;
}

export interface Download {
  body: Body;
  /** Where in the object the body starts. */
  start: number;
  /** Of the whole object. */
  size: number | undefined;
  /** Changes when the content does. */
  version: string | undefined;
  /** Of the whole object, the cheapest first. The engine checks the bytes against them. */
  checksums?: Checksum[];
}

export interface Content extends Payload {
  /** Worked out on first use, for a store to verify. */
  digest: (algorithm: Algorithm) => Promise<Buffer>;
}

export interface Page {
  objects: StoredObject[];
  /** Empty on the last page. */
  next: string;
}

export interface Multipart {
  /** The smallest part, but for the last. */
  partSize: number;
  maxParts: number;
  /** How many parts the store surely takes, where that is fewer than `maxParts`. */
  safeParts?: number;
  /** Up to this size an object goes in one request, as it does under Argo's executor. */
  threshold?: number;
  /** How many parts of one object may be under way. With 1 they go in order. */
  parallelism: number;
  /** `size` is the expected one. Undefined if the object has to go in one request after all. */
  begin: (
    key: string,
    size: number,
    options: WriteOptions,
    partSize: number,
  ) => Promise<Upload | undefined>;
  /** An upload whose parts follow the object's present `size` bytes. Undefined if that can't be. */
  extend?: (key: string, size: number, options: WriteOptions) => Promise<Upload | undefined>;
}

/** The object appears only once it is whole. */
export interface Upload {
  putPart: (content: Content, place: PartPlace) => Promise<void>;
  complete: (size: number) => Promise<void>;
  /** Works after the context's signal has fired, too. */
  abort: () => Promise<void>;
}

export interface PartPlace {
  /** From 1. */
  number: number;
  offset: number;
  /** Only the last part can be short. */
  isShort: boolean;
}
