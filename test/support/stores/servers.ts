import { createHash, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { request as plainRequest } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import ossSigner from 'ali-oss/lib/common/signUtils.js';
import { openAzureSession } from '../../../src/stores/azure/session.ts';
import { startHasher } from '../../../src/stores/checksum.ts';
import { sign } from '../../../src/stores/s3/signer.ts';
import { textContent } from '../../../src/stores/wire.ts';
import { urlHost } from '../listen.ts';
import { eventually, scratchFolder, start } from '../process.ts';
import { locationOf, storePod } from './context.ts';
import { serve } from './proxy.ts';
import { azuriteProgram, gcsEmulatorFolder, minioProgram } from './tools.ts';

export const USER = 'store-user';
export const PASSWORD = 'store-password';
export const AZURE_KEY = btoa(PASSWORD);

/** From below the kernel's own range, where a connection could take it before its server has started. */
export async function freePort() {
  const port = randomInt(11_000, 32_000);
  const server = createServer().listen(port, '127.0.0.1');
  if (!(await once(server, 'listening').catch(() => false))) return freePort();
  await once(server.close(), 'close');
  return port;
}

/** Starts the program that `argvFor(port)` names, and waits until it listens and has printed `banner`. */
export async function startServer(t, argvFor, env, host = '127.0.0.1', banner = '') {
  const port = await freePort();
  const server = start(t, argvFor(String(port)), { env, cwd: scratchFolder(t) });
  const isListening = () => {
    if (!server.isRunning()) throw new Error(`a server ended: ${server.output()}`);
    if (!server.output().includes(banner)) return false;
    const socket = connect(port, host);
    return once(socket, 'connect').then(
      () => socket.destroy(),
      () => false,
    );
  };
  await eventually('a server to listen', isListening, { everyMs: 100, limitMs: 110_000 });
  return port;
}

/** `tls` is a `certificate`. */
export async function startMinio(t, { tls, env, host = '127.0.0.1' } = {}) {
  const program = await minioProgram();
  const folder = scratchFolder(t);
  const certificates = ['--certs-dir', tls?.folder ?? join(folder, 'none')];
  return startServer(
    t,
    (port) => [
      program,
      'server',
      join(folder, 'data'),
      '--address',
      `${urlHost(host)}:${port}`,
      ...certificates,
    ],
    {
      HOME: folder,
      MINIO_ROOT_USER: USER,
      MINIO_ROOT_PASSWORD: PASSWORD,
      MINIO_UPDATE: 'off',
      MINIO_BROWSER: 'off',
      MINIO_CALLHOME_ENABLE: 'off',
      ...env,
    },
    host,
    // Before that it listens once for a moment, to see whether the port is free.
    'API: ',
  );
}

export function s3Artifact(pod, port, more) {
  const s3 = {
    endpoint: `127.0.0.1:${port}`,
    insecure: true,
    bucket: 'bucket',
    key: 'key',
    accessKeySecret: pod.secret('user', USER),
    secretKeySecret: pod.secret('password', `${PASSWORD}\n`),
    createBucketIfNotPresent: {},
  };
  return { s3: { ...s3, ...more } };
}

/** A request to MinIO as its root user. `target` is sent as it is. */
export async function askMinio(port, method, target, { headers, body } = {}) {
  const [path] = target.split('?');
  const query = Object.fromEntries(new URLSearchParams(target.slice(path.length)));
  const unsigned = { ...headers, 'x-amz-content-sha256': 'UNSIGNED-PAYLOAD' };
  const credentials = { accessKeyId: USER, secretAccessKey: PASSWORD };
  const signed = await sign(
    { method, url: new URL(`http://127.0.0.1:${port}`), path, query, headers: unsigned },
    { service: 's3', region: 'us-east-1', credentials },
  );
  const options = { host: '127.0.0.1', port, method, path: target, headers: signed };
  const [answer] = await once(plainRequest(options).end(body), 'response');
  return { status: answer.statusCode, headers: answer.headers, body: await buffer(answer) };
}

/** OSS has no emulator. This checks signatures with Alibaba's code, and lets MinIO do the rest. */
export async function startOss(t, minio, { token } = {}) {
  const subresources = ['uploads', 'uploadId', 'partNumber', 'continuation-token', 'lifecycle'];
  const front = { rules: [] };
  const crcs = new Map();
  const crcOf = async (path, tag) => {
    if (crcs.has(tag)) return crcs.get(tag);
    const whole = await askMinio(minio, 'GET', path);
    const hasher = await startHasher({ algorithm: 'crc64ecma' });
    hasher.update(whole.body);
    return crcs.set(whole.headers.etag, String(hasher.digest().readBigUInt64BE())).get(tag) ?? '';
  };
  const { port } = await serve(t, async (request, response) => {
    const { method, url, headers } = request;
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const [path] = url.split('?');
    const query = [...new URLSearchParams(url.slice(path.length))];
    const parameters = Object.fromEntries(query.filter(([name]) => subresources.includes(name)));
    const resource = decodeURIComponent(path);
    const text = ossSigner.buildCanonicalString(
      method,
      resource,
      { headers, parameters },
      headers.date,
    );
    const isSigned = headers.authorization === ossSigner.authorization(USER, PASSWORD, text);
    if (!isSigned || headers['x-oss-security-token'] !== token) {
      return response.writeHead(403).end('<Error><Code>SignatureDoesNotMatch</Code></Error>');
    }
    if ('lifecycle' in parameters) return response.end(void front.rules.push(String(body)));
    const kept = Object.entries(headers).filter(([name]) =>
      /^(range|content-type|content-md5|x-oss-copy|x-oss-meta)/.test(name),
    );
    const onward = Object.fromEntries(
      kept.map(([name, value]) => [
        name.replace('x-oss', 'x-amz'),
        name.endsWith('if-match') ? value.toLowerCase() : value,
      ]),
    );
    const answer = await askMinio(minio, method, url, { headers: onward, body });
    const isOfObject = answer.headers.etag && ['GET', 'HEAD'].includes(method);
    // OSS's tags are in capitals, and its checksum is a CRC-64.
    const own = isOfObject && {
      etag: answer.headers.etag.toUpperCase(),
      'x-oss-meta-argoexec': answer.headers['x-amz-meta-argoexec'] ?? '',
      'x-oss-hash-crc64ecma': await crcOf(path, answer.headers.etag),
    };
    response
      .writeHead(answer.status, { ...answer.headers, server: 'AliyunOSS', ...own })
      .end(answer.body);
  });
  return Object.assign(front, { port });
}

export function ossArtifact(pod, port, more) {
  const { endpoint, key, accessKeySecret, secretKeySecret } = s3Artifact(pod, port).s3;
  const oss = { endpoint, key, accessKeySecret, secretKeySecret, bucket: 'oss' };
  return { oss: { ...oss, createBucketIfNotPresent: true, ...more } };
}

/** It has the account `account` with the container `box`. With `tls` it also takes tokens. */
export async function startAzurite(t, tls) {
  const program = await azuriteProgram();
  const secure = tls
    ? ['--oauth', 'basic', '--cert', tls.certFile, '--key', `${tls.folder}/private.key`]
    : [];
  const flags = ['--inMemoryPersistence', '--silent', '--disableTelemetry', ...secure];
  const port = await startServer(
    t,
    (number) => [
      process.execPath,
      program,
      '--blobHost',
      '127.0.0.1',
      '--blobPort',
      number,
      ...flags,
    ],
    { AZURITE_ACCOUNTS: `account:${AZURE_KEY}` },
  );
  const pod = storePod(t, { SSL_CERT_FILE: tls?.certFile });
  const location = locationOf(azureArtifact(pod, port));
  const url = new URL(`${tls ? 'https' : 'http'}://127.0.0.1:${port}/account/box`);
  const { call } = openAzureSession(location, url, pod.context);
  const query = { restype: 'container' };
  await (await call({ method: 'PUT', key: '', query, content: textContent('') })).text();
  return port;
}

export function azureArtifact(pod, port, more) {
  const azure = {
    endpoint: `http://127.0.0.1:${port}/account`,
    container: 'box',
    blob: 'key',
    accountKeySecret: pod.secret('account', AZURE_KEY),
  };
  return { azure: { ...azure, ...more } };
}

/** It has the bucket `bucket`. FAKE_GCS_SERVER_BIN chooses that emulator instead. */
export async function startGcs(t) {
  const fake = process.env.FAKE_GCS_SERVER_BIN;
  const argvFor = (port) =>
    fake
      ? [fake, '-scheme', 'http', '-backend', 'memory', '-host', '127.0.0.1', '-port', port]
      : [
          'python3',
          '-m',
          'gcp_storage_emulator',
          'start',
          '--in-memory',
          '--host',
          '127.0.0.1',
          '--port',
          port,
        ];
  const port = await startServer(t, argvFor, { PYTHONPATH: await gcsEmulatorFolder() });
  await fetch(`http://127.0.0.1:${port}/storage/v1/b?project=test`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: '{"name":"bucket"}',
  });
  return port;
}

