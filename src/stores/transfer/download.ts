import { TaskGroup } from '../../base/task-group.ts';
import { startHasher } from '../checksum.ts';
import type { Hasher, PieceSum } from '../crc.ts';
import { isCrc, joinCrcs } from '../crc.ts';
import { RANGE } from './read-ahead.ts';
import type { Source } from './source.ts';
import type { Transfer } from './transfer.ts';

const MIB = 2 ** 20;
const LARGEST_RANGE = 64 * MIB;
const CONNECTIONS = 8;
/** What the kernel and Node hold for one busy connection. */
const CONNECTION_BYTES = 4 * MIB;

/** Only a CRC can be put together from those of ranges. Any other sum needs the bytes in order. */
export function canTakeAnyOrder({ driver }: Transfer, { size = 0, checksum }: Source): boolean {
  const isJoinable = !checksum || (isCrc(checksum.algorithm) && !checksum.partCount);
  return driver.hasRanges && size > RANGE && isJoinable;
}

/** Hands on the chunks of many ranges as they arrive, so nothing waits in memory. Checks the whole. */
export async function downloadRanges(
  { context, budget }: Transfer,
  source: Source,
  land: (chunk: Buffer, position: number) => void,
): Promise<void> {
  const { size = 0 } = source;
  const step = Math.min(Math.max(Math.ceil(size / CONNECTIONS), RANGE), LARGEST_RANGE);
  const sums: PieceSum[] = [];
  using shares = new DisposableStack();
  await using group = new TaskGroup(CONNECTIONS, context.signal);
  let next = 0;
  const work = async (): Promise<void> => {
    while (next < size) {
      const start = next;
      next = Math.min(start + step, size);
      let position = start;
      let hasher: Hasher | undefined;
      for await (const chunk of source.range(start, next, group.signal)) {
        if (source.checksum) (hasher ??= await startHasher(source.checksum)).update(chunk);
        land(chunk, position);
        position += chunk.length;
      }
      if (hasher) sums[start / step] = { value: hasher.digest(), size: position - start };
    }
  };
  await group.start(work);
  for (let count = 1; count < CONNECTIONS && next < size; count++) {
    if (shares.use(budget.tryReserve(CONNECTION_BYTES))) await group.start(work);
  }
  await group.finish();
  const algorithm = source.checksum?.algorithm;
  if (algorithm && isCrc(algorithm)) source.verify(joinCrcs(algorithm, sums));
}
