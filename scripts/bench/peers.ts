// s5cmd shows what a tool made only for copying reaches. rclone looks after the bucket.
import { execFile } from 'node:child_process';
import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { s5cmdProgram } from '../../test/support/stores/tools.ts';
import { BUILD } from '../build/tools.ts';
import type { BenchStore } from './store.ts';

const COPY = join(BUILD, 'bench-samples', 'copy');

/** Each gives its seconds. s5cmd has its defaults. `bareDown` is only for one file over TLS. */
export async function peersFor(
  store: BenchStore,
  path: string,
  key: string,
): Promise<Record<'up' | 'down' | 'bareDown', () => Promise<number>>> {
  const s5cmd = await s5cmdFor(store);
  const url = `s3://${store.bucket}/${key}`;
  const slash = statSync(path).isDirectory() ? '/' : '';
  const loading = async (work: () => Promise<unknown>): Promise<number> => {
    try {
      const seconds = await timed(work);
      await promisify(execFile)('diff', ['-rq', path, COPY]);
      return seconds;
    } finally {
      rmSync(COPY, { recursive: true, force: true });
    }
  };
  return {
    up: () => timed(() => s5cmd('cp', path + slash, url + slash)),
    down: () => loading(() => s5cmd('cp', slash ? `${url}/*` : url, COPY + slash)),
    async bareDown() {
      const signed = (await s5cmd('presign', url)).trim();
      const words = [signed, String(statSync(path).size), String(store.certFile), COPY];
      const script = join(import.meta.dirname, 'bare-download.js');
      return loading(() =>
        run(store, process.execPath, ['--use-openssl-ca', script, ...words], {}),
      );
    },
  };
}

async function s5cmdFor(store: BenchStore): Promise<(...args: string[]) => Promise<string>> {
  const program = await s5cmdProgram();
  const env = {
    AWS_ACCESS_KEY_ID: store.user,
    AWS_SECRET_ACCESS_KEY: store.password,
    AWS_REGION: 'us-east-1',
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  return (...args) =>
    run(store, program, ['--endpoint-url', urlOf(store), '--log', 'error', ...args], env);
}

export async function createBucket(store: BenchStore): Promise<void> {
  await rclone(store, 'mkdir', remote(store, ''));
}

export async function storeFolder(store: BenchStore, path: string, prefix: string): Promise<void> {
  await rclone(store, 'copy', '--transfers', '16', path, remote(store, prefix));
}

export async function storedBytes(store: BenchStore, prefix: string): Promise<number> {
  return JSON.parse(await rclone(store, 'size', '--json', remote(store, prefix))).bytes;
}

export async function deleteStored(store: BenchStore, prefix: string): Promise<void> {
  await rclone(store, 'delete', remote(store, prefix));
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

function remote({ bucket }: BenchStore, key: string): string {
  return `:s3:${bucket}/${key}`;
}

function urlOf({ endpoint, certFile }: BenchStore): string {
  return `${certFile ? 'https' : 'http'}://${endpoint}`;
}

function rclone(store: BenchStore, ...args: string[]): Promise<string> {
  return run(store, 'rclone', args, {
    RCLONE_CONFIG: '/dev/null',
    RCLONE_S3_PROVIDER: 'Minio',
    RCLONE_S3_ENDPOINT: urlOf(store),
    RCLONE_S3_ACCESS_KEY_ID: store.user,
    RCLONE_S3_SECRET_ACCESS_KEY: store.password,
  });
}

async function run(
  store: BenchStore,
  program: string,
  args: string[],
  own: object,
): Promise<string> {
  const env = { PATH: process.env.PATH, SSL_CERT_FILE: store.certFile, ...own };
  return (await promisify(execFile)(program, args, { env })).stdout;
}
