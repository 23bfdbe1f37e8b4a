// rclone shows what a tool made only for copying reaches, and looks after the lab's bucket.
import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { BUILD } from '../build/tools.ts';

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

/** The seconds that it takes to copy a file or folder to `key`, and back. */
export async function copyBothWays(
  path: string,
  endpoint: string,
  key: string,
): Promise<{ up: number; down: number }> {
  const copy = join(BUILD, 'bench-samples', 'copy');
  const seconds = async (from: string, to: string): Promise<number> => {
    const start = performance.now();
    await rclone(endpoint, 'copyto', ...PARALLEL, ...TRUSTING, from, to);
    return (performance.now() - start) / 1000;
  };
  try {
    return { up: await seconds(path, remote(key)), down: await seconds(remote(key), copy) };
  } finally {
    rmSync(copy, { recursive: true, force: true });
  }
}

export async function storedBytes(prefix: string): Promise<number> {
  return JSON.parse(await rclone(process.env.LAB_S3_ENDPOINT, 'size', '--json', remote(prefix)))
    .bytes;
}

export async function deleteStored(prefix: string): Promise<void> {
  await rclone(process.env.LAB_S3_ENDPOINT, 'delete', remote(prefix));
}

function remote(key: string): string {
  return `:s3:${process.env.LAB_S3_BUCKET}/${key}`;
}

async function rclone(endpoint: string, ...args: string[]): Promise<string> {
  const env = {
    PATH: process.env.PATH,
    RCLONE_CONFIG: '/dev/null',
    RCLONE_S3_PROVIDER: 'Minio',
    RCLONE_S3_ENDPOINT: `http://${endpoint}`,
    RCLONE_S3_ACCESS_KEY_ID: process.env.LAB_S3_ACCESS_KEY,
    RCLONE_S3_SECRET_ACCESS_KEY: process.env.LAB_S3_SECRET_KEY,
  };
  return (await promisify(execFile)('rclone', args, { env })).stdout;
}
