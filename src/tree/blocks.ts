import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { setImmediate as turn } from 'node:timers/promises';
import { ChunkQueue } from '../base/chunk-queue.ts';
import { writeAt } from '../base/files.ts';
import type { Held } from '../base/slabs.ts';
import { bytesIn, letGo } from '../base/slabs.ts';
import { ByteReader, Truncated } from './byte-reader.ts';
import type { Bytes, Region } from './item.ts';

const READ_BYTES = 256 * 1024;

/**
 * Regroups a stream into blocks of `size`. Each stays valid until `kept` more have been given.
 * A chunk that `staysWhole` ends the block before it, and is passed on as it is.
 */
export async function* inBlocks(
  source: Bytes,
  size: number,
  kept: number,
  staysWhole?: (chunk: Buffer) => boolean,
): Bytes {
  const ring: Buffer[] = [];
  let count = 0;
  let filled = 0;
  const block = (): Buffer => (ring[count % (kept + 1)] ??= Buffer.allocUnsafeSlow(size));
  const take = (): Buffer => {
    const taken = block().subarray(0, filled);
    count++;
    filled = 0;
    return taken;
  };
  for await (const chunk of source) {
    if (staysWhole?.(chunk)) {
      if (filled > 0) yield take();
      yield chunk;
      continue;
    }
    for (let at = 0; at < chunk.length;) {
      const copied = chunk.copy(block(), filled, at);
      at += copied;
      filled += copied;
      if (filled === size) yield take();
    }
  }
  if (filled > 0) yield take();
}

/**
 * Reads on while the caller works, until `most` bytes wait. Gives all that wait at once, as soon as
 * they are `least`. They stay valid until the next are asked for.
 */
export async function* inBatches(
  source: Bytes,
  least: number,
  most: number,
): AsyncGenerator<Buffer[]> {
  using waiting = new ChunkQueue();
  let given: Held[] = [];
  let isOver = false;
  // Only one side ever waits for the other.
  let wake = (): void => {};
  const woken = (): Promise<void> => new Promise((resolve) => (wake = resolve));
  const fill = async (): Promise<void> => {
    for await (const chunk of source) {
      waiting.add(chunk);
      if (waiting.size >= least) wake();
      if (waiting.size >= most && !isOver) await woken();
      if (isOver) return;
    }
  };
  const end = (): void => {
    isOver = true;
    wake();
  };
  const filling = fill();
  const ended = filling.then(end, end);
  try {
    for (;;) {
      if (waiting.size < least && !isOver) await woken();
      if (waiting.size === 0) return await filling;
      given = waiting.take();
      wake();
      yield bytesIn(given);
      letGo(given);
    }
  } finally {
    end();
    await ended;
    letGo(given);
  }
}

/** Exactly `size` bytes of an open file. */
export async function* readRange(fd: number, start: number, size: number): Bytes {
  const buffer = Buffer.allocUnsafe(Math.min(size, READ_BYTES));
  for (let done = 0; done < size;) {
    if (done > 0) await turn();
    const count = readSync(fd, buffer, 0, Math.min(buffer.length, size - done), start + done);
    if (count === 0) throw new Truncated();
    done += count;
    yield buffer.subarray(0, count);
  }
}

/** Into a new file. */
export async function writeBytes(path: string, source: Bytes): Promise<void> {
  const fd = openSync(path, 'wx');
  try {
    await writeToOpen(fd, source);
  } finally {
    closeSync(fd);
  }
}

export async function writeToOpen(fd: number, source: Bytes, start = 0): Promise<void> {
  let position = start;
  for await (const chunk of source) {
    writeAt(fd, chunk, position);
    position += chunk.length;
  }
}

export async function writeRegions(fd: number, source: Bytes, regions: Region[]): Promise<void> {
  await using reader = new ByteReader(source);
  for (const { at, size } of regions) await writeToOpen(fd, reader.take(size), at);
}

export function haveSameBytes(path: string, otherPath: string): boolean {
  using open = new DisposableStack();
  const reader = (name: string): (() => Buffer) => {
    const fd = open.adopt(openSync(name, 'r'), closeSync);
    const buffer = Buffer.allocUnsafe(Math.min(fstatSync(fd).size, READ_BYTES));
    return () => buffer.subarray(0, readSync(fd, buffer));
  };
  for (const [next, otherNext] = [reader(path), reader(otherPath)]; ;) {
    const chunk = next();
    if (!chunk.equals(otherNext())) return false;
    if (chunk.length === 0) return true;
  }
}
