import { TaskGroup } from '../base/task-group.ts';
import { isTransient } from '../net/transient.ts';
import type { Location } from '../stores/location.ts';
import type { Store, StoredObject } from '../stores/store.ts';

const MOST_NAMED = 10;

/** An artifact to delete. */
export interface Garbage {
  location: Location;
  /** Only an artifact that was not packed can be a folder. */
  mayBeFolder: boolean;
  /** Whether an object's mark is that of the step which reported the artifact. */
  isOwn: (owner: string | undefined) => boolean;
}

/** The objects at or under its key that stay. `keys` has the first few. */
export interface Spared {
  count: number;
  keys: string[];
}

/**
 * Deletes what the step stored. In a folder, which other steps and programs may share, those are the
 * objects with its mark. The object at the key itself goes unless it has another step's mark.
 */
export async function deleteFromStore(store: Store, garbage: Garbage): Promise<Spared> {
  const { key } = garbage.location;
  if (/^\/*$/.test(key)) throw new Error('the key names the whole bucket');
  const spared: Spared = { count: 0, keys: [] };
  const spare = (kept: string): void => {
    if (spared.count++ < MOST_NAMED) spared.keys.push(kept);
  };
  const object = store.hasFolders ? await statIfAllowed(store, key) : undefined;
  const isOwnFile = object && !object.key.endsWith('/') && garbage.isOwn(object.owner);
  if (store.hasFolders && garbage.mayBeFolder && !isOwnFile) {
    const deleted = await deleteMembers(store, garbage, spare).catch((error: unknown) => {
      // An account that may not list can still delete a file.
      if (!object || isTransient(error)) throw error;
      return 0;
    });
    if (deleted > 0 || object === undefined || key.endsWith('/')) return spared;
  }
  if (object?.owner === undefined || garbage.isOwn(object.owner))
    await store.remove(object?.key ?? key);
  else spare(key);
  return spared;
}

/** Leaves out what only reading and writing need. Deriving a customer key alone takes 64 MiB. */
export function forDeleting(location: Location): Location {
  if (location.type === 's3') return { ...location, encryptionOptions: undefined };
  return location.type === 'oss' ? { ...location, lifecycleRule: undefined } : location;
}

/** Null if the store won't say, as of an object that has a customer's key. */
async function statIfAllowed(store: Store, key: string): Promise<StoredObject | undefined | null> {
  return store.stat(key).catch((error: unknown) => {
    if (isTransient(error)) throw error;
    return null;
  });
}

/** Gives their count. */
async function deleteMembers(
  store: Store,
  { location, isOwn }: Garbage,
  spare: (key: string) => void,
): Promise<number> {
  const markers: { key: string; isOwn: boolean }[] = [];
  const [emptied, occupied] = [new Set<string>(), new Set<string>()];
  let deleted = 0;
  await using checks = new TaskGroup(store.concurrency);
  for await (const { key } of store.members(location.key)) {
    await checks.start(async () => {
      const isMarked = isOwn((await statIfAllowed(store, key))?.owner);
      if (key.endsWith('/')) return void markers.push({ key, isOwn: isMarked });
      for (const folder of foldersOf(key)) (isMarked ? emptied : occupied).add(folder);
      if (!isMarked) return spare(key);
      await store.remove(key);
      deleted++;
    });
  }
  await checks.finish();
  // Where folders are real, the store made them for our files, and only an empty one can go.
  for (const marker of markers.sort((a, b) => (a.key < b.key ? 1 : -1))) {
    const isOurs = marker.isOwn || (location.type === 'azure' && emptied.has(marker.key));
    const goes = isOurs && !occupied.has(marker.key);
    for (const folder of foldersOf(marker.key)) (goes ? emptied : occupied).add(folder);
    if (goes) await store.remove(marker.key).then(() => deleted++);
    else if (!isOurs) spare(marker.key);
  }
  return deleted;
}

/** Those that a key lies in, each with its slash. */
function foldersOf(key: string): string[] {
  return [...key.matchAll(/\/(?=.)/gs)].map(({ index }) => key.slice(0, index + 1));
}
