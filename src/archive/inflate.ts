import { once } from 'node:events';
import type { Transform } from 'node:stream';
import { createGunzip, createInflateRaw } from 'node:zlib';
import { release } from '../base/garbage.ts';
import type { Held } from '../base/slabs.ts';
import { bytesIn, letGo, SLAB_BYTES, takeSlab } from '../base/slabs.ts';
import { inBatches, inBlocks } from '../tree/blocks.ts';
import type { Bytes } from '../tree/item.ts';
import type { Codecs } from '../base/codecs.ts';
import { FAILED, FINISHED, installedCodecs } from '../base/codecs.ts';

/** Each block is a trip to another thread, so they are large. */
const INPUT_BYTES = 512 * 1024;
const OUTPUT_BYTES = 1024 * 1024;
const QUEUED_CHUNKS = 3;
/** How much a trip of the addon makes, where there is memory for two of them. */
const TRIP_BYTES =
  OUTPUT_BYTES * ((process.constrainedMemory() || Infinity) < 256 * 2 ** 20 ? 1 : 2);
const CORRUPT = 'the compressed data is corrupt or cut short';

export function gunzip(source: Bytes, codecs = installedCodecs()): Bytes {
  if (codecs) return gunzipInAddon(source, codecs);
  return through(createGunzip({ chunkSize: OUTPUT_BYTES }), source);
}

export function inflate(source: Bytes): Bytes {
  return through(createInflateRaw({ chunkSize: OUTPUT_BYTES }), source);
}

/** The first `size` plain bytes, even if the data is broken further on. Rejects if it breaks before. */
export async function gunzipStart(head: Buffer, size: number): Promise<Buffer> {
  const engine = createGunzip({ chunkSize: size }).on('error', () => {});
  try {
    // A copy, since the engine's thread may read on after the caller has released `head`.
    engine.end(Buffer.from(head));
    const [chunk] = await Promise.race([once(engine, 'data'), once(engine, 'end')]);
    return Buffer.isBuffer(chunk) ? chunk : Buffer.alloc(0);
  } finally {
    engine.destroy();
  }
}

/**
 * The source is read, a thread inflates and the caller takes its last output, all at the same time.
 * Members after the first are left to zlib.
 */
async function* gunzipInAddon(source: Bytes, codecs: Codecs): Bytes {
  await using batches = inBatches(source, INPUT_BYTES, TRIP_BYTES / 2);
  const state = Buffer.alloc(codecs.stateBytes);
  const nextBatch = async (): Promise<Buffer[]> => (await batches.next()).value ?? [];
  // In one piece, for the header's sake.
  let inputs: Buffer[] = [Buffer.concat(await nextBatch())];
  let [ready, spent]: [Buffer[], Held[]] = [[], []];
  for (let isFinished = false; !isFinished;) {
    const slabs = Array.from({ length: TRIP_BYTES / SLAB_BYTES }, takeSlab);
    const working = codecs.gunzip([[state], inputs, bytesIn(slabs)]);
    try {
      yield* ready;
    } finally {
      letGo(spent);
      // It reads the batch, which must not be given back before then.
      await working;
    }
    const { outcome, taken, made } = await working;
    if (outcome === FAILED) throw new Error(`${CORRUPT}: it has a bad block or checksum`);
    isFinished = outcome === FINISHED;
    if (!isFinished && taken + made === 0) throw new Error(`${CORRUPT}: unexpected end of file`);
    [ready, spent] = [slice(bytesIn(slabs), 0, made), slabs];
    inputs = slice(inputs, taken, Infinity);
    if (inputs.length === 0) inputs = await nextBatch();
  }
  yield* ready;
  letGo(spent);
  async function* rest(): Bytes {
    yield* inputs;
    for await (const batch of batches) yield* batch;
  }
  // As zlib has it, a zero begins padding.
  if (inputs[0]?.[0]) yield* gunzip(rest(), null);
  else for await (const _ of rest());
}

/** Of buffers that follow one another. None that it gives is empty. */
function slice(buffers: Buffer[], from: number, to: number): Buffer[] {
  let end = 0;
  return buffers.flatMap((buffer) => {
    const start = (end += buffer.length) - buffer.length;
    const part = buffer.subarray(Math.max(from - start, 0), Math.max(to - start, 0));
    return part.length > 0 ? [part] : [];
  });
}

/** The source is read, the engine works and the caller takes its output, all at the same time. */
async function* through(engine: Transform, source: Bytes): Bytes {
  const queue: Buffer[] = [];
  let wake = (): void => {};
  let failure: Error | undefined;
  const fail = (error: Error): void => {
    failure ??= error;
    wake();
  };
  engine.on('data', (chunk: Buffer) => {
    if (queue.push(chunk) >= QUEUED_CHUNKS) engine.pause();
    wake();
  });
  engine.on('end', () => wake());
  engine.on('error', (cause) => fail(new Error(`${CORRUPT}: ${cause.message}`, { cause })));
  const feeding = feed(engine, source).catch(fail);
  try {
    for (let previous: Buffer | undefined; ;) {
      if (failure) throw failure;
      const chunk = queue.shift();
      if (chunk === undefined) {
        if (engine.readableEnded) break;
        await new Promise<void>((resolve) => (wake = resolve));
        continue;
      }
      if (previous && previous.buffer !== chunk.buffer) release(previous);
      previous = chunk;
      engine.resume();
      yield chunk;
    }
    await feeding;
    if (failure) throw failure;
  } finally {
    engine.destroy();
  }
}

async function feed(engine: Transform, source: Bytes): Promise<void> {
  let written = Promise.resolve();
  // A write that is under way when the engine closes is never answered.
  let answer = (): void => {};
  engine.once('close', () => answer());
  for await (const block of inBlocks(source, INPUT_BYTES, 1)) {
    await written;
    // What follows the end of the data is ignored, but is read: its source may yet fail.
    if (engine.readableEnded) continue;
    if (engine.destroyed) return;
    written = new Promise((resolve) => engine.write(block, (answer = () => resolve())));
  }
  engine.end();
}
