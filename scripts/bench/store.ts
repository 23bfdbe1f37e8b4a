import { readFileSync } from 'node:fs';
import { get, NODE_IP, request } from '../../test/support/cluster/api.ts';
import { labStore } from '../../test/support/cluster/step-pod.ts';
import { urlHost } from '../../test/support/listen.ts';
import { certificate } from '../../test/support/stores/context.ts';
import { startMinio } from '../../test/support/stores/servers.ts';
import type { Lab } from './observe.ts';

export interface BenchStore {
  endpoint: string;
  bucket: string;
  user: string;
  password: string;
  /** Undefined for plain HTTP. */
  certFile: string | undefined;
  /** Set if the endpoint's host is STORE_NAME, which stands for these addresses of the node itself. */
  addresses?: string[] | undefined;
}

export const STORE_NAME = 'store.test';

/** A MinIO of the benchmark's own. It speaks TLS, as every real store does, unless BENCH_PLAIN is set. */
export async function startStore({ space }: Lab, stack: AsyncDisposableStack): Promise<BenchStore> {
  const t = { onTestFinished: (cleanUp: () => Promise<void>) => stack.defer(cleanUp) };
  const tls = process.env.BENCH_PLAIN
    ? undefined
    : certificate(t, `IP:${NODE_IP},DNS:${STORE_NAME}`);
  const {
    LAB_S3_ACCESS_KEY: user,
    LAB_S3_SECRET_KEY: password,
    LAB_S3_BUCKET: bucket,
  } = process.env;
  const env = { MINIO_ROOT_USER: user, MINIO_ROOT_PASSWORD: password };
  const port = await startMinio(t, { tls, env, host: NODE_IP });
  if (tls) {
    const path = `${space.core}/secrets/store`;
    await request('PUT', path, {
      ...(await get(path)),
      stringData: { ca: readFileSync(tls.certFile, 'utf8') },
    });
  }
  return {
    endpoint: `${urlHost(NODE_IP)}:${port}`,
    bucket,
    user,
    password,
    certFile: tls?.certFile,
  };
}

/** An artifact's location there. */
export function locationIn({ endpoint, certFile }: BenchStore, key: string): object {
  const secure = certFile && { insecure: false, caSecret: { name: 'store', key: 'ca' } };
  return labStore(key, { endpoint, ...secure });
}
