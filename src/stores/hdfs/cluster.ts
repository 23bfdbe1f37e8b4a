// The field numbers here and in the files that use this are those of ClientNamenodeProtocol.proto and hdfs.proto.
import { randomUUID } from 'node:crypto';
import { messageOf } from '../../base/errors.ts';
import { NetworkError } from '../../net/network-error.ts';
import { DEFAULT_STALL_MS } from '../../net/settings.ts';
import type { HdfsLocation } from '../location.ts';
import { settingsOf } from '../settings.ts';
import type { StoreContext } from '../store.ts';
import { retryRequest } from '../transfer/persist.ts';
import type { Transport } from './connection.ts';
import type { DataAccess, DataNode } from './datanode.ts';
import { protectTransfer } from './digest-sasl.ts';
import { NameNode, parseAddress } from './namenode.ts';

const FOLDER = 1;

/** An HDFS cluster, and what it gives a new file. */
export interface Cluster {
  /** For messages. */
  name: string;
  nameNode: NameNode;
  /** The DataNodes that failed, by address. They are used only where no other will do. */
  failedNodes: Map<string, DataNode>;
  access: DataAccess;
  blockSize: number;
  replication: number;
}

export interface FileStatus {
  isFolder: boolean;
  size: number;
  id: number;
  modifiedMs: number;
}

export async function connect(location: HdfsLocation, context: StoreContext): Promise<Cluster> {
  const { at, hdfsUser, dataTransferProtection: protection } = location;
  const { signal } = context;
  const stallMs = settingsOf(context).network.stallMs ?? DEFAULT_STALL_MS;
  const addresses = location.addresses.map((text) => parseAddress(`${at}.addresses`, text));
  const usesKerberos = location.krbKeytabSecret ?? location.krbCCacheSecret;
  if (addresses.length === 0) throw new Error(`${at}.addresses is required`);
  if (!usesKerberos && hdfsUser === '') {
    throw new Error(`${at} needs hdfsUser, krbCCacheSecret or krbKeytabSecret`);
  }
  const loginAt = usesKerberos
    ? await (await import('./kerberos.ts')).kerberosLogin(location, context)
    : () => hdfsUser;
  const nameNode = new NameNode({ addresses, loginAt, stallMs, signal });
  const name = addresses.map(({ host }) => host).join(',');
  const answer = await retryRequest(
    context,
    () => `hdfs://${name}`,
    () => nameNode.call('getServerDefaults', {}),
  );
  const defaults = answer.message(1);
  const encrypts = defaults.number(6) !== 0;
  const protect: DataAccess['protect'] = async (wire, { token }) => {
    if (!encrypts && protection === '') return usesKerberos ? withHint(wire) : wire;
    const key = encrypts ? (await nameNode.call('getDataEncryptionKey', {})).message(1) : undefined;
    return protectTransfer(wire, { key, token }, protection);
  };
  return {
    name,
    nameNode,
    failedNodes: new Map(),
    access: { clientName: `argoexec-${randomUUID()}`, stallMs, signal, protect },
    blockSize: defaults.number(1),
    replication: defaults.number(4),
  };
}

/** A DataNode that expects a handshake hangs up without a word. */
function withHint({ send, receive }: Transport): Transport {
  const explain = (cause: unknown): never => {
    const hint = 'if the cluster has dfs.data.transfer.protection, set dataTransferProtection';
    throw new NetworkError(`${messageOf(cause)} (${hint})`, true, cause);
  };
  return { send, receive: () => receive().catch(explain) };
}

/** Undefined if nothing is there. */
export async function statusOf(
  { nameNode }: Cluster,
  path: string,
): Promise<FileStatus | undefined> {
  const answer = await nameNode.call('getFileInfo', { 1: path });
  if (!answer.has(1)) return undefined;
  const status = answer.message(1);
  return {
    isFolder: status.number(1) === FOLDER,
    size: status.number(3),
    id: status.number(13),
    modifiedMs: status.number(7),
  };
}
