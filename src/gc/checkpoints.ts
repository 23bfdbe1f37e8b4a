import { posix } from 'node:path';
import {
  clearFolder,
  lastClaim,
  listFolder,
  recordOf,
  removeAll,
} from '../artifacts/checkpoint/folder.ts';
import { POINTER, workflowFolder } from '../artifacts/checkpoint/locate.ts';
import { isRefusal } from '../stores/store-error.ts';
import type { Store } from '../stores/store.ts';

/** A step's folder, as one listing of its workflow's checkpoints shows it. */
interface Found {
  output: string;
  folder: string;
  /** The node of one attempt that has claimed it. */
  node?: number;
  /** In place of that, for a folder elsewhere, which another workflow may have taken over. */
  pointer?: string;
}

/** Deletes the checkpoints that belong to outputs. It lists those of a workflow once for each folder of outputs. */
export class CheckpointCollector {
  private readonly listings = new Map<Store, Map<string, Promise<Found[]>>>();

  async delete(
    store: Store,
    key: string,
    owner: { workflowUid: string; nodeId: string; name: string },
  ): Promise<void> {
    if (!store.hasFolders || owner.workflowUid === '') return;
    const listings = this.listings.get(store) ?? new Map<string, Promise<Found[]>>();
    this.listings.set(store, listings);
    const root = workflowFolder(key, owner);
    const listing = listings.get(root) ?? find(store, root);
    listings.set(root, listing);
    // The root node has no number, but its workflow's name may end in one.
    const isOwn = (node: number | undefined): boolean =>
      node === 0 || owner.nodeId.endsWith(`-${node}`);
    for (const { output, folder, node, pointer } of await listing) {
      if (output !== owner.name || (pointer === undefined && !isOwn(node))) continue;
      const contents = await listFolder(store, folder);
      if (pointer !== undefined && !isOwn(lastClaim(contents)?.node)) continue;
      await clearFolder(store, contents);
      if (pointer !== undefined) await removeAll(store, [{ key: pointer }]);
    }
  }
}

async function find(store: Store, root: string): Promise<Found[]> {
  const found: Found[] = [];
  try {
    for await (const member of store.members(root)) {
      const [, output = ''] = member.name.split('/');
      const [, elsewhere] = POINTER.exec(member.name) ?? [];
      const record = recordOf({ ...member, name: posix.basename(member.name) });
      if (elsewhere !== undefined) found.push({ output, folder: elsewhere, pointer: member.key });
      else if (record?.kind === 'claim')
        found.push({ output, folder: posix.dirname(member.key), node: record.node });
    }
  } catch (error) {
    // An account that may not list can still delete a file.
    if (!isRefusal(error)) throw error;
  }
  return found;
}
