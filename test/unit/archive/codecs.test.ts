import { constants, crc32, gunzipSync, gzipSync, inflateRawSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { buildCodecs } from '../../../scripts/build/codecs.ts';
import { OWN_ARCH } from '../../../scripts/build/tools.ts';
import { FINISHED, loadCodecs } from '../../../src/base/codecs.ts';
import { takeSlab } from '../../../src/base/slabs.ts';
import { gzip } from '../../../src/archive/deflate.ts';
import { gunzip } from '../../../src/archive/inflate.ts';
import { crcMaker } from '../../../src/stores/crc.ts';
import { bytesOf } from '../../../src/tree/item.ts';
import { bytesFrom } from '../../support/archives.ts';
import { seeded } from '../../support/process.ts';

const BLOCK = 512 * 1024;
let codecs;
beforeAll(() => void (codecs = loadCodecs(buildCodecs(OWN_ARCH))));
const unzip = (bytes) => bytesFrom(gunzip(bytesOf(bytes), codecs));

/** Stretches of zeros, rows and noise, so that deflate makes blocks of each kind. */
function mixture(seed, size) {
  const { below, pick } = seeded(seed);
  const bytes = Buffer.alloc(size);
  for (let at = 0; at < size;) {
    const [kind, end] = [pick('zrrn'), Math.min(at + 1 + below(size / 3), size)];
    if (kind === 'z') at = end;
    while (at < end && kind === 'r') at += bytes.write(`${at},user${below(500)}\n`, at);
    while (at < end) bytes[at++] = below(256);
  }
  return bytes;
}

test('what the addon deflates is one gzip member, at any size and level', async () => {
  const sizes = [
    0,
    1,
    BLOCK,
    BLOCK + 1,
    3 * BLOCK + 700,
    ...Array.from({ length: 100 }, (_, index) => 60 + 9 * index ** 2),
  ];
  for (const [seed, size] of sizes.entries()) {
    const bytes = mixture(seed, size);
    const packed = await bytesFrom(gzip(bytesOf(bytes), (seed % 12) - 2, codecs));
    // Raw inflating would stop at the first block that is marked as the last.
    expect(inflateRawSync(packed.subarray(10)).equals(bytes), `seed ${seed}`).toBe(true);
    expect((await unzip(packed)).equals(bytes), `seed ${seed}`).toBe(true);
  }
});

test('the addon finds the end of each kind of deflate block, and so need not store any', async () => {
  for (let seed = 0; seed < 120; seed++) {
    const bytes = mixture(seed, 1 + 4 * seed ** 2 + (seed % 10 === 0 ? BLOCK : 0));
    const output = Buffer.alloc(2 * bytes.length + 100);
    const { outcome, made } = await codecs.deflate(bytes, output, seed % 9);
    expect(outcome, `seed ${seed}`).toBe(FINISHED);
    const twice = Buffer.concat([output.subarray(0, made), output.subarray(0, made)]);
    const plain = inflateRawSync(twice, { finishFlush: constants.Z_SYNC_FLUSH });
    expect(plain.equals(Buffer.concat([bytes, bytes])), `seed ${seed}`).toBe(true);
  }
});

test("the addon's CRCs are those of the other implementations, however the bytes are cut", async () => {
  const [own, other] = [await crcMaker('crc32c', codecs), await crcMaker('crc32c', null)];
  for (let seed = 0; seed < 60; seed++) {
    const bytes = mixture(seed, seed ** 3);
    const pieces = [bytes.subarray(0, seed * 7), Buffer.alloc(0), bytes.subarray(seed * 7)];
    expect(pieces.reduce((sum, piece) => codecs.crc32(piece, sum), 0)).toBe(crc32(bytes));
    const [cut, whole] = [own(), other()];
    for (const piece of pieces) cut.update(piece);
    whole.update(bytes);
    expect(cut.digest()).toEqual(whole.digest());
  }
});

test('the default level is within a tenth of zlib on rows', async () => {
  const { below } = seeded(7);
  const rows = Buffer.from(
    Array.from({ length: 100_000 }, (_, row) => `${row},user${below(5000)},${below(1e6)}\n`).join(
      '',
    ),
  );
  const packed = await bytesFrom(gzip(bytesOf(rows), -1, codecs));
  expect(packed.length / gzipSync(rows).length).toBeLessThan(1.1);
  expect(gunzipSync(packed).equals(rows)).toBe(true);
});

test('a member may end anywhere near the end of a read, and be followed by others or by padding', async () => {
  const overhead = gzipSync(Buffer.alloc(BLOCK), { level: 0 }).length - BLOCK;
  for (let shift = -14; shift <= 14; shift++) {
    const first = Buffer.alloc(BLOCK - overhead + shift, 'ab');
    const member = gzipSync(first, { level: 0 });
    const joined = await unzip(Buffer.concat([member, gzipSync('second')]));
    expect(joined.equals(Buffer.concat([first, Buffer.from('second')])), `${shift}`).toBe(true);
    expect((await unzip(Buffer.concat([member, Buffer.alloc(100)]))).equals(first)).toBe(true);
  }
  const zeros = Buffer.alloc(5 * 2 ** 20);
  expect((await unzip(gzipSync(zeros))).equals(zeros)).toBe(true);
});

test('a member inflates from chunks of any size, whose memory is used again', async () => {
  const bytes = mixture(5, 9 * BLOCK);
  const packed = gzipSync(bytes, { level: 1 });
  for (let seed = 0; seed < 6; seed++) {
    const { below, pick } = seeded(seed);
    async function* chunks() {
      for (let at = 0; at < packed.length;) {
        using slab = takeSlab();
        const size = packed.copy(slab.bytes, 0, at, at + 1 + below(pick([9, 2000, BLOCK])));
        yield slab.bytes.subarray(0, size);
        at += size;
      }
    }
    expect((await bytesFrom(gunzip(chunks(), codecs))).equals(bytes), `seed ${seed}`).toBe(true);
  }
});

test('a reader that leaves ends the source, of which only a little was read ahead', async () => {
  const packed = gzipSync(Buffer.alloc(64 * BLOCK), { level: 0 });
  const seen = { bytes: 0, hasEnded: false };
  async function* chunks() {
    try {
      for (;;) yield packed.subarray(seen.bytes, (seen.bytes += 10_000));
    } finally {
      seen.hasEnded = true;
    }
  }
  for await (const _ of gunzip(chunks(), codecs)) break;
  expect([seen.hasEnded, seen.bytes < 8 * BLOCK]).toEqual([true, true]);
});

test('data that is cut or has a flipped bit gives an error, or else the right bytes', async () => {
  const bytes = mixture(3, 4000);
  const packed = gzipSync(bytes);
  for (let at = 0; at < packed.length; at += at < 20 || at > packed.length - 60 ? 1 : 47) {
    await expect(unzip(packed.subarray(0, at)), `cut at ${at}`).rejects.toThrow(
      'corrupt or cut short',
    );
    const flipped = Buffer.from(packed);
    flipped[at] ^= 1 << (at % 8);
    expect((await unzip(flipped).catch(() => bytes)).equals(bytes), `flip at ${at}`).toBe(true);
  }
});
