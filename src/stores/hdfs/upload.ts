import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { retry } from '../../base/retry.ts';
import { encode } from '../../base/protobuf.ts';
import { NetworkError } from '../../net/network-error.ts';
import type { Content, Upload } from '../driver.ts';
import type { Cluster } from './cluster.ts';
import { statusOf } from './cluster.ts';
import type { Block, DataNode } from './datanode.ts';
import { DataNodeError, readBlock } from './datanode.ts';
import { RemoteError } from './rpc.ts';
import { writeBlock } from './write-block.ts';

/** As under Argo's executor, so that a step of another user can write beside the file. */
const FOLDER_MODE = 0o777;
const FILE_MODE = 0o644;
/** Create, overwrite, and keep whole copies even in a folder with erasure coding. */
const CREATE_FLAGS = 0x01 | 0x02 | 0x80;
const LEASE_RENEWAL_MS = 30_000;
/** DataNodes tell the NameNode of a block a moment after they have told us. */
const REPORT_PATIENCE_MS = 5000;
const CLEAN_UP_MS = 10_000;
const NO_DATANODE = /could only be (written|replicated) to/;

/** Writes a hidden file beside `path`, a block for each part, and renames it once it is whole. */
export async function beginUpload(cluster: Cluster, path: string, force: boolean): Promise<Upload> {
  const { nameNode, access, failedNodes } = cluster;
  const { clientName, signal } = access;
  const existing = await statusOf(cluster, path);
  if (existing?.isFolder) throw new Error('it is a folder in HDFS');
  if (existing && !force) throw new Error('file already exists (set force to replace it)');
  const draft = posix.join(posix.dirname(path), `.argoexec-${randomUUID()}`);
  await nameNode.call('mkdirs', { 1: posix.dirname(path), 2: { 1: FOLDER_MODE }, 3: true });
  const created = await nameNode.call('create', {
    1: draft,
    2: { 1: FILE_MODE },
    3: clientName,
    4: CREATE_FLAGS,
    5: false,
    6: cluster.replication,
    7: cluster.blockSize,
  });
  const fileId = created.message(1).number(13);
  const renew = (): unknown => nameNode.call('renewLease', { 1: clientName }).catch(() => {});
  const renewal = setInterval(renew, LEASE_RENEWAL_MS).unref();
  let last: Buffer | undefined;
  let broken: Block | undefined;

  const soon = <T>(attempt: () => Promise<T>): Promise<T> => {
    const patienceMs = (error: unknown): number => (isUnreported(error) ? REPORT_PATIENCE_MS : 0);
    return retry({ patienceMs, signal }, attempt);
  };

  async function addBlock(excluded: DataNode[]): Promise<Block> {
    const request = {
      1: draft,
      2: clientName,
      3: last,
      4: excluded.map(({ info }) => info),
      5: fileId,
    };
    try {
      return readBlock((await soon(() => nameNode.call('addBlock', request))).message(1));
    } catch (error) {
      if (!(error instanceof RemoteError && NO_DATANODE.test(error.message))) throw error;
      throw new NetworkError(error.message, true, error);
    }
  }

  /** One that fails is given up whole, and the next attempt goes to other nodes if there are any. */
  async function putPart(content: Content): Promise<void> {
    if (broken)
      await nameNode.call('abandonBlock', { 1: broken.id, 2: draft, 3: clientName, 4: fileId });
    broken = undefined;
    const block = await addBlock([...failedNodes.values()]).catch((error: unknown) => {
      if (failedNodes.size === 0) throw error;
      failedNodes.clear();
      return addBlock([]);
    });
    try {
      await writeBlock(access, block, content);
    } catch (error) {
      broken = block;
      const culprit = error instanceof DataNodeError ? error.node : block.nodes[0];
      if (culprit) failedNodes.set(culprit.address.host, culprit);
      throw error;
    }
    // Of a field that is given twice, the later one counts.
    last = Buffer.concat([block.id.encoded, encode({ 4: content.size })]);
  }

  async function complete(): Promise<void> {
    // An earlier attempt may have lost only its last answer.
    if ((await statusOf(cluster, path))?.id !== fileId) {
      await soon(async () => {
        const answer = await nameNode.call('complete', {
          1: draft,
          2: clientName,
          3: last,
          4: fileId,
        });
        if (answer.number(1) === 0)
          throw new Unreported('no DataNode has reported the last block', true, undefined);
      });
      await nameNode
        .call('rename2', { 1: draft, 2: path, 3: force })
        .catch(async (error: unknown) => {
          if ((await statusOf(cluster, path))?.id !== fileId) throw error;
        });
    }
    clearInterval(renewal);
  }

  async function abort(): Promise<void> {
    clearInterval(renewal);
    await nameNode.call('delete', { 1: draft, 2: false }, AbortSignal.timeout(CLEAN_UP_MS));
  }

  return { putPart, complete, abort };
}

class Unreported extends NetworkError {}

function isUnreported(error: unknown): boolean {
  if (error instanceof RemoteError) return error.exception === 'NotReplicatedYetException';
  return error instanceof Unreported;
}
