import { writeSync } from 'node:fs';
import { hasErrno } from '../../../base/errors.ts';
import { collectOldGarbage } from '../../../base/garbage.ts';

const STDOUT = 1;
const NEWLINE = 10;
/** More than any one line, which the cursor cuts. */
const BATCH_BYTES = 64 * 1024;
const COLLECT_EVERY_BYTES = 4 * 2 ** 20;
const FULL_PIPE_MS = 5;

/**
 * Writes whole lines to stdout, through one buffer. It blocks while the reader is behind, so that
 * the lines wait at the kubelet, and not in memory for each of hundreds of streams.
 */
export class Printer {
  private readonly batch = Buffer.allocUnsafeSlow(BATCH_BYTES);
  private size = 0;
  private sinceCollection = 0;

  add(prefix: Buffer, line: Buffer): void {
    if (this.size + prefix.length + line.length >= BATCH_BYTES) this.flush();
    this.size += prefix.copy(this.batch, this.size);
    this.size += line.copy(this.batch, this.size);
    this.batch[this.size++] = NEWLINE;
  }

  flush(): void {
    for (let at = 0; at < this.size;) {
      try {
        at += writeSync(STDOUT, this.batch, at, this.size - at);
      } catch (error) {
        // A log that nobody reads must not end the step.
        if (!hasErrno(error, 'EAGAIN')) break;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, FULL_PIPE_MS);
      }
    }
    this.sinceCollection += this.size;
    this.size = 0;
    if (this.sinceCollection < COLLECT_EVERY_BYTES) return;
    this.sinceCollection = 0;
    collectOldGarbage();
  }
}
