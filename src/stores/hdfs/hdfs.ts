import { posix } from 'node:path';
import { quote } from '../../base/errors.ts';
import type { Download, Driver, Upload } from '../driver.ts';
import type { HdfsLocation } from '../location.ts';
import type { StoreContext, StoredObject } from '../store.ts';
import type { Cluster } from './cluster.ts';
import { connect, statusOf } from './cluster.ts';
import { readBlock } from './datanode.ts';
import { readBlocks } from './read.ts';
import { beginUpload } from './upload.ts';

/** The most that any Hadoop allows by default. A cluster with a lower limit says so itself. */
const MOST_BLOCKS = 2 ** 20;

/** As under Argo's executor, an artifact is one file, and can't be listed or deleted. */
export async function openHdfs(location: HdfsLocation, context: StoreContext): Promise<Driver> {
  const cluster = await connect(location, context);
  const begin = (key: string): Promise<Upload> => beginUpload(cluster, pathOf(key), location.force);
  return {
    describe: (key) => `hdfs://${cluster.name}${key}`,
    stat: (key) => stat(cluster, key),
    get: (key, start, end) => get(cluster, key, start, end),
    hasRanges: true,
    canReplace: async () => location.force,
    async put(key, content) {
      const upload = await begin(key);
      try {
        if (content.size > 0)
          await upload.putPart(content, { number: 1, offset: 0, isShort: true });
        await upload.complete(content.size);
      } catch (error) {
        await upload.abort().catch(() => {});
        throw error;
      }
    },
    multipart: { partSize: cluster.blockSize, maxParts: MOST_BLOCKS, parallelism: 1, begin },
  };
}

function pathOf(key: string): string {
  if (!key.startsWith('/')) throw new Error(`the path ${quote(key)} must be absolute`);
  return posix.resolve(key);
}

/** HDFS can add to a file but not change it, so a file's number and size are its version. */
async function stat(cluster: Cluster, key: string): Promise<StoredObject | undefined> {
  const status = await statusOf(cluster, pathOf(key));
  if (status?.isFolder) throw new Error('it is a folder, and an hdfs artifact must be one file');
  return (
    status && { key, size: status.size, version: String(status.id), modifiedMs: status.modifiedMs }
  );
}

async function get(
  cluster: Cluster,
  key: string,
  start: number,
  wantedEnd: number | undefined,
): Promise<Download> {
  const length = (wantedEnd ?? Number.MAX_SAFE_INTEGER) - start;
  const request = { 1: pathOf(key), 2: start, 3: length };
  const located = (await cluster.nameNode.call('getBlockLocations', request)).message(1);
  if (located.has(6) || located.has(7)) {
    const reason = located.has(6) ? 'is in an encryption zone' : 'is erasure-coded';
    throw new Error(`it ${reason}, so only WebHDFS can read it: use an http artifact`);
  }
  const size = located.number(1);
  const end = Math.min(start + length, size);
  const blocks = readBlocks(cluster, located.messages(2).map(readBlock), start, end);
  const body = { [Symbol.asyncIterator]: () => blocks, discard: (): void => {} };
  return { body, start, size, version: (await stat(cluster, key))?.version };
}
