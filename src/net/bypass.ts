// Node's HTTP parser copies each byte of a body into a new buffer. A large body of a known length has
// nothing to parse, so it goes around the parser, which is told that the length is 1 and gets only
// the last byte. Node still decides when the answer is whole, broken, or its connection free.
import type { ClientRequest, IncomingMessage } from 'node:http';
import { release } from '../base/garbage.ts';
import type { Held } from '../base/slabs.ts';
import { hold } from '../base/slabs.ts';

const WITH_BODY = /^\S+ 20[06]\s/;
/** From a million bytes on. */
const LARGE_LENGTH = /^content-length:[ \t]*([1-9]\d{6,14})[ \t]*\r?\n$/i;

const holds = new WeakMap<Buffer, Held>();

/** Frees a chunk of a body, whichever way it came. */
export function releaseChunk(chunk: Buffer): void {
  const held = holds.get(chunk);
  if (held) held[Symbol.dispose]();
  else release(chunk);
}

export class Bypass {
  private readonly isWanted: boolean;
  private readonly parse: (bytes: Buffer) => void;
  private length: string | undefined;
  private response: IncomingMessage | undefined;
  /** How many bytes have yet to go around. */
  private left = 0;

  constructor(request: ClientRequest, parse: (bytes: Buffer) => void) {
    this.isWanted = request.method === 'GET';
    this.parse = parse;
    request.prependOnceListener('response', (response) => this.begin(response));
  }

  /** What the parser gets in place of a line of the head. */
  header(status: string, line: string): string {
    const length = this.isWanted && WITH_BODY.test(status) && LARGE_LENGTH.exec(line)?.[1];
    if (!length) return line;
    this.length = length;
    return 'Content-Length: 1\r\n';
  }

  /** No call may have bytes of both the head and the body. */
  take(bytes: Buffer): void {
    const { response } = this;
    const count = Math.min(this.left, bytes.length);
    if (response && count > 0) {
      const held = hold(bytes.subarray(0, count));
      holds.set(held.bytes, held);
      this.left -= count;
      if (!response.push(held.bytes) || response.isPaused()) response.socket.pause();
    }
    if (count < bytes.length) this.parse(bytes.subarray(count));
  }

  private begin(response: IncomingMessage): void {
    const { length } = this;
    if (length === undefined) return;
    response.headers['content-length'] = length;
    response.headersDistinct['content-length'] = [length];
    if ('transfer-encoding' in response.headers) return;
    this.response = response;
    this.left = Number(length) - 1;
  }
}
