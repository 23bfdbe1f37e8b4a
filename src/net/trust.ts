import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createSecureContext, DEFAULT_CIPHERS, getCACertificates } from 'node:tls';
import type { SecureContext } from 'node:tls';
import { readTextOrEmpty } from '../base/files.ts';
import type { Roots } from './settings.ts';

export interface TlsSettings {
  /** Replaces the system's roots. */
  ca?: string[] | undefined;
  /** Joins the system's roots. */
  extraCa?: string[] | undefined;
  /** Checks no certificate. */
  isInsecure?: boolean | undefined;
  /** The name that the certificate must have, in place of the URL's. */
  serverName?: string | undefined;
  cert?: string | undefined;
  key?: string | undefined;
}

const SYSTEM_FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const SYSTEM_BUNDLE = '/etc/ssl/certs/ca-certificates.crt';
const SSL_OP_LEGACY_SERVER_CONNECT = 0x4;

/**
 * Go trusts any certificate that it was given, be it a root, an intermediate or the leaf. It also
 * takes RSA keys of 1024 bits, and servers that know nothing of secure renegotiation.
 */
export const AS_IN_GO = {
  allowPartialTrustChain: true,
  ciphers: `${DEFAULT_CIPHERS}:@SECLEVEL=1`,
  secureOptions: SSL_OP_LEGACY_SERVER_CONNECT,
};

export function secureContextOf(tls: TlsSettings, roots: Roots): SecureContext {
  const ca = tls.isInsecure ? [] : [...(tls.ca ?? trustedRoots(roots)), ...(tls.extraCa ?? [])];
  return createSecureContext({ ...AS_IN_GO, ca, cert: tls.cert, key: tls.key });
}

/** The roots that a Go program would trust. Windows has no files of them, but a store. */
export function trustedRoots({ file, folders }: Roots): string[] {
  const listed = (folders.length > 0 ? folders : SYSTEM_FOLDERS).flatMap(filesIn);
  const files = new Set([file || SYSTEM_BUNDLE, ...listed]);
  const roots = [...files].flatMap((path) => certificatesIn(readTextOrEmpty(path)));
  if (readTextOrEmpty(SYSTEM_BUNDLE) === '') {
    roots.push(...getCACertificates('system'), ...getCACertificates('bundled'));
  }
  return [...new Set([...roots, ...getCACertificates('extra')])];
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
