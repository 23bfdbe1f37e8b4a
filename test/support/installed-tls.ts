import { readFileSync } from 'node:fs';
import { inject } from 'vitest';

/** A server's options for the certificate that install.ts made, which is at `inject('install').cert`. */
export function installedTls() {
  const { key, cert } = inject('install');
  return { key: readFileSync(key), cert: readFileSync(cert) };
}
