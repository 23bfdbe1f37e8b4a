import { FAILED, PASSED, verdictFile } from '../channel/preflight.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Host } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import type { Inbox } from './inbox.ts';

/** Throws if the checks of `wait` fail. False if the step is told to end first. */
export function awaitPreflight(host: Host, inbox: Inbox, paths: Paths): boolean {
  host.watch(paths.shared);
  return inbox.waitUntil(() => {
    // First, since its verdict may be its last act.
    const isGone = inbox.heartbeat.isGone();
    const verdict = sharedVolume(paths).text(verdictFile(paths));
    if (verdict === PASSED) return true;
    if (verdict.startsWith(FAILED)) throw new Error(verdict.slice(FAILED.length));
    if (!isGone) return false;
    throw new Error('preflight failed: the wait container gave no verdict; see its log');
  }, Infinity);
}
