import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { constants, deflateRawSync, gunzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { buildCodecs } from '../../../scripts/build/codecs.ts';
import { OWN_ARCH } from '../../../scripts/build/tools.ts';
import { gzip } from '../../../src/archive/deflate.ts';
import { writeTar } from '../../../src/archive/write-tar.ts';
import { loadCodecs } from '../../../src/base/codecs.ts';
import { nodeFiles } from '../../../src/osspecific/node-files.ts';
import { decodeTree, refuse } from '../../../src/tree/decoder.ts';
import { deflateFrames } from '../../../src/tree/deflate-frames.ts';
import { TreeEncoder } from '../../../src/tree/encoder.ts';
import * as format from '../../../src/tree/format.ts';
import { bytesOf, NOTHING } from '../../../src/tree/item.ts';
import { bytesFrom } from '../../support/archives.ts';
import { scratchFolder, seeded } from '../../support/process.ts';
import { noise } from '../../support/stores/context.ts';

const PIECE = format.DEFLATED_PIECE_BYTES;
let codecs;
beforeAll(() => void (codecs = loadCodecs(buildCodecs(OWN_ARCH))));

const rows = (size) =>
  Buffer.from(
    Array.from({ length: size / 4 }, (_, row) => `${row},${row % 97}\n`).join(''),
  ).subarray(0, size);

function byZlib(plain, into) {
  const packed = deflateRawSync(plain, { level: 1 });
  return packed.length > into.length ? 0 : packed.copy(into);
}

function* piecesOf(folder) {
  const encoder = new TreeEncoder(nodeFiles, folder);
  while (!encoder.isDone) {
    const piece = Buffer.alloc(PIECE);
    yield piece.subarray(0, encoder.fill(piece));
  }
}

const tarOf = async (pieces, given) =>
  writeTar((await decodeTree(bytesOf(...pieces), given)).items(refuse), Buffer.from('root'));

test('a tree gives the same tar in one gzip stream, whichever of its frames came deflated', async (t) => {
  let saved = 0;
  for (let seed = 0; seed < 8; seed++) {
    const { below, pick } = seeded(seed);
    const folder = scratchFolder(t);
    for (let count = 0; count < 6; count++) {
      const size = pick([0, 1, below(5000), below(PIECE), below(3 * PIECE)]);
      // The third kind makes zlib, with its dictionary, work between the others.
      const content = pick([rows, noise, (n) => noise(n).map((byte) => byte & 0x7f)])(size);
      writeFileSync(join(folder, String(count)), content);
    }
    const plain = [...piecesOf(folder)];
    const packed = plain.map((piece) => {
      const into = Buffer.alloc(PIECE);
      const size = deflateFrames(piece, into, byZlib);
      saved += piece.length - size;
      return into.subarray(0, size);
    });
    const tar = await bytesFrom(await tarOf(plain));
    const tgz = await bytesFrom(gzip(await tarOf(packed, codecs), -1, codecs));
    expect(gunzipSync(tgz).equals(tar), `seed ${seed}`).toBe(true);
  }
  expect(saved).toBeGreaterThan(PIECE);
});

/** A stream of one file of `size` bytes, with this as its one DEFLATED frame. */
function streamOf(size, payload) {
  const numbers = { mode: 0o644, uid: 0, gid: 0, modified: 0, size };
  return [
    format.frame(format.SURVEY, format.encodeSurvey({ entries: 1, bytes: size, changedMs: 0 })),
    format.frame(
      format.ENTRY,
      format.encodeEntry({ kind: 'file', name: NOTHING, link: NOTHING, ...numbers }),
    ),
    format.frame(format.DEFLATED, payload),
    format.frame(format.END, NOTHING),
  ];
}

const text = rows(5000);
const whole = deflateRawSync(text);
const EMPTY_BLOCK = Buffer.from([0, 0, 0, 0xff, 0xff]);

test.for([5000, PIECE])(
  'a frame of %i bytes is stored as it came, but only if it was asked for',
  async (size) => {
    const payload = deflateRawSync(rows(size), { strategy: constants.Z_FIXED });
    const tgz = await bytesFrom(gzip(await tarOf(streamOf(size, payload), codecs), -1, codecs));
    expect(gunzipSync(tgz).includes(rows(size))).toBe(true);
    expect(tgz.includes(payload.subarray(1, 1000))).toBe(true);
    await expect(bytesFrom(await tarOf(streamOf(size, payload)))).rejects.toThrow('is corrupt');
  },
);

const hostile = {
  'is empty': [5000, NOTHING],
  'is cut short': [5000, whole.subarray(0, -3)],
  'has bytes behind its end': [5000, Buffer.concat([whole, whole])],
  'has no last block': [5000, deflateRawSync(text, { finishFlush: constants.Z_SYNC_FLUSH })],
  'refers to bytes before it': [5000, deflateRawSync(text, { dictionary: text })],
  'holds more than its file': [4999, whole],
  'holds more than a frame may': [PIECE + 1, deflateRawSync(rows(PIECE + 1))],
  'is larger than a frame may be': [PIECE, deflateRawSync(noise(PIECE))],
  'has a great many blocks': [5000, Buffer.concat([...Array(2000).fill(EMPTY_BLOCK), whole])],
};
test.for(Object.keys(hostile))('a frame that %s is refused', async (how) => {
  await expect(bytesFrom(await tarOf(streamOf(...hostile[how]), codecs))).rejects.toThrow(
    'is corrupt',
  );
});

test('a frame with a flipped bit is refused, or stored as a gzip stream that is whole', async () => {
  for (let at = 0; at < whole.length; at += at < 60 ? 1 : 13) {
    const flipped = Buffer.from(whole);
    flipped[at] ^= 1 << (at % 8);
    const outcome = await bytesFrom(
      gzip(await tarOf(streamOf(5000, flipped), codecs), -1, codecs),
    ).catch(String);
    if (typeof outcome === 'string') expect(outcome).toMatch('is corrupt');
    else expect(gunzipSync(outcome).length, `flip at ${at}`).toBe(6656);
  }
});
