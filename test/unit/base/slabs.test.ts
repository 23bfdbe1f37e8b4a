import { expect, test } from 'vitest';
import { ChunkQueue } from '../../../src/base/chunk-queue.ts';
import { bytesIn, hold, letGo, SLAB_BYTES, takeSlab } from '../../../src/base/slabs.ts';
import { eventually, seeded } from '../../support/process.ts';
import { MIB, noise } from '../../support/stores/context.ts';

/** Overwrites whatever has been given back. */
function spoilSpares() {
  const slabs = Array.from({ length: 16 }, takeSlab);
  for (const bytes of bytesIn(slabs)) bytes.fill(0xee);
  letGo(slabs);
}

test('a slab is used again only when its last holder has let go, however often another has', () => {
  const slab = takeSlab();
  using kept = hold(slab.bytes.fill(1).subarray(5, 9));
  letGo([slab, slab]);
  spoilSpares();
  expect([kept.bytes.buffer === slab.bytes.buffer, ...kept.bytes]).toEqual([true, 1, 1, 1, 1]);
});

test('a slab that nobody wants again is freed', async () => {
  const slab = takeSlab();
  letGo([slab]);
  expect(slab.bytes.length).toBe(SLAB_BYTES);
  await eventually('its memory to go', () => slab.bytes.length === 0);
});

test('a queue gives back the bytes that it got, whatever becomes of their chunks', () => {
  const all = noise(6 * MIB);
  for (let seed = 0; seed < 8; seed++) {
    const { below, pick } = seeded(seed);
    using queue = new ChunkQueue();
    const taken = [];
    for (let at = 0; at < all.length;) {
      using slab = takeSlab();
      const memory = pick([slab.bytes, Buffer.alloc(SLAB_BYTES)]);
      const size = all.copy(memory, 0, at, at + below(pick([10, SLAB_BYTES])));
      queue.add(memory.subarray(0, size));
      if (memory !== slab.bytes) memory.fill(0);
      if (below(3) === 0) taken.push(...queue.take(below(queue.size + 1)));
      at += size;
    }
    taken.push(...queue.take());
    spoilSpares();
    expect(Buffer.concat(bytesIn(taken)).equals(all), `seed ${seed}`).toBe(true);
  }
});

test('a queue joins tiny chunks', () => {
  using queue = new ChunkQueue();
  using slab = takeSlab();
  for (let at = 0; at < 10_000; at++) queue.add(slab.bytes.subarray(at, at + 1));
  expect(bytesIn(queue.take()).map(({ length }) => length)).toEqual([10_000]);
});
