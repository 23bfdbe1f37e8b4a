// Hadoop's data transfer protocol, version 28. The field numbers are those of datatransfer.proto.
import { isIPv6 } from 'node:net';
import type { Fields, Message } from '../../base/protobuf.ts';
import { delimited, encode } from '../../base/protobuf.ts';
import { NetworkError } from '../../net/network-error.ts';
import type { Transport } from './connection.ts';
import { Connection, Wire } from './connection.ts';

const VERSION = 28;
export const WRITE_BLOCK = 80;
export const READ_BLOCK = 81;
export const CRC32 = 1;
export const CRC32C = 2;

/** One block of a file, and where its copies are. */
export interface Block {
  /** Hadoop's ExtendedBlock, kept as it came since its number may have 64 bits. */
  id: Message;
  offset: number;
  size: number;
  token: Message;
  nodes: DataNode[];
  storageTypes: number[];
  storageIds: Buffer[];
}

export interface DataNode {
  address: URL;
  info: Message;
}

/** What a transfer needs to know of us. */
export interface DataAccess {
  clientName: string;
  stallMs: number;
  signal: AbortSignal;
  /** Does the handshake that the cluster asks for, if any. */
  protect: (wire: Wire, block: Block) => Promise<Transport>;
}

/** From Hadoop's LocatedBlock. */
export function readBlock(located: Message): Block {
  const id = located.message(1);
  const nodes = located.messages(3).map((info) => {
    const [ip, port] = [info.message(1).text(1), info.message(1).number(4)];
    return { info, address: new URL(`hdfs://${isIPv6(ip) ? `[${ip}]` : ip}:${port}`) };
  });
  return {
    id,
    nodes,
    offset: located.number(2),
    size: id.number(4),
    token: located.message(5),
    storageTypes: located.numbers(7),
    storageIds: located.buffers(8),
  };
}

export interface Operation extends Disposable {
  wire: Wire;
  /** Hadoop's BlockOpResponse. */
  answer: Message;
}

/** Asks a DataNode to read or write a block. */
export async function startOperation(
  { clientName, stallMs, signal, protect }: DataAccess,
  node: DataNode,
  block: Block,
  code: number,
  request: Fields,
): Promise<Operation> {
  using opened = new DisposableStack();
  const connection = opened.use(
    await Connection.open('the DataNode', node.address, stallMs, signal),
  );
  opened.use(connection.use(signal));
  const wire = new Wire(await protect(new Wire(connection), block));
  const header = { 1: { 1: block.id, 2: block.token }, 2: clientName };
  const message = delimited(encode({ 1: header, ...request }));
  await wire.send(Buffer.concat([Buffer.from([0, VERSION, code]), message]));
  const answer = await wire.takeMessage();
  if (answer.number(1) !== 0) {
    // In a write, it may speak for a later node of the pipeline.
    const culprit = block.nodes.find(({ address }) => address.host === answer.text(2)) ?? node;
    throw new DataNodeError(
      culprit,
      answer.text(5) || `it refused with status ${answer.number(1)}`,
    );
  }
  const kept = opened.move();
  return { wire, answer, [Symbol.dispose]: () => kept.dispose() };
}

/** Another node, or the same one later, may do better. */
export class DataNodeError extends NetworkError {
  readonly node: DataNode;

  constructor(node: DataNode, text: string) {
    super(`the DataNode ${node.address.host}: ${text.split('\n')[0]}`, true, undefined);
    this.node = node;
  }
}
