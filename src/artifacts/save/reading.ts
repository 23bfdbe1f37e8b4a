import type { Tree } from '../../tree/decoder.ts';
import type { Item } from '../../tree/item.ts';
import type { Meter } from '../meter.ts';

export interface Reading {
  items: AsyncIterable<Item>;
  /** Set if the tree failed. The store passes that on as an error of its own. */
  failure: unknown;
  leftOut: number;
}

/** A tree's items as an upload takes them: counted, without special files, and until `cancelled`. */
export function watchReading(tree: Tree, meter: Meter, cancelled: AbortSignal): Reading {
  const reading: Reading = { items: items(), failure: undefined, leftOut: 0 };
  async function* watched<T>(source: AsyncIterable<T>): AsyncIterable<T> {
    try {
      for await (const value of source) {
        cancelled.throwIfAborted();
        if (Buffer.isBuffer(value)) meter.add(value.length);
        yield value;
      }
    } catch (error) {
      throw (reading.failure ??= error);
    }
  }
  async function* items(): AsyncIterable<Item> {
    for await (const item of watched(tree.items)) {
      if (item.kind === 'other') reading.leftOut++;
      else yield { ...item, content: watched(item.content) };
    }
  }
  return reading;
}
