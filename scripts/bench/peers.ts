// rclone and s5cmd show what tools made only for copying reach. rclone also looks after the bucket.
import { execFile } from 'node:child_process';
import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { s5cmdProgram } from '../../test/support/stores/tools.ts';
import { BUILD } from '../build/tools.ts';
import type { BenchStore } from './store.ts';

export type Peer = (
  store: BenchStore,
  path: string,
  key: string,
) => Promise<{ up: number; down: number }>;

const COPY = join(BUILD, 'bench-samples', 'copy');
const PARALLEL = [
  '--transfers=32',
  '--s3-upload-concurrency=8',
  '--multi-thread-streams=8',
  '--multi-thread-cutoff=32M',
];
const TRUSTING = [
  '--no-check-dest',
  '--ignore-checksum',
  '--s3-disable-checksum',
  '--s3-no-head',
  '--s3-no-check-bucket',
  '--use-server-modtime',
];

/** With its checksums off. */
export const byRclone: Peer = (store, path, key) => {
  const copy = (from: string, to: string) => () =>
    rclone(store, 'copyto', ...PARALLEL, ...TRUSTING, from, to);
  return timeBothWays(copy(path, remote(store, key)), copy(remote(store, key), COPY));
};

/** With its defaults. */
export const byS5cmd: Peer = async (store, path, key) => {
  const s5cmd = await s5cmdFor(store);
  const copy = (from: string, to: string) => () => s5cmd('cp', from, to);
  const url = `s3://${store.bucket}/${key}`;
  return statSync(path).isDirectory()
    ? timeBothWays(copy(`${path}/`, `${url}/`), copy(`${url}/*`, `${COPY}/`))
    : timeBothWays(copy(path, url), copy(url, COPY));
};

/** Only the way down is Node's, and only for one file over TLS. */
export const byBareNode: Peer = async (store, path, key) => {
  const s5cmd = await s5cmdFor(store);
  const url = `s3://${store.bucket}/${key}`;
  const signed = (await s5cmd('presign', url)).trim();
  const words = [signed, String(statSync(path).size), String(store.certFile), COPY];
  const script = join(import.meta.dirname, 'bare-download.js');
  return timeBothWays(
    () => s5cmd('cp', path, url),
    () => run(store, process.execPath, ['--use-openssl-ca', script, ...words], {}),
    path,
  );
};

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

export async function storedBytes(store: BenchStore, prefix: string): Promise<number> {
  return JSON.parse(await rclone(store, 'size', '--json', remote(store, prefix))).bytes;
}

export async function deleteStored(store: BenchStore, prefix: string): Promise<void> {
  await rclone(store, 'delete', remote(store, prefix));
}

async function timeBothWays(
  up: () => Promise<unknown>,
  down: () => Promise<unknown>,
  original?: string,
): ReturnType<Peer> {
  const seconds = async (work: () => Promise<unknown>): Promise<number> => {
    const start = performance.now();
    await work();
    return (performance.now() - start) / 1000;
  };
  try {
    const times = { up: await seconds(up), down: await seconds(down) };
    if (original) await promisify(execFile)('cmp', [original, COPY]);
    return times;
  } finally {
    rmSync(COPY, { recursive: true, force: true });
  }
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
