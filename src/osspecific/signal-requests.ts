import { parseInteger } from '../base/numbers.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder } from '../pod/paths.ts';
import { sharedVolume } from './beneath.ts';

// A request is an empty file, `signal-NUMBER.TIME`. So it needs no space on the disk, and nobody has
// to replace or delete another container's file, which a less privileged user may be unable to do.
const PREFIX = 'signal-';
/** Requests that were taken, but that this user may not delete. */
const taken = new Set<string>();

/** Asks another container's executor to act as if it got `signal`, now or when it starts. */
export function requestSignal(paths: Paths, container: string, signal: number): boolean {
  const name = `${PREFIX}${signal}.${Date.now()}`;
  return sharedVolume(paths).mark(`${containerFolder(paths, container)}/${name}`);
}

export function takeRequestedSignals(paths: Paths, container: string): number[] {
  const folder = containerFolder(paths, container);
  const shared = sharedVolume(paths);
  const signals: number[] = [];
  for (const name of shared.list(folder)) {
    if (!name.startsWith(PREFIX) || taken.has(name)) continue;
    if (!shared.remove(`${folder}/${name}`)) taken.add(name);
    const signal = parseInteger(name.slice(PREFIX.length).split('.')[0] ?? '');
    if (signal > 0) signals.push(signal);
  }
  return signals;
}
