export interface Request {
  method: string;
  url: URL;
  /** The path and query exactly as they are sent. A URL would resolve `..` in a key. */
  path?: string | undefined;
  /** With `expect`, the payload waits for the server's word. */
  headers?: Record<string, string | string[]>;
  payload?: Payload | undefined;
  /** In place of the client's. Its reason is thrown. */
  signal?: AbortSignal | undefined;
  /** Sent even after the signal has fired. */
  isCleanUp?: boolean | undefined;
  /** The caller can go on with a broken answer, so one that offers ranges may not stall for ever. */
  isResumable?: boolean | undefined;
  /** For the whole exchange, up to the answer's last byte. */
  limitMs?: number | undefined;
}

/** A request's body, which can be sent again. */
export interface Payload {
  size: number;
  /** A chunk has been sent before the next is asked for. */
  chunks: () => Iterable<Buffer>;
}

/** Must be read or discarded. A chunk is valid only until the next is asked for. */
export interface Body extends AsyncIterable<Buffer> {
  discard: () => void;
  /** The same value for all answers that came over one connection. */
  connection?: Connection | undefined;
}

export interface Connection {
  /** No further request is sent over it. */
  retire: () => void;
}

export interface Reply extends Body {
  status: number;
  statusText: string;
  /** By its name in lower case. Empty if there is none. */
  header: (name: string) => string;
  /** Each value by itself, under names in lower case. */
  headers: () => NodeJS.Dict<string[]>;
  /** Throws if there are more than `mostBytes`, by default 16 MiB. */
  text: (mostBytes?: number) => Promise<string>;
}

export function payloadOf(content: string | Buffer): Payload {
  const bytes = typeof content === 'string' ? Buffer.from(content) : content;
  return { size: bytes.length, chunks: () => [bytes] };
}

export function isSuccess({ status }: { status: number }): boolean {
  return status >= 200 && status <= 299;
}
