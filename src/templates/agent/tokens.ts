// Each plugin's container sees its own token, and no other, as /var/run/argo/token.
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { reasonOf } from '../../base/errors.ts';
import { publishFile } from '../../base/files.ts';
import type { Paths } from '../../pod/paths.ts';

export function writeToken(paths: Paths, plugin: string): void {
  mkdirSync(`${paths.shared}/${plugin}`, { recursive: true, mode: 0o770 });
  publishFile(tokenFile(paths, plugin), Buffer.from(randomBytes(16).toString('hex')), 0o440);
}

export function readToken(paths: Paths, plugin: string): string {
  try {
    return readFileSync(tokenFile(paths, plugin), 'utf8');
  } catch (error) {
    throw new Error(`failed to read ${tokenFile(paths, plugin)}: ${reasonOf(error)}`, {
      cause: error,
    });
  }
}

function tokenFile(paths: Paths, plugin: string): string {
  return `${paths.shared}/${plugin}/token`;
}
