import { setImmediate as turn } from 'node:timers/promises';
import type { Algorithm } from './checksum.ts';
import { startHasher } from './checksum.ts';
import type { Content } from './driver.ts';

/** Signals and deadlines get their turn while a large body is hashed. */
const CHUNKS_PER_TURN = 32;

/** A request's body that works out each digest once, however often it is sent. */
export function contentOf(size: number, chunks: () => Iterable<Buffer>): Content {
  const digests: Partial<Record<Algorithm, Promise<Buffer>>> = {};
  const hash = async (algorithm: Algorithm): Promise<Buffer> => {
    const hasher = await startHasher({ algorithm });
    let count = 0;
    for (const chunk of chunks()) {
      hasher.update(chunk);
      if (++count % CHUNKS_PER_TURN === 0) await turn();
    }
    return hasher.digest();
  };
  return { size, chunks, digest: (algorithm) => (digests[algorithm] ??= hash(algorithm)) };
}
