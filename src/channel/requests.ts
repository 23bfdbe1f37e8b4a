import { readdirSync, rmSync } from 'node:fs';
import { leaveMark } from '../base/files.ts';
import { parseInteger } from '../base/numbers.ts';
import type { Paths } from '../pod/paths.ts';
import { containerFolder } from '../pod/paths.ts';

// The number is in the name: requests can't overwrite each other, and need no space on the disk.
const PREFIX = 'signal-';

/** Asks another container's executor to act as if it got `signal`, now or when it starts. */
export function requestSignal(paths: Paths, container: string, signal: number): boolean {
  return leaveMark(`${containerFolder(paths, container)}/${PREFIX}${signal}`);
}

export function takeRequestedSignals(paths: Paths, container: string): number[] {
  const folder = containerFolder(paths, container);
  const signals: number[] = [];
  try {
    for (const name of readdirSync(folder)) {
      const signal = name.startsWith(PREFIX) ? parseInteger(name.slice(PREFIX.length)) : 0;
      if (!(signal > 0)) continue;
      rmSync(`${folder}/${name}`, { force: true });
      signals.push(signal);
    }
  } catch {
    // What is left is found at the next look.
  }
  return signals;
}
