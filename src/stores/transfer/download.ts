import { writeSync } from 'node:fs';
import type { StoredObject } from '../store.ts';
import { Crew } from './crew.ts';
import { Source } from './range.ts';
import { readInOrder } from './read-ahead.ts';
import type { Transfer } from './transfer.ts';

const MIB = 2 ** 20;
const SMALLEST_RANGE = 4 * MIB;
const LARGEST_RANGE = 64 * MIB;
const CONNECTIONS = 8;
/** What the kernel and Node hold for one busy connection. */
const CONNECTION_BYTES = 4 * MIB;

/** Writes ranges into the file as they arrive, so nothing waits in memory. */
export async function download(
  transfer: Transfer,
  object: StoredObject,
  fd: number,
  onBytes: (count: number) => void,
): Promise<void> {
  const { driver, context, budget } = transfer;
  const land = async (chunks: AsyncIterable<Buffer>, start: number): Promise<void> => {
    let position = start;
    for await (const chunk of chunks) {
      // A write to the page cache takes less time than handing it to a thread.
      for (let done = 0; done < chunk.length;) {
        done += writeSync(fd, chunk, done, chunk.length - done, position + done);
      }
      position += chunk.length;
      onBytes(chunk.length);
    }
  };
  const { size = 0 } = object;
  if (!driver.hasRanges || size <= SMALLEST_RANGE) return land(readInOrder(transfer, object), 0);

  const source = new Source(driver, object);
  const step = Math.min(Math.max(Math.ceil(size / CONNECTIONS), SMALLEST_RANGE), LARGEST_RANGE);
  const crew = new Crew(context);
  let next = 0;
  const work = async (share: Disposable | undefined): Promise<void> => {
    using _share = share;
    while (next < size && !crew.context.signal.aborted) {
      const start = next;
      next = Math.min(start + step, size);
      await land(source.range(crew.context, start, next), start);
    }
  };
  crew.start(() => work(undefined));
  for (let count = 1; count < CONNECTIONS && next < size; count++) {
    const share = budget.tryReserve(CONNECTION_BYTES);
    if (share) crew.start(() => work(share));
  }
  await crew.fewerThan(1);
}
