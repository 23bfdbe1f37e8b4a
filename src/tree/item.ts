import type { Entry } from './format.ts';

/** Throughout this folder a chunk is valid only until the next is asked for, so buffers can be reused. */
export type Bytes = AsyncIterable<Buffer>;

/** An entry of a tree or an archive. Its content must be read before the next item is asked for, or not at all. */
export interface Item extends Entry {
  content: Bytes;
  /** A tar's hard link entry, which has nothing but its `link`. */
  isBareLink?: boolean;
  /** Where the content of a sparse file goes. The rest of its `size` is holes. */
  regions?: Region[];
}

export interface Region {
  at: number;
  size: number;
}

/** For a chunk that came deflated: those blocks, which others may follow. They last as long as it does. */
export const deflatedForms = new WeakMap<Buffer, Buffer>();

/** The mode of an entry whose source records none. */
export const NO_MODE = -1;
export const NOTHING = Buffer.alloc(0);

export async function* bytesOf(...chunks: Buffer[]): Bytes {
  yield* chunks;
}

/** `size` is exact. */
export async function gather(source: Bytes, size: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(size);
  let filled = 0;
  for await (const chunk of source) filled += chunk.copy(bytes, filled);
  return bytes.subarray(0, filled);
}
