import { once } from 'node:events';
import type { Transform } from 'node:stream';
import { createGunzip, createInflateRaw } from 'node:zlib';
import { release } from '../base/garbage.ts';
import { inBlocks } from '../tree/blocks.ts';
import type { Bytes } from '../tree/item.ts';

/** Each block is a trip to another thread, so they are large. */
const INPUT_BYTES = 512 * 1024;
const OUTPUT_BYTES = 1024 * 1024;
const QUEUED_CHUNKS = 3;

export function gunzip(source: Bytes): Bytes {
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
  engine.on('error', (cause) =>
    fail(new Error(`the compressed data is corrupt or cut short: ${cause.message}`, { cause })),
  );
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