export function gcsArtifact(pod, port, more) {
  pod.env.STORAGE_EMULATOR_HOST = `127.0.0.1:${port}`;
  return { gcs: { bucket: 'bucket', key: 'key', ...more } };
}

const sha1 = (bytes) => createHash('sha1').update(bytes).digest('hex');

export function artifactoryArtifact(pod, port) {
  const login = {
    usernameSecret: pod.secret('user', USER),
    passwordSecret: pod.secret('password', PASSWORD),
  };
  return { artifactory: { url: `http://127.0.0.1:${port}/artifactory/key`, ...login } };
}

/** A file server with PUT, ranges and entity tags, and with Artifactory's checksums under that name. */
export async function startFileServer(t) {
  const files = new Map();
  const { port } = await serve(t, async (request, response) => {
    if (request.method === 'PUT') {
      const bytes = await buffer(request).catch(() => undefined);
      const claimed = request.headers['x-checksum-sha1'];
      if (bytes && claimed && claimed !== sha1(bytes)) return response.writeHead(409).end();
      if (bytes) files.set(request.url, bytes);
      return response.writeHead(201).end();
    }
    const bytes = files.get(request.url);
    if (!bytes) return response.writeHead(404).end();
    const from = Number(/\d+/.exec(request.headers.range ?? '0'));
    response.writeHead(from > 0 ? 206 : 200, {
      etag: `"${createHash('md5').update(bytes).digest('hex')}"`,
      'content-length': bytes.length - from,
      ...(request.url.startsWith('/artifactory/') && { 'x-checksum-sha1': sha1(bytes) }),
      ...(from > 0 && { 'content-range': `bytes ${from}-${bytes.length - 1}/${bytes.length}` }),
    });
    response.end(bytes.subarray(from));
  });
  return port;
}
