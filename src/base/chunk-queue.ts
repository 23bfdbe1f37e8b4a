import type { Held } from './slabs.ts';
import { hold, isHeld, letGo, takeSlab } from './slabs.ts';

/** A smaller chunk is copied, since it would hold a whole slab, or be one of millions. */
const LEAST_SHARED_BYTES = 64 * 1024;

/** Keeps the bytes of a stream for later, in memory that is in proportion to their number. */
export class ChunkQueue implements Disposable {
  size = 0;
  private readonly chunks: Held[] = [];
  /** The slab for copies. Those from `start` to `end` follow the last of `chunks`. */
  private open: Held | undefined;
  private start = 0;
  private end = 0;

  add(chunk: Buffer): void {
    this.size += chunk.length;
    if (chunk.length >= LEAST_SHARED_BYTES && isHeld(chunk)) {
      this.closeCopies();
      this.chunks.push(hold(chunk));
      return;
    }
    for (let done = 0; done < chunk.length;) {
      const { bytes } = (this.open ??= takeSlab());
      const copied = chunk.copy(bytes, this.end, done);
      done += copied;
      if ((this.end += copied) === bytes.length) this.closeSlab();
    }
  }

  /** The oldest bytes, which the caller must let go of. There must be so many. */
  take(size = this.size): Held[] {
    this.closeCopies();
    this.size -= size;
    let left = size;
    const last = this.chunks.findIndex(({ bytes }) => (left -= bytes.length) <= 0);
    const taken = this.chunks.splice(0, last + 1);
    using split = left < 0 ? taken.pop() : undefined;
    if (split) {
      taken.push(hold(split.bytes.subarray(0, left)));
      this.chunks.unshift(hold(split.bytes.subarray(left)));
    }
    return taken;
  }

  [Symbol.dispose](): void {
    this.closeSlab();
    letGo(this.take());
  }

  private closeCopies(): void {
    const { open, start, end } = this;
    if (open && start < end) this.chunks.push(hold(open.bytes.subarray(start, end)));
    this.start = end;
  }

  private closeSlab(): void {
    this.closeCopies();
    this.open?.[Symbol.dispose]();
    [this.open, this.start, this.end] = [undefined, 0, 0];
  }
}
