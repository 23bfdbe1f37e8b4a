import { availableParallelism } from 'node:os';
import { promisify } from 'node:util';
import type { ZlibOptions } from 'node:zlib';
import { constants, deflateRaw, deflateRawSync } from 'node:zlib';
import { release } from '../base/garbage.ts';
import { inBlocks } from '../tree/blocks.ts';
import { LIBDEFLATE_LEVEL } from '../tree/format.ts';
import type { Bytes } from '../tree/item.ts';
import { deflatedForms } from '../tree/item.ts';
import type { Codecs } from '../base/codecs.ts';
import { crc32, FINISHED, installedCodecs } from '../base/codecs.ts';

/** Go's numbers, which templates use. */
export const DEFAULT_LEVEL = -1;
export const HUFFMAN_ONLY = -2;

/** About 1% larger than zlib's own default of 6, in 60% of the time. */
const USUAL_LEVEL = 5;
const BLOCK_BYTES = 512 * 1024;
const WINDOW_BYTES = 32 * 1024;
const LARGEST_STORED_BYTES = 0xffff;
const SAMPLES = 16;
const SAMPLE_BYTES = 512;
const LEAST_GAIN = 0.02;
const NOISY_RATIO = 0.8;
const RUNS_ONLY = { strategy: constants.Z_RLE };
/** One more than the cores, so that none idles between blocks. Node's pool has four threads. */
const LANES = Math.min(availableParallelism(), 4) + 1;

const GZIP_HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
const LAST_BLOCK = Buffer.from([3, 0]);

/** What gzip and zip record of the plain data. */
export interface Digest {
  crc: number;
  size: number;
}

interface Job {
  block: Buffer;
  /** Is or gives undefined for a block that is stored as it is. */
  deflated: Promise<Buffer | undefined> | undefined;
}

/** One ordinary gzip member, made on several cores. */
export async function* gzip(source: Bytes, level: number, codecs = installedCodecs()): Bytes {
  const digest = { crc: 0, size: 0 };
  yield GZIP_HEADER;
  yield* deflate(source, level, digest, codecs);
  const trailer = Buffer.alloc(8);
  trailer.writeUInt32LE(digest.crc, 0);
  trailer.writeUInt32LE(digest.size % 2 ** 32, 4);
  yield trailer;
}

/** Blocks are deflated apart, and then joined. zlib is primed with the end of the block before. */
export async function* deflate(
  source: Bytes,
  level: number,
  digest: Digest,
  codecs = installedCodecs(),
): Bytes {
  const jobs: Job[] = [];
  let dictionary: Buffer | undefined;
  const blocks = inBlocks(source, BLOCK_BYTES, LANES, (chunk) => deflatedForms.has(chunk));
  for await (const block of blocks) {
    digest.crc = crc32(block, digest.crc);
    digest.size += block.length;
    const ready = deflatedForms.get(block);
    if (ready) {
      for (const job of jobs.splice(0)) yield* finish(job);
      dictionary = undefined;
      yield ready;
      continue;
    }
    const options = chooseOptions(block, level);
    const deflated =
      codecs && options?.level
        ? startInAddon(codecs, block, level)
        : options && start(block, { ...options, dictionary });
    dictionary = block.subarray(-WINDOW_BYTES);
    jobs.push({ block, deflated });
    // A stored block needn't wait its turn in the queue, where it would leave the processor's cache.
    while (jobs[0] && (jobs.length >= LANES || !jobs[0].deflated)) yield* finish(jobs.shift());
  }
  for (const job of jobs) yield* finish(job);
  yield LAST_BLOCK;
}

export function zlibOptions(level: number): ZlibOptions {
  if (level === HUFFMAN_ONLY) return { strategy: constants.Z_HUFFMAN_ONLY };
  return { level: level === DEFAULT_LEVEL ? USUAL_LEVEL : level };
}

/**
 * Deflate is at its slowest on data that it can't shrink, so a sample is tried first.
 * Undefined if the block is better stored.
 */
function chooseOptions(block: Buffer, level: number): ZlibOptions | undefined {
  const stride = Math.floor(block.length / SAMPLES);
  if (level === 0) return undefined;
  if (stride <= SAMPLE_BYTES) return zlibOptions(level);
  const sample = Buffer.allocUnsafeSlow(SAMPLES * SAMPLE_BYTES);
  for (let index = 0; index < SAMPLES; index++) {
    block.copy(sample, index * SAMPLE_BYTES, index * stride, index * stride + SAMPLE_BYTES);
  }
  const ratioWith = (options: ZlibOptions): number =>
    deflateRawSync(sample, { ...options, windowBits: 13 }).length / sample.length;
  const ratio = ratioWith({ level: 1 });
  if (ratio > 1 - LEAST_GAIN) return undefined;
  // Many small files that are compressed already: all the gain is in the zeros of their headers.
  const isMostlyNoise = level === DEFAULT_LEVEL && ratio > NOISY_RATIO;
  return isMostlyNoise && ratioWith(RUNS_ONLY) < ratio + LEAST_GAIN
    ? RUNS_ONLY
    : zlibOptions(level);
}

function start(block: Buffer, options: ZlibOptions): Promise<Buffer> {
  const deflated = promisify(deflateRaw)(block, {
    ...options,
    finishFlush: constants.Z_SYNC_FLUSH,
    chunkSize: block.length + 1024,
  });
  // The reader may leave before it gets to this block.
  deflated.catch(() => {});
  return deflated;
}

async function startInAddon(
  codecs: Codecs,
  block: Buffer,
  level: number,
): Promise<Buffer | undefined> {
  const output = Buffer.allocUnsafeSlow(block.length);
  const { outcome, made } = await codecs.deflate(
    block,
    output,
    level === DEFAULT_LEVEL ? LIBDEFLATE_LEVEL : level,
  );
  if (outcome === FINISHED) return output.subarray(0, made);
  release(output);
  return undefined;
}

async function* finish(job: Job | undefined): Bytes {
  const deflated = await job?.deflated;
  if (deflated) {
    yield deflated;
    release(deflated);
  } else if (job) {
    yield* stored(job.block);
  }
}

function* stored(block: Buffer): Iterable<Buffer> {
  for (let at = 0; at < block.length; at += LARGEST_STORED_BYTES) {
    const piece = block.subarray(at, at + LARGEST_STORED_BYTES);
    const header = Buffer.alloc(5);
    header.writeUInt16LE(piece.length, 1);
    header.writeUInt16LE(piece.length ^ 0xffff, 3);
    yield header;
    yield piece;
  }
}
