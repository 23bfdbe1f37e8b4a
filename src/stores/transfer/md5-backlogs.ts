// Where bytes wait until their MD5 is worked out.
import { closeSync, fstatSync, openSync, statfsSync } from 'node:fs';
import { freemem } from 'node:os';
import { ChunkQueue } from '../../base/chunk-queue.ts';
import type { Codecs } from '../../base/codecs.ts';
import { FAILED } from '../../base/codecs.ts';
import type { Held } from '../../base/slabs.ts';
import { bytesIn, letGo } from '../../base/slabs.ts';
import type { Budget } from './budget.ts';

const MIB = 2 ** 20;
/** To fill any lanes, a reader in order must be several parts ahead of the sums. */
const WANTED_BYTES = { inOrder: 48 * MIB, other: 16 * MIB };
const LEAST_BYTES = 4 * MIB;
/** A budget that is smaller needs all it has for connections. */
const LEAST_BUDGET = 36 * MIB;
/** Of the container's limit, what the kernel's cache can't count on. */
const OWN_BYTES = 256 * MIB;
/** From statfs(2): ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs. Others may refuse to read, or ask a server. */
const LOCAL_KINDS = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0x01021994, 0x794c7630];

/** The sum of one part. All numbers are positions in the object. */
export interface Lane {
  start: number;
  /** Up to here, jobs have taken the bytes. */
  taken: number;
  arrived: number;
  end: number;
  /** Begins with the digest, once all is summed. */
  state: Buffer;
}

export interface Backlog extends Disposable {
  /** How many bytes may wait. */
  readonly room: number;
  add: (lane: Lane, bytes: Buffer) => void;
  /** Adds the next `size` bytes of each lane to its state. */
  sum: (work: { lane: Lane; size: number }[]) => Promise<void>;
}

/** Of the files that are being read back. */
let cachedBytes = 0;

/**
 * Reads the bytes back from the file that they were written to. That takes no memory of ours, so it
 * fills all lanes. Undefined unless the file is on a local disk, and fits the kernel's cache with
 * ease: a full cache drops even the bytes of a moment ago, and they would come back from the disk.
 */
export function backlogInFile(
  codecs: Codecs,
  written: number,
  fileSize: number,
): Backlog | undefined {
  const usable = Math.min(process.constrainedMemory() || Infinity, freemem()) - OWN_BYTES;
  const fd = cachedBytes + fileSize <= usable * 0.75 ? reopenLocal(written) : undefined;
  if (fd === undefined) return undefined;
  cachedBytes += fileSize;
  return {
    room: Infinity,
    add() {},
    async sum(work) {
      const lanes = work.map(({ lane, size }) => [
        lane.state,
        Buffer.from(Float64Array.of(lane.taken, size).buffer),
      ]);
      const { outcome } = await codecs.md5OfFile(lanes, fd);
      if (outcome === FAILED) throw new Error('failed to read back what was just written');
    },
    [Symbol.dispose]() {
      cachedBytes -= fileSize;
      closeSync(fd);
    },
  };
}

function reopenLocal(fd: number): number | undefined {
  const path = `/proc/self/fd/${fd}`;
  try {
    const isLocal = fstatSync(fd).isFile() && LOCAL_KINDS.includes(statfsSync(path).type);
    return isLocal ? openSync(path, 'r') : undefined;
  } catch {
    // Such as under a default ACL that gives the owner no right to read.
    return undefined;
  }
}

/** Holds the chunks themselves. Undefined if the budget has no room. */
export function backlogInMemory(
  codecs: Codecs,
  budget: Budget,
  isInOrder: boolean,
): Backlog | undefined {
  if (budget.size < LEAST_BUDGET) return undefined;
  for (let room = WANTED_BYTES[isInOrder ? 'inOrder' : 'other']; room >= LEAST_BYTES; room /= 2) {
    const share = budget.tryBorrow(room);
    if (share) return inQueues(codecs, share, room);
  }
  const share = budget.tryReserve(LEAST_BYTES);
  return share && inQueues(codecs, share, LEAST_BYTES);
}

function inQueues(codecs: Codecs, share: Disposable, room: number): Backlog {
  const queues = new Map<Lane, ChunkQueue>();
  const take = (lane: Lane, size: number): Held[] => {
    const queue = queues.get(lane);
    const held = queue?.take(size) ?? [];
    if (lane.taken + size === lane.end) queue?.[Symbol.dispose]();
    return held;
  };
  return {
    room,
    add(lane, bytes) {
      const queue = queues.get(lane) ?? new ChunkQueue();
      queues.set(lane, queue);
      queue.add(bytes);
    },
    async sum(work) {
      const taken = work.map(({ lane, size }) => ({ lane, held: take(lane, size) }));
      await codecs.md5(taken.map(({ lane, held }) => [lane.state, ...bytesIn(held)]));
      for (const { held } of taken) letGo(held);
    },
    [Symbol.dispose]() {
      for (const queue of queues.values()) queue[Symbol.dispose]();
      share[Symbol.dispose]();
    },
  };
}
