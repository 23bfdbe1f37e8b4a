// S3 servers other than MinIO. Each has the bucket `bucket` once a store has created it.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { scratchFolder } from '../process.ts';
import { put, storePod } from './context.ts';
import { freePort, PASSWORD, s3Artifact, startServer, USER } from './servers.ts';
import { garageProgram, seaweedProgram } from './tools.ts';

/** Garage takes only keys of its own form. */
export const GARAGE_KEYS = { accessKeyId: `GK${'1'.repeat(24)}`, secretAccessKey: '2'.repeat(64) };

/** Its region is `garage`. */
export async function startGarage(t) {
  const program = await garageProgram();
  const folder = scratchFolder(t);
  const config = join(folder, 'garage.toml');
  const rpc = `127.0.0.1:${await freePort()}`;
  const port = await startServer(
    t,
    (number) => {
      const lines = [
        `metadata_dir = "${folder}/meta"`,
        `data_dir = "${folder}/data"`,
        'replication_factor = 1',
        'compression_level = "none"',
        `rpc_bind_addr = "${rpc}"`,
        `rpc_public_addr = "${rpc}"`,
        `rpc_secret = "${'3'.repeat(64)}"`,
        '[s3_api]',
        's3_region = "garage"',
        `api_bind_addr = "127.0.0.1:${number}"`,
      ];
      writeFileSync(config, lines.join('\n'));
      return [program, '-c', config, 'server'];
    },
    { RUST_LOG: 'error' },
  );
  const garage = async (...args) =>
    (await promisify(execFile)(program, ['-c', config, ...args])).stdout;
  const [node] = (await garage('node', 'id', '-q')).split('@');
  await garage('layout', 'assign', '-z', 'here', '-c', '1G', node);
  await garage('layout', 'apply', '--version', '1');
  await garage('key', 'import', '--yes', GARAGE_KEYS.accessKeyId, GARAGE_KEYS.secretAccessKey);
  await garage('key', 'allow', '--create-bucket', GARAGE_KEYS.accessKeyId);
  await put(await open(t, garageArtifact, port), 'first', 'x');
  return port;
}

export function garageArtifact(pod, port, more) {
  return s3Artifact(pod, port, {
    accessKeySecret: pod.secret('garage-user', GARAGE_KEYS.accessKeyId),
    secretKeySecret: pod.secret('garage-password', GARAGE_KEYS.secretAccessKey),
    ...more,
  });
}

export async function startSeaweed(t) {
  const program = await seaweedProgram();
  const folder = scratchFolder(t);
  const flags = [
    `-dir=${folder}`,
    '-ip=127.0.0.1',
    '-ip.bind=127.0.0.1',
    '-master.telemetry=false',
    '-master.peers=none',
    '-master.volumeSizeLimitMB=1024',
    '-volume.max=100',
    '-volume.minFreeSpace=0',
    '-volume.preStopSeconds=0',
    `-filer.localSocket=${folder}/filer`,
    '-s3',
    '-s3.port.iceberg=0',
    `-s3.localSocket=${folder}/s3`,
    `-s3.port.grpc=${await freePort()}`,
  ];
  for (const role of ['master', 'volume', 'filer']) {
    flags.push(`-${role}.port=${await freePort()}`, `-${role}.port.grpc=${await freePort()}`);
  }
  const keys = { HOME: folder, AWS_ACCESS_KEY_ID: USER, AWS_SECRET_ACCESS_KEY: PASSWORD };
  const argvFor = (number) => [program, 'server', ...flags, `-s3.port=${number}`];
  const port = await startServer(t, argvFor, keys);
  await put(await open(t, s3Artifact, port), 'first', 'x');
  return port;
}

function open(t, artifactFor, port) {
  const pod = storePod(t);
  return pod.open(artifactFor(pod, port));
}
