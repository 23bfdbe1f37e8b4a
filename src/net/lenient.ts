import type { ClientRequest } from 'node:http';
import { Bypass } from './bypass.ts';

const LINE_FEED = 0x0a;
/** What Go's client allows. */
export const HEADER_BYTES = 10 * 2 ** 20;

/**
 * Lets `request` take the answers that Go's client takes and even Node's lenient parser refuses.
 * Node has no hook before its parser, so the socket's bytes are mended as it emits them.
 */
export function mendAnswer(request: ClientRequest): void {
  request.once('socket', (socket) => {
    const emit = socket.emit.bind(socket);
    const mender = new Mender(new Bypass(request, (bytes) => emit('data', bytes)));
    const filter = (event: string, ...values: unknown[]): boolean => {
      const [bytes] = values;
      if (event !== 'data' || !Buffer.isBuffer(bytes)) return emit(event, ...values);
      mender.take(bytes);
      return true;
    };
    Object.assign(socket, { emit: filter });
    request.once('close', () => Reflect.deleteProperty(socket, 'emit'));
  });
}

/** Looks at the lines of one answer's head, and at those that give a chunk's size. All else passes. */
class Mender {
  private readonly bypass: Bypass;
  private expects: 'status' | 'header' | 'size' = 'status';
  /** How many bytes pass before the next line. */
  private unread = 0;
  /** The start of a line whose end has yet to come. */
  private held = '';
  private status = '';
  private length: string | undefined;
  private isChunked = false;
  private isDropping = false;

  constructor(bypass: Bypass) {
    this.bypass = bypass;
  }

  take(bytes: Buffer): void {
    let [passed, at] = [0, 0];
    const replace = (end: number, text: string): void => {
      if (at > passed) this.bypass.take(bytes.subarray(passed, at));
      if (text !== '') this.bypass.take(Buffer.from(text, 'latin1'));
      passed = end;
    };
    while (this.unread < bytes.length - at) {
      at += this.unread;
      this.unread = 0;
      const end = bytes.indexOf(LINE_FEED, at) + 1 || bytes.length;
      const own = bytes.toString('latin1', at, end);
      const line = this.held + own;
      const isWhole = own.endsWith('\n') || line.length > HEADER_BYTES;
      this.held = isWhole ? '' : line;
      const mended = isWhole ? this.mend(line) : '';
      if (mended !== own) replace(end, mended);
      at = end;
      if (this.unread === Infinity) replace(end, '');
    }
    this.unread -= bytes.length - at;
    if (passed < bytes.length) this.bypass.take(bytes.subarray(passed));
  }

  private mend(line: string): string {
    if (this.expects === 'header') return this.mendHeader(line);
    if (this.expects === 'size') {
      // With its line end. The last chunk has the size 0.
      this.unread = (Number.parseInt(line, 16) || Infinity) + 2;
      return line.replace(/;.*(?=\r\n)/, '');
    }
    [this.expects, this.length, this.isChunked] = ['header', undefined, false];
    return (this.status = line.replace(/ +/, ' '));
  }

  private mendHeader(line: string): string {
    if (line === '\r\n' || line === '\n') {
      this.expects = /^\S+ 1/.test(this.status) ? 'status' : 'size';
      if (this.expects === 'size' && !this.isChunked) this.unread = Infinity;
      return line;
    }
    // A folded line shares the fate of the one before it.
    if (!/^[ \t]/.test(line)) this.isDropping = this.isIgnored(line);
    return this.isDropping ? '' : this.bypass.header(this.status, line);
  }

  /** A name with a blank, a length that is said again, and chunks in HTTP/1.0. */
  private isIgnored(line: string): boolean {
    const colon = line.indexOf(':');
    const [name, value] = [
      line.slice(0, Math.max(colon, 0)).toLowerCase(),
      line.slice(colon + 1).trim(),
    ];
    if (name === 'transfer-encoding') {
      if (this.status.startsWith('HTTP/1.0')) return true;
      this.isChunked = value.toLowerCase() === 'chunked';
    }
    if (name !== 'content-length') return name.includes(' ');
    const isRepeated = value === this.length;
    this.length = value;
    return isRepeated;
  }
}
