// The limits of Kubernetes' own FallbackToLogsOnError, with fewer lines: this shows on a node.
const MESSAGE_BYTES = 2048;
const MESSAGE_LINES = 20;
const LF = 10;
const CR = 13;

/** The last lines of a stream, as a terminal would leave them. */
export class StderrTail {
  private bytes: Buffer = Buffer.alloc(0);
  private isCut = false;

  append(data: Buffer): void {
    const joined = lastFrames(Buffer.concat([this.bytes, data]));
    if (joined.length > MESSAGE_BYTES) this.isCut = true;
    this.bytes = joined.subarray(Math.max(0, joined.length - MESSAGE_BYTES));
  }

  text(): string {
    const lines = this.bytes.toString().trim().split('\n');
    if (this.isCut && lines.length > 1) lines.shift();
    return lines.slice(-MESSAGE_LINES).join('\n');
  }
}

/** Drops, in place, what a progress bar has drawn over. A last CR stays, since LF may follow. */
function lastFrames(bytes: Buffer): Buffer {
  if (bytes.indexOf(CR) < 0) return bytes;
  let size = 0;
  let lineStart = 0;
  let hasReturned = false;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    if (byte !== CR) {
      if (hasReturned && byte !== LF) size = lineStart;
      bytes[size] = byte;
      size += 1;
      if (byte === LF) lineStart = size;
    }
    hasReturned = byte === CR;
  }
  if (hasReturned) bytes[size] = CR;
  return bytes.subarray(0, hasReturned ? size + 1 : size);
}
