import { addAbortListener, setMaxListeners } from 'node:events';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { noteGarbage } from '../base/garbage.ts';
import { timerDelay } from '../base/timers.ts';
import { releaseChunk } from './bypass.ts';
import { connectionOf } from './connection.ts';
import { expectBody } from './large-reads.ts';
import type { Connection, Reply, Request } from './message.ts';
import { networkError, TIMED_OUT } from './network-error.ts';
import { DEFAULT_STALL_MS } from './settings.ts';

/** A server may sum or join a large upload before it answers. */
const STALLS_AFTER_UPLOAD = 4;
/** Some servers never answer `Expect`. */
const CONTINUE_MS = 1000;
const LONGEST_TEXT = 16 * 2 ** 20;
/** Node's own buffers for a socket are out of our reach. A larger chunk came from one of ours. */
const MOST_GARBAGE_BYTES = 128 * 1024;

/** One request and its answer on the wire, with their time limits. */
export class Exchange {
  private readonly outgoing: ClientRequest;
  private readonly request: Request;
  private readonly stallMs: number;
  private readonly answer = Promise.withResolvers<IncomingMessage>();
  private readonly untilClosed = new DisposableStack();
  private stall: NodeJS.Timeout | undefined;
  private connection: Connection | undefined;
  private isSending = true;
  private hasTimedOut = false;

  constructor(outgoing: ClientRequest, request: Request, stallMs: number) {
    this.outgoing = outgoing;
    this.request = request;
    this.stallMs = stallMs;
  }

  async run(): Promise<Reply> {
    this.watchLimits();
    const { outgoing, answer } = this;
    let early: IncomingMessage | undefined;
    outgoing.on('error', answer.reject).on('response', (response) => {
      // It may break before anybody reads it. The reader learns of that all the same.
      early = response.on('error', () => {});
      const hasBody = this.request.method === 'GET' && (response.statusCode ?? 0) < 300;
      if (hasBody) expectBody(response.socket, Number(response.headers['content-length'] ?? 0));
      if (outgoing.writableEnded) return answer.resolve(response);
      // A server that says yes early still gets all. After a no, the connection is of no use.
      if ((response.statusCode ?? 0) < 300) return;
      this.isSending = false;
      answer.resolve(response.on('close', () => outgoing.destroy()));
    });
    outgoing.on('socket', (socket) => {
      this.connection = connectionOf(socket, outgoing);
      // The pool's timer is for idle connections, and would be set anew for each TLS record.
      socket.setTimeout(0);
    });
    outgoing.on('close', () => {
      this.untilClosed.dispose();
      if (!early) answer.reject(new Error('EOF'));
    });
    this.allow(this.stallMs);
    this.sendPayload().then(() => early && answer.resolve(early), answer.reject);
    try {
      return this.replyOf(await answer.promise);
    } catch (error) {
      this.end();
      throw this.explain(error);
    } finally {
      this.isSending = false;
      clearTimeout(this.stall);
    }
  }

  private watchLimits(): void {
    const { signal, limitMs } = this.request;
    if (signal) {
      setMaxListeners(0, signal);
      this.untilClosed.use(addAbortListener(signal, () => this.end()));
    }
    if (limitMs !== undefined) {
      this.untilClosed.use(setTimeout(() => this.timeOut(), timerDelay(limitMs)));
    }
  }

  private async sendPayload(): Promise<void> {
    const { outgoing } = this;
    const { payload } = this.request;
    if (outgoing.hasHeader('expect')) await permission(outgoing);
    for (const chunk of payload?.chunks() ?? []) {
      if (!this.isSending) return;
      await new Promise((written) => outgoing.write(chunk, written));
      this.allow(this.stallMs);
      if (!this.isSending) return;
    }
    outgoing.end();
    if (payload) this.allow(this.stallMs * STALLS_AFTER_UPLOAD);
  }

  private allow(ms: number): void {
    clearTimeout(this.stall);
    if (this.isSending) this.stall = setTimeout(() => this.timeOut(), timerDelay(ms));
  }

  private timeOut(): void {
    this.hasTimedOut = true;
    this.end();
  }

  /** With an error, or an answer that has no length would seem to be whole. */
  private end(): void {
    const error = new Error('the request was ended');
    this.untilClosed.dispose();
    this.answer.reject(error);
    this.answer.promise.then(
      (response) => response.destroy(error),
      () => this.outgoing.destroy(),
    );
  }

  private explain(error: unknown): unknown {
    const { method, url, signal } = this.request;
    if (signal?.aborted) return signal.reason;
    const cause = this.hasTimedOut ? new Error(`tcp ${url.host}: ${TIMED_OUT}`) : error;
    return networkError(method, url, cause);
  }

  private replyOf(response: IncomingMessage): Reply {
    // The chunks decide, as in Go.
    if (response.headers['transfer-encoding']) delete response.headers['content-length'];
    return {
      status: response.statusCode ?? 0,
      statusText: response.statusMessage ?? '',
      connection: this.connection,
      header: (name) => String(response.headers[name] ?? ''),
      headers: () => response.headersDistinct,
      [Symbol.asyncIterator]: () => this.chunksOf(response),
      // A whole answer leaves its connection fit for the next request.
      discard: () => void (response.complete ? response.resume() : response.destroy()),
      text: (mostBytes = LONGEST_TEXT) => textOf(this.chunksOf(response), mostBytes),
    };
  }

  /**
   * Only the time spent waiting for the server counts as a stall, not that in a slow reader. The
   * stream's own iterator would join the chunks that wait in it, and leave the old ones to the collector.
   */
  private async *chunksOf(response: IncomingMessage): AsyncGenerator<Buffer> {
    const canResume =
      this.request.isResumable &&
      response.headers['accept-ranges'] === 'bytes' &&
      response.headers.etag?.startsWith('"');
    const stallMs = this.stallMs === Infinity && canResume ? DEFAULT_STALL_MS : this.stallMs;
    const waiting: Buffer[] = [];
    let wake: (() => void) | undefined;
    using timer = setTimeout(() => wake && this.timeOut(), timerDelay(stallMs));
    response.on('close', () => wake?.());
    response.on('data', (chunk: Buffer) => {
      waiting.push(chunk);
      if (wake) wake();
      else response.pause();
      wake = undefined;
    });
    try {
      for (let chunk; (chunk = waiting.shift()) || !response.destroyed;) {
        if (chunk) {
          yield chunk;
          if (chunk.length <= MOST_GARBAGE_BYTES) noteGarbage(chunk.length);
          releaseChunk(chunk);
        } else {
          timer.refresh();
          response.resume();
          await new Promise<void>((resolve) => (wake = resolve));
        }
      }
      if (!response.readableEnded) throw response.errored ?? new Error('EOF');
    } catch (error) {
      throw this.explain(error);
    } finally {
      response.destroy();
    }
  }
}

async function textOf(chunks: AsyncIterable<Buffer>, mostBytes: number): Promise<string> {
  const all: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > mostBytes) {
      throw new Error(`the answer is too large: it has more than ${mostBytes} bytes`);
    }
    all.push(Buffer.from(chunk));
  }
  return Buffer.concat(all).toString();
}

function permission(request: ClientRequest): Promise<void> {
  return new Promise((resolve) => {
    request.once('continue', resolve);
    setTimeout(resolve, CONTINUE_MS).unref();
  });
}
