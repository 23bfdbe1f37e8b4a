// What the supervisor of an init-less pod tells the containers that wait for it.
import { makeFolder } from '../base/files.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Paths } from '../pod/paths.ts';

export const READY = 'READY';
/** The reason follows on the next line. */
export const FAILED = 'FAILED';

export function statusFile(paths: Paths): string {
  return `${paths.shared}/status`;
}

export function publishStatus(paths: Paths, status: string): void {
  sharedVolume(paths).publish(statusFile(paths), Buffer.from(`${status}\n`), 0o644);
}

export function publishFailure(paths: Paths, reason: string): void {
  try {
    makeFolder(paths.shared);
    publishStatus(paths, `${FAILED}\n${reason}`);
  } catch {
    // The others take our silence for the same.
  }
}
