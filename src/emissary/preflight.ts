import { isWaitDead } from '../channel/life.ts';
import { FAILED, PASSED, verdictFile } from '../channel/preflight.ts';
import { sharedVolume } from '../osspecific/beneath.ts';
import type { Host } from '../osspecific/host.ts';
import type { Paths } from '../pod/paths.ts';
import type { Inbox } from './inbox.ts';

/** For a `wait` that died before we could see its sign of life. */
const SILENCE_LIMIT_MS = 60_000;

/** Throws if the checks of `wait` fail. False if the step is told to end first. */
export function awaitPreflight(host: Host, inbox: Inbox, paths: Paths, container: string): boolean {
  let heard = '';
  let heardAt = performance.now();
  host.watch(paths.shared);
  return inbox.waitUntil(() => {
    // First, since its verdict may be its last act.
    const isDead = isWaitDead(paths, container, host.signs);
    const verdict = sharedVolume(paths).text(verdictFile(paths));
    if (verdict === PASSED) return true;
    if (verdict.startsWith(FAILED)) throw new Error(verdict.slice(FAILED.length));
    if (verdict !== heard) heardAt = performance.now();
    heard = verdict;
    if (!isDead && performance.now() - heardAt < SILENCE_LIMIT_MS) return false;
    throw new Error('preflight failed: the wait container gave no verdict; see its log');
  }, Infinity);
}
