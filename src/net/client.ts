import { setMaxListeners } from 'node:events';
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Environment } from '../base/environment.ts';
import { noteGarbage, release } from '../base/garbage.ts';
import { timerDelay } from '../base/timers.ts';
import { VERSION } from '../base/version.ts';
import type { TlsSettings } from './agents.ts';
import { agentFor } from './agents.ts';
import { openRequest } from './exchange.ts';
import { networkError, TIMED_OUT } from './network-error.ts';

export interface Request {
  method: string;
  url: URL;
  /** The path and query exactly as they are sent. A URL would resolve `..` in a key. */
  path?: string;
  /** With names in lower case. With `expect`, the payload waits for the server's word. */
  headers?: Record<string, string | string[]>;
  payload?: Payload | undefined;
  /** Sent even after the client's signal has fired. */
  isCleanUp?: boolean | undefined;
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
}

export interface Reply extends Body {
  status: number;
  statusText: string;
  /** Empty if there is none. */
  header: (name: string) => string;
  text: () => Promise<string>;
}

export interface ClientSettings {
  env: Environment;
  tls: TlsSettings;
  signal: AbortSignal;
  /** How long a connection may carry nothing while we wait for it. */
  stallMs: number;
}

/** A server may sum or join a large upload before it answers. */
const STALLS_AFTER_UPLOAD = 4;
/** Some servers never answer `Expect`. */
const CONTINUE_MS = 1000;
const LONGEST_TEXT = 16 * 2 ** 20;

/** Streamed requests that may take any time while bytes move. Nothing is retried or decoded. */
export class Client {
  private readonly settings: ClientSettings;

  constructor(settings: ClientSettings) {
    this.settings = settings;
    setMaxListeners(0, settings.signal);
  }

  async send({ method, url, path, headers, payload, isCleanUp }: Request): Promise<Reply> {
    const { env, tls, stallMs } = this.settings;
    const signal = isCleanUp ? undefined : this.settings.signal;
    signal?.throwIfAborted();
    const explain = (error: unknown): unknown =>
      signal?.aborted ? signal.reason : networkError(method, url, error);
    const request = openRequest(url, {
      method,
      agent: agentFor(url, env, tls),
      signal,
      ...(path && { path }),
      headers: {
        'user-agent': `argoexec-ts/v${VERSION}`,
        ...headers,
        ...(payload && { 'content-length': payload.size }),
      },
    });
    const stalled = (): Error => new Error(`tcp ${url.host}: ${TIMED_OUT}`);
    try {
      const response = await answerTo(request, payload, stallMs, stalled);
      return replyOf(response, () => chunksOf(response, stallMs, stalled, explain));
    } catch (error) {
      request.destroy();
      throw explain(error);
    }
  }
}

function answerTo(
  request: ClientRequest,
  payload: Payload | undefined,
  stallMs: number,
  stalled: () => Error,
): Promise<IncomingMessage> {
  let timer: NodeJS.Timeout | undefined;
  let isOver = false;
  return new Promise<IncomingMessage>((resolve, reject) => {
    const allow = (ms: number): void => {
      clearTimeout(timer);
      if (!isOver) timer = setTimeout(() => reject(stalled()), timerDelay(ms));
    };
    const sendAll = async (): Promise<void> => {
      if (request.hasHeader('expect')) await permission(request);
      for (const chunk of payload?.chunks() ?? []) {
        if (isOver) return;
        await new Promise((written) => request.write(chunk, written));
        allow(stallMs);
        if (isOver) return;
      }
      request.end();
      if (payload) allow(stallMs * STALLS_AFTER_UPLOAD);
    };
    let answer: IncomingMessage | undefined;
    request.on('error', reject).on('response', (response) => {
      answer = response.on('error', () => {});
      if (request.writableEnded) return resolve(response);
      // A server that says yes early still gets all. After a no, the connection is of no use.
      if ((response.statusCode ?? 0) < 300) return;
      isOver = true;
      resolve(response.on('close', () => request.destroy()));
    });
    allow(stallMs);
    sendAll().then(() => answer && resolve(answer), reject);
  }).finally(() => {
    isOver = true;
    clearTimeout(timer);
  });
}

function permission(request: ClientRequest): Promise<void> {
  return new Promise((resolve) => {
    request.once('continue', resolve);
    setTimeout(resolve, CONTINUE_MS).unref();
  });
}

function replyOf(response: IncomingMessage, chunks: () => AsyncGenerator<Buffer>): Reply {
  return {
    status: response.statusCode ?? 0,
    statusText: response.statusMessage ?? '',
    header: (name) => String(response.headers[name] ?? ''),
    [Symbol.asyncIterator]: chunks,
    // A whole answer leaves its connection fit for the next request.
    discard: () => void (response.complete ? response.resume() : response.destroy()),
    text: async () => {
      const all: Buffer[] = [];
      let size = 0;
      for await (const chunk of chunks()) {
        all.push(Buffer.from(chunk));
        size += chunk.length;
        if (size > LONGEST_TEXT) throw new Error('the server sent an answer of over 16 MiB');
      }
      return Buffer.concat(all).toString();
    },
  };
}

/** Only the time spent waiting for the server counts as a stall, not that in a slow reader. */
async function* chunksOf(
  response: IncomingMessage,
  stallMs: number,
  stalled: () => Error,
  explain: (error: unknown) => unknown,
): AsyncGenerator<Buffer> {
  let isWaiting = true;
  const timer = setTimeout(() => isWaiting && response.destroy(stalled()), timerDelay(stallMs));
  try {
    for await (const chunk of response) {
      isWaiting = false;
      yield chunk;
      // The socket's own buffer is garbage too, and out of our reach.
      noteGarbage(chunk.length);
      release(chunk);
      isWaiting = true;
      timer.refresh();
    }
  } catch (error) {
    throw explain(error);
  } finally {
    clearTimeout(timer);
  }
}
