import { runInNewContext } from 'node:vm';

/** Smaller buffers share a pool, or are quicker left to the collector. */
const SMALL_BYTES = Math.max(Buffer.poolSize, 64 * 1024);
const MINOR_BYTES = 4 * 2 ** 20;
const MINORS_PER_MAJOR = 64;

let collect: ((options: { type: string; flavor?: string }) => void) | undefined;
let pending = 0;
let minors = 0;

/**
 * Frees the memory behind a chunk now. The collector would let tens of MiB pile up first.
 * No other thread, such as zlib's, may still be reading it.
 */
export function release({ buffer }: Buffer): void {
  if (buffer instanceof ArrayBuffer && buffer.byteLength > SMALL_BYTES) buffer.transfer(0);
}

/**
 * Counts bytes of buffers that were just dropped. Node makes a new buffer for each read of a
 * socket, and V8 lets some 64 MiB of those pile up, which a small container can't afford.
 */
export function noteGarbage(bytes: number): void {
  pending += bytes;
  if (pending < MINOR_BYTES) return;
  pending = 0;
  collect ??= exposeCollector();
  collect?.({ type: ++minors % MINORS_PER_MAJOR === 0 ? 'major' : 'minor' });
}

/**
 * For buffers that have outlived a minor collection, as each of many streams' last chunk does.
 * This flavour also shrinks the young generation, which such a load grows to over 60 MiB.
 */
export function collectOldGarbage(): void {
  collect ??= exposeCollector();
  collect?.({ type: 'major', flavor: 'last-resort' });
}

function exposeCollector(): typeof collect {
  // Most steps never come here, and needn't load this module.
  const { setFlagsFromString } = process.getBuiltinModule('node:v8');
  setFlagsFromString('--expose-gc');
  const collector = runInNewContext('gc');
  // With other flags than the build's, V8 would refuse the code caches.
  setFlagsFromString('--no-expose-gc');
  return collector;
}
