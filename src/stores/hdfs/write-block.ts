import { crc32 } from '../../base/codecs.ts';
import type { Payload } from '../../net/message.ts';
import type { Wire } from './connection.ts';
import type { Block, DataAccess } from './datanode.ts';
import { CRC32, DataNodeError, startOperation, WRITE_BLOCK } from './datanode.ts';

const CHUNK_BYTES = 512;
/** With its checksums and header, a packet fits the 64 KiB that SASL wraps at once. */
const PACKET_BYTES = 126 * CHUNK_BYTES;
const NEW_PIPELINE = 6;
/** A DataNode waits over a minute for the next one, and only then says which has failed. */
const STALL_FACTOR = 3;
const HEADER_BYTES = 25;
/** The lengths of the packet and of its header. */
const LENGTHS_BYTES = 6;

/** Sends `content` through the block's pipeline of DataNodes. All of them have it once this returns. */
export async function writeBlock(
  access: DataAccess,
  block: Block,
  content: Payload,
): Promise<void> {
  const [first, ...others] = block.nodes;
  if (!first) throw new Error('the NameNode named no DataNode');
  using operation = await startOperation(
    { ...access, stallMs: access.stallMs * STALL_FACTOR },
    first,
    block,
    WRITE_BLOCK,
    {
      2: others.map(({ info }) => info),
      4: NEW_PIPELINE,
      5: block.nodes.length,
      6: 0,
      7: 0,
      8: 0,
      9: { 1: CRC32, 2: CHUNK_BYTES },
      11: block.storageTypes[0],
      12: block.storageTypes.slice(1),
      16: block.storageIds[0],
      17: block.storageIds.slice(1),
    },
  );
  const { wire } = operation;
  const sending = (async () => {
    for (const packet of packetsOf(content)) await wire.send(packet);
  })();
  // If the sending fails so does the reading, which may first tell whose fault it was.
  sending.catch(() => {});
  await awaitAcknowledgements(wire, block, Math.ceil(content.size / PACKET_BYTES) + 1);
  await sending;
}

async function awaitAcknowledgements(wire: Wire, block: Block, count: number): Promise<void> {
  for (let left = count; left > 0; left--) {
    const statuses = (await wire.takeMessage()).numbers(2);
    for (const [index, node] of block.nodes.entries()) {
      if (statuses[index] !== 0) throw new DataNodeError(node, 'it failed to store a packet');
    }
  }
}

/** The last is empty. Each is valid only until the next is asked for. */
function* packetsOf(content: Payload): Generator<Buffer> {
  const dataAt = LENGTHS_BYTES + HEADER_BYTES + (PACKET_BYTES / CHUNK_BYTES) * 4;
  const buffer = Buffer.allocUnsafe(dataAt + PACKET_BYTES);
  let [offset, number, size] = [0, 0, 0];

  function seal(): Buffer {
    const chunks = Math.ceil(size / CHUNK_BYTES);
    const packet = buffer.subarray(
      dataAt - chunks * 4 - HEADER_BYTES - LENGTHS_BYTES,
      dataAt + size,
    );
    const data = packet.subarray(packet.length - size);
    let at = packet.writeUInt32BE(4 + chunks * 4 + size);
    at = packet.writeUInt16BE(HEADER_BYTES, at);
    // A protobuf message of fixed-size fields, each after its tag.
    at = packet.writeBigInt64LE(BigInt(offset), packet.writeUInt8(0x09, at));
    at = packet.writeBigInt64LE(BigInt(number++), packet.writeUInt8(0x11, at));
    at = packet.writeUInt8(Number(size === 0), packet.writeUInt8(0x18, at));
    at = packet.writeInt32LE(size, packet.writeUInt8(0x25, at));
    for (let from = 0; from < size; from += CHUNK_BYTES) {
      at = packet.writeUInt32BE(crc32(data.subarray(from, from + CHUNK_BYTES)), at);
    }
    offset += size;
    size = 0;
    return packet;
  }

  for (const chunk of content.chunks()) {
    for (let from = 0; from < chunk.length;) {
      const copied = chunk.copy(buffer, dataAt + size, from);
      from += copied;
      size += copied;
      if (size === PACKET_BYTES) yield seal();
    }
  }
  if (size > 0) yield seal();
  yield seal();
}
