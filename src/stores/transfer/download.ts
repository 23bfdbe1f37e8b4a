import { TaskGroup } from '../../base/task-group.ts';
import type { Checksum } from '../checksum.ts';
import { startHasher } from '../checksum.ts';
import type { Hasher, PieceSum } from '../crc.ts';
import { isCrc, joinCrcs } from '../crc.ts';
import { partEnds, startLanes } from './md5-lanes.ts';
import { MOST_CONNECTIONS, USUAL_CONNECTIONS } from './ramp.ts';
import { RANGE, RangeReader } from './read-ahead.ts';
import type { Source } from './source.ts';
import type { Transfer } from './transfer.ts';

/** A CRC can be put together from those of any ranges, and a sum of parts from those of the parts. */
export function canTakeAnyOrder({ driver }: Transfer, { size = 0, checksum }: Source): boolean {
  const isJoinable = !checksum || isWholeCrc(checksum) || isOfParts(checksum);
  return driver.hasRanges && size > RANGE && isJoinable;
}

function isWholeCrc({ algorithm, partCount }: Checksum): boolean {
  return isCrc(algorithm) && !partCount;
}

function isOfParts({ partCount = 0, mayBeOfBytes }: Checksum): boolean {
  return partCount > 1 && !mayBeOfBytes;
}

/** Has `land` write the chunks of many pieces to `fd` as they arrive, so nothing waits in memory. Checks the whole. */
export async function downloadRanges(
  transfer: Transfer,
  source: Source,
  fd: number,
  land: (chunk: Buffer, position: number) => void,
): Promise<void> {
  const { size = 0, checksum } = source;
  const ends = checksum && isOfParts(checksum) ? partEnds(checksum, size) : undefined;
  const reader = new RangeReader(
    transfer,
    source,
    Math.min(ends?.length ?? Infinity, USUAL_CONNECTIONS),
  );
  const { ramp } = reader;
  // Parts that are too few for the connections are each read over several.
  const widthOfPiece = (): number => (ends ? Math.ceil(ramp.width / ends.length) : 1);
  const sums: PieceSum[] = [];
  using shares = new DisposableStack();
  using lanes = startLanes(transfer.budget, source, fd);
  await using group = new TaskGroup(MOST_CONNECTIONS, transfer.context.signal);

  const fetch = async (index: number, start: number, end: number): Promise<void> => {
    using _running = ramp.enter();
    let position = start;
    let hasher: Hasher | undefined;
    for await (const chunk of reader.read(start, end, widthOfPiece, group.signal)) {
      land(chunk, position);
      if (lanes) await lanes.add(chunk, position);
      else (hasher ??= await startPiece(source))?.update(chunk);
      position += chunk.length;
    }
    if (!lanes) hasher ??= await startPiece(source);
    if (hasher) sums[index] = { value: hasher.digest(), size: end - start };
  };

  let affordable = 1;
  for (let index = 0, start = 0, part = 0; ends ? part < ends.length : start < size; index++) {
    while (ramp.running >= Math.min(ramp.width, affordable)) {
      if (affordable < ramp.width && shares.use(reader.tryReserve())) affordable++;
      else await ramp.changed();
    }
    // The last pieces should end together.
    const even = Math.min(size / ramp.width, (size - start) / (ramp.width - (index % ramp.width)));
    const step = source.ignoresRanges
      ? Infinity
      : Math.min(reader.stretch, Math.ceil(even / RANGE) * RANGE);
    // Lanes can tell parts apart, so one request may bring several.
    if (ends && lanes) while ((ends[part + 1] ?? Infinity) - start <= Math.min(step, size)) part++;
    const [from, to] = [start, ends?.[part++] ?? Math.min(start + step, size)];
    await group.start(() => fetch(index, from, to));
    start = to;
  }
  await group.finish();
  const digest = await (lanes?.digest() ?? join(source, sums, ends !== undefined));
  if (digest) source.verify(digest);
}

/** A listing may lack the checksum that the first answer then brings. */
async function startPiece({ checksum }: Source): Promise<Hasher | undefined> {
  return checksum && startHasher({ algorithm: checksum.algorithm });
}

async function join(
  source: Source,
  sums: PieceSum[],
  areParts: boolean,
): Promise<Buffer | undefined> {
  const { checksum } = source;
  if (!checksum) return undefined;
  const { algorithm } = checksum;
  if (!areParts)
    return isCrc(algorithm) && !checksum.partCount ? joinCrcs(algorithm, sums) : undefined;
  const whole = await startHasher({ algorithm });
  for (const { value } of sums) whole.update(value);
  return whole.digest();
}
