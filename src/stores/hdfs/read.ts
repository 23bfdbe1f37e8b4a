import { crc32 } from '../../base/codecs.ts';
import { messageOf } from '../../base/errors.ts';
import { delimited, encode, Message } from '../../base/protobuf.ts';
import { NetworkError } from '../../net/network-error.ts';
import { isTransient } from '../../net/transient.ts';
import type { Cluster } from './cluster.ts';
import type { Block, DataAccess, DataNode } from './datanode.ts';
import { CRC32, CRC32C, DataNodeError, READ_BLOCK, startOperation } from './datanode.ts';

const CHECKSUM_OK = 6;

type Sum = (bytes: Buffer) => number;

/**
 * A file's bytes from `start` up to `end`, checked against their checksums. Where one copy of a
 * block fails, the next takes over.
 */
export async function* readBlocks(
  { access, failedNodes }: Cluster,
  blocks: Block[],
  start: number,
  end: number,
): AsyncGenerator<Buffer> {
  let position = start;
  for (const block of blocks) {
    const until = Math.min(end, block.offset + block.size);
    const rank = ({ address }: DataNode): number => Number(failedNodes.has(address.host));
    const untried = block.nodes.toSorted((a, b) => rank(a) - rank(b));
    const failures: unknown[] = [];
    while (position < until) {
      const node = untried.shift();
      if (!node) throw unreadable(block, failures);
      try {
        const from = position - block.offset;
        for await (const bytes of readCopy(access, node, block, from, until - block.offset)) {
          position += bytes.length;
          yield bytes;
        }
        if (position < until) throw new DataNodeError(node, 'its copy is too short');
      } catch (error) {
        access.signal.throwIfAborted();
        failedNodes.set(node.address.host, node);
        failures.push(error);
      }
    }
  }
}

function unreadable({ offset }: Block, failures: unknown[]): Error {
  const reasons = failures.map(messageOf).join('; ') || 'no DataNode has it';
  const message = `failed to read the block at byte ${offset}: ${reasons}`;
  return new NetworkError(
    message,
    failures.length === 0 || failures.some(isTransient),
    failures[0],
  );
}

async function* readCopy(
  access: DataAccess,
  node: DataNode,
  block: Block,
  start: number,
  end: number,
): AsyncGenerator<Buffer> {
  using operation = await startOperation(access, node, block, READ_BLOCK, {
    2: start,
    3: end - start,
  });
  const { wire, answer } = operation;
  const checksum = answer.message(4).message(1);
  const sum = await summerFor(checksum.number(1));
  const chunkSize = checksum.number(2);
  // Packets hold whole chunks, so they may begin before `start` and go on after `end`.
  for (let at = answer.message(4).number(2); ;) {
    const lengths = await wire.take(6);
    const header = new Message(await wire.take(lengths.readUInt16BE(4)));
    const packet = await wire.take(lengths.readUInt32BE() - 4);
    const data = packet.subarray(packet.length - header.bytes(4).readInt32LE());
    for (let index = 0; sum && index * chunkSize < data.length; index++) {
      const chunk = data.subarray(index * chunkSize, (index + 1) * chunkSize);
      if (sum(chunk) !== packet.readUInt32BE(index * 4)) {
        throw new Error(`the copy on ${node.address.host} doesn't match its checksum`);
      }
    }
    yield data.subarray(Math.max(start - at, 0), Math.max(end - at, 0));
    at += data.length;
    if (header.number(3)) break;
  }
  await wire.send(delimited(encode({ 1: CHECKSUM_OK })));
}

let crc32c: Promise<Sum> | undefined;

/** Undefined for a file that was written without checksums. */
async function summerFor(type: number): Promise<Sum | undefined> {
  if (type !== CRC32C) return type === CRC32 ? crc32 : undefined;
  return (crc32c ??= loadCrc32c());
}

async function loadCrc32c(): Promise<Sum> {
  const hasher = await (await import('../crc-wasm.ts')).createCRC32(0x82f63b78);
  return (bytes) => Number.parseInt(hasher.init().update(bytes).digest(), 16);
}
