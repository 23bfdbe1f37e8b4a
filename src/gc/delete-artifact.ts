import type { Json } from '../base/json.ts';
import { field, isPresent } from '../base/json.ts';
import { TaskGroup } from '../base/task-group.ts';
import { memberKey } from '../stores/keys.ts';
import type { Location } from '../stores/location.ts';
import { isTransient } from '../net/transient.ts';
import type { Store } from '../stores/store.ts';

/** Deletes the artifact's object, or else the folder that it is. Nothing beside it is touched. */
export async function deleteFromStore(store: Store, key: string, artifact: Json): Promise<void> {
  if (/^\/*$/.test(key)) throw new Error('the key names the whole bucket');
  // Only an artifact that was not packed can be a folder.
  const mayBeFolder = store.hasFolders && isPresent(field(field(artifact, 'archive'), 'none'));
  if (store.hasFolders && key.endsWith('/')) await deleteFolder(store, key);
  else if (!mayBeFolder || (await isObjectThere(store, key))) await store.remove(key);
  else await deleteFolder(store, key);
}

/** Leaves out what only reading and writing need. Deriving a customer key alone takes 64 MiB. */
export function forDeleting(location: Location): Location {
  if (location.type === 's3') return { ...location, encryptionOptions: undefined };
  return location.type === 'oss' ? { ...location, lifecycleRule: undefined } : location;
}

async function isObjectThere(store: Store, key: string): Promise<boolean> {
  try {
    return (await store.stat(key)) !== undefined;
  } catch (error) {
    if (isTransient(error)) throw error;
    // A listing shows an object that is encrypted, or that we may not read.
    for await (const object of store.list(key)) if (object.key === key) return true;
    return false;
  }
}

async function deleteFolder(store: Store, folder: string): Promise<void> {
  const markers = new Set([memberKey(folder, '')]);
  await using removals = new TaskGroup(store.concurrency);
  for await (const { key } of store.members(folder)) {
    if (key.endsWith('/')) markers.add(key);
    else await removals.start(() => store.remove(key));
  }
  await removals.finish();
  // Where folders are real, only an empty one can go.
  for (const marker of [...markers].sort().reverse()) await store.remove(marker);
}
