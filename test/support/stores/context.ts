import { execFileSync } from 'node:child_process';
import { createCipheriv, createHash } from 'node:crypto';
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { podPaths } from '../../../src/pod/paths.ts';
import { resolveLocation } from '../../../src/stores/location.ts';
import { openStore } from '../../../src/stores/open-store.ts';
import { scratchFolder } from '../process.ts';

export const MIB = 2 ** 20;
/** S3 then takes an object in parts from 5 MiB on. */
export const EARLY_PARTS = { ARTIFACT_S3_UPLOAD_PART_SIZE_MIB: '5' };
/** Google has no switch, but nothing can listen on port 0. */
export const NO_METADATA = { AWS_EC2_METADATA_DISABLED: 'true', GCE_METADATA_HOST: '127.0.0.1:0' };

/** Something that a file's tests share. `start` gets a stand-in for a test's context. */
export function shared(start) {
  const cleanUps = [];
  let started;
  afterAll(async () => {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  });
  return () => (started ??= start({ onTestFinished: (cleanUp) => cleanUps.push(cleanUp) }));
}

/** What a driver sees of a pod, in a scratch folder. */
export function storePod(t, variables = {}) {
  const paths = podPaths(scratchFolder(t), 'wait');
  for (const folder of [paths.temporary, join(paths.secrets, 'store')]) {
    mkdirSync(folder, { recursive: true });
  }
  const warnings = [];
  const ignore = () => {};
  const warn = (message, fields) => warnings.push({ message, ...fields });
  const stop = new AbortController();
  t.onTestFinished(() => stop.abort());
  const env = { ...NO_METADATA, PATH: process.env.PATH, ...variables };
  const log = { debug: ignore, info: ignore, fatal: ignore, warn };
  const context = { paths, env: (name) => env[name] ?? '', log, signal: stop.signal };
  return {
    context,
    env,
    warnings,
    stop,
    /** Mounts or replaces a secret's key, and gives its selector. */
    secret(key, value) {
      writeFileSync(join(paths.secrets, 'store', key), value);
      return { name: 'store', key };
    },
    open: (artifact) => openStore(locationOf(artifact), context),
  };
}

export function locationOf(artifact, archiveLocation) {
  return resolveLocation(
    { value: artifact, at: 'artifact' },
    { value: archiveLocation, at: 'archiveLocation' },
  );
}

/** The same bytes for the same seed. */
export function noise(size, seed = 1) {
  const cipher = createCipheriv('aes-128-ctr', Buffer.alloc(16, seed), Buffer.alloc(16));
  return cipher.update(Buffer.alloc(size));
}

/** Compares large buffers with a short message. */
export function sumOf(bytes) {
  return `${bytes.length} bytes, ${createHash('sha1').update(bytes).digest('hex')}`;
}

/** Uneven chunks in one buffer that is overwritten, as `write` allows. */
export async function* chunksOf(bytes) {
  const reused = Buffer.alloc(100_003);
  for (let at = 0; at < bytes.length; at += reused.length) {
    yield reused.subarray(0, bytes.copy(reused, 0, at));
  }
}

export function put(store, key, content, options) {
  const bytes = Buffer.from(content);
  return store.write(key, chunksOf(bytes), { size: bytes.length, isExact: true }, options);
}

export async function fetchBytes(store, key) {
  const copy = (chunk) => Buffer.from(chunk);
  return Buffer.concat(await Array.fromAsync(store.read(await store.stat(key)), copy));
}

/** As an input is loaded: with a new start after damage. */
export async function loadBytes(store, key) {
  const copy = (chunk) => Buffer.from(chunk);
  const gather = async (content) => Buffer.concat(await Array.fromAsync(content.read(), copy));
  return store.load(await store.stat(key), gather);
}

export async function fetchText(store, key) {
  return String(await fetchBytes(store, key));
}

export async function downloadBytes(t, store, key, onBytes = () => {}) {
  const path = join(scratchFolder(t), 'file');
  const fd = openSync(path, 'w');
  try {
    await store.download(await store.stat(key), fd, onBytes);
  } finally {
    closeSync(fd);
  }
  return readFileSync(path);
}

export async function keysUnder(store, prefix) {
  return (await Array.fromAsync(store.list(prefix), ({ key }) => key)).sort();
}

/** A self-signed certificate, in the files that MinIO looks for. */
export function certificate(t, names = 'IP:127.0.0.1,DNS:localhost') {
  const folder = scratchFolder(t);
  const [keyFile, certFile] = [join(folder, 'private.key'), join(folder, 'public.crt')];
  const kind = ['-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes'];
  const subject = ['-subj', '/CN=store', '-addext', `subjectAltName=${names}`];
  const files = ['-keyout', keyFile, '-out', certFile];
  execFileSync('openssl', ['req', ...kind, ...subject, ...files], { stdio: 'ignore' });
  const [key, cert] = [keyFile, certFile].map((file) => readFileSync(file, 'utf8'));
  return { folder, certFile, key, cert };
}
