import { X509Certificate } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import type { Environment } from '../base/environment.ts';
import { readTextOrEmpty } from '../base/files.ts';

const SYSTEM_FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const SYSTEM_BUNDLE = '/etc/ssl/certs/ca-certificates.crt';

/**
 * The roots that a Go program would trust: those in SSL_CERT_FILE and in the folders of
 * SSL_CERT_DIR, each with the system's as its default. Windows has no such files, but a store.
 */
export function trustedRoots(env: Environment): string[] {
  const folders = env('SSL_CERT_DIR') ? env('SSL_CERT_DIR').split(delimiter) : SYSTEM_FOLDERS;
  const files = [env('SSL_CERT_FILE') || SYSTEM_BUNDLE, ...folders.flatMap(filesIn)];
  const roots = [...new Set(files)].flatMap((file) => certificatesIn(readTextOrEmpty(file)));
  if (readTextOrEmpty(SYSTEM_BUNDLE) === '') {
    roots.push(...getCACertificates('system'), ...getCACertificates('bundled'));
  }
  return [...new Set(roots)];
}

let areLent = false;

/** For connections that a library makes by itself, which would trust only Node's own roots. */
export function lendRootsToLibraries(env: Environment): void {
  if (areLent) return;
  areLent = true;
  setDefaultCACertificates([...getCACertificates(), ...trustedRoots(env).filter(isReadable)]);
}

/** One broken certificate would make Node refuse them all. */
function isReadable(pem: string): boolean {
  try {
    return Boolean(new X509Certificate(pem));
  } catch {
    return false;
  }
}

export function certificatesIn(pem: string): string[] {
  return pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

function filesIn(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}
