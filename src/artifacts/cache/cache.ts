// A cache's entries are archives, FOLDER/OUTPUT-TIME-HASH.tgz. Each is one object, so it appears whole or
// not at all, and steps that write at once need not know of each other.
import { posix } from 'node:path';
import type { Member } from '../../stores/store.ts';
import type { CheckpointStore } from '../checkpoint/folder.ts';
import { digits, removeAll } from '../checkpoint/folder.ts';

const ENTRY = /^([^/]+)-(\d{13})-([\da-f]{64})\.tgz$/;

export interface CacheEntry extends Member {
  savedMs: number;
  hash: string;
}

/** The newest first. Those of other outputs, and of folders further down, are left out. */
export async function listEntries(
  store: CheckpointStore,
  folder: string,
  output: string,
): Promise<CacheEntry[]> {
  const entries: CacheEntry[] = [];
  for await (const member of store.members(folder)) {
    const [, name, time, hash = ''] = ENTRY.exec(member.name) ?? [];
    if (name === output) entries.push({ ...member, savedMs: Number(time), hash });
  }
  return entries.sort((first, second) => (first.name < second.name ? 1 : -1));
}

/** The exact entry of the first folder that has it, or else the newest of the first that has any. */
export function chooseEntry(folders: CacheEntry[][], hash: string): CacheEntry | undefined {
  const entries = folders.flat();
  return entries.find((entry) => entry.hash === hash) ?? entries[0];
}

/** It is the newest among `entries`, whatever the clocks of their nodes said. */
export function newEntryKey(
  folder: string,
  output: string,
  hash: string,
  entries: CacheEntry[],
): string {
  const time = Math.max(Date.now(), (entries[0]?.savedMs ?? 0) + 1);
  return posix.join(folder, `${output}-${digits(time, 13)}-${hash}.tgz`);
}

/** Keeps the newest entry for each of the newest `keep` hashes. */
export function pruneEntries(
  store: CheckpointStore,
  entries: CacheEntry[],
  keep: number,
): Promise<void> {
  const kept = entries
    .filter((entry) => entries.find(({ hash }) => hash === entry.hash) === entry)
    .slice(0, keep);
  return removeAll(
    store,
    entries.filter((entry) => !kept.includes(entry)),
  );
}
