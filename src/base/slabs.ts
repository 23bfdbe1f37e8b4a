// A chunk is valid only until the next is asked for, but a sum or an inflater wants it for longer,
// on another thread. So large streams travel in slabs, which count their holders and are
// used again when the last has let go. Nobody has to copy.

/** Smaller chunks cost more calls, and larger ones drop out of the processor's cache. */
export const SLAB_BYTES = 512 * 1024;
/** `wait` may live on for days, and its uploads need the memory. */
const SPARE_MS = 200;

/** Bytes that stay as they are until disposal. */
export interface Held extends Disposable {
  readonly bytes: Buffer;
}

const holders = new WeakMap<ArrayBufferLike, number>();
const spare: ArrayBuffer[] = [];
let spareTimer: NodeJS.Timeout | undefined;

/** Its bytes are left over from an earlier use. */
export function takeSlab(): Held {
  const used = spare.pop();
  return new Hold(used ? Buffer.from(used) : Buffer.allocUnsafeSlow(SLAB_BYTES));
}

export function isHeld({ buffer }: Buffer): boolean {
  return Boolean(holders.get(buffer));
}

/** The chunk itself if somebody holds it already, and else a copy. */
export function hold(chunk: Buffer): Held {
  if (isHeld(chunk)) return new Hold(chunk);
  const copy = Buffer.allocUnsafeSlow(chunk.length);
  chunk.copy(copy);
  return new Hold(copy);
}

/** While it is, no byte that others have seen may be overwritten. */
export function isShared({ bytes }: Held): boolean {
  return holders.get(bytes.buffer) !== 1;
}

export function bytesIn(all: Held[]): Buffer[] {
  return all.map(({ bytes }) => bytes);
}

export function letGo(all: Held[]): void {
  for (const held of all) held[Symbol.dispose]();
}

class Hold implements Held {
  readonly bytes: Buffer;
  private memory: ArrayBufferLike | undefined;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.memory = bytes.buffer;
    holders.set(this.memory, (holders.get(this.memory) ?? 0) + 1);
  }

  [Symbol.dispose](): void {
    const { memory } = this;
    if (!(memory instanceof ArrayBuffer)) return;
    this.memory = undefined;
    const left = (holders.get(memory) ?? 1) - 1;
    holders.set(memory, left);
    if (left > 0) return;
    // The collector would let tens of MiB pile up first.
    if (memory.byteLength !== SLAB_BYTES) return void memory.transfer(0);
    spare.push(memory);
    spareTimer = spareTimer?.refresh() ?? setTimeout(freeSpares, SPARE_MS).unref();
  }
}

function freeSpares(): void {
  for (const memory of spare.splice(0)) memory.transfer(0);
}
