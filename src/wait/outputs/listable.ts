import { join } from 'node:path';
import type { CheckpointStore } from '../../artifacts/checkpoint/folder.ts';
import { openStore } from '../../stores/open-store.ts';
import type { StoreContext } from '../../stores/store.ts';
import type { Step } from '../step.ts';
import type { Place } from './plans.ts';

/** The store that holds an output's checkpoints or caches. Outside a pod it may be a folder of that name. */
export async function openListable(
  { repository }: Step,
  place: Place,
  kind: 'checkpoints' | 'caches',
  context: StoreContext,
): Promise<CheckpointStore> {
  if (place.kind === 'nowhere') throw place.fault;
  if (place.kind === 'local') {
    const { folderStore } = await import('../../artifacts/checkpoint/folder-store.ts');
    return folderStore(join(repository?.folder ?? '', kind));
  }
  const { location } = place;
  const isStore = !['plugin', 'git', 'raw'].includes(location.type);
  const store = isStore ? await openStore(location, context) : undefined;
  if (store?.hasFolders) return store;
  throw new Error(`it needs a store that can list and delete, which ${location.type} can't`);
}
