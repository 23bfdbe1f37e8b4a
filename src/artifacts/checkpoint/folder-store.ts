import { createReadStream, existsSync, readdirSync, rmdirSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { pathDestination } from '../save/to-path.ts';
import type { CheckpointStore } from './folder.ts';

/** A folder of this machine in place of a store, for a run outside a pod. */
export function folderStore(root: string): CheckpointStore {
  const pathOf = (key: string): string => join(root, key);
  return {
    concurrency: 1,
    describe: pathOf,
    async *members(folder) {
      const names = existsSync(pathOf(folder)) ? readdirSync(pathOf(folder)) : [];
      yield* names.map((name) => ({ name, key: `${folder}/${name}`, size: undefined }));
    },
    load: ({ key, size }, use) =>
      use({
        size,
        read: () => createReadStream(pathOf(key)),
        download: () => Promise.reject(new Error('a checkpoint is read in order')),
      }),
    write: (key, bytes, expected) => pathDestination(pathOf(key)).writeFile(bytes, expected),
    async remove(key) {
      rmSync(pathOf(key), { force: true });
      const top = dirname(resolve(root));
      for (let folder = dirname(resolve(pathOf(key))); folder !== top; folder = dirname(folder)) {
        if (readdirSync(folder).length > 0) return;
        rmdirSync(folder);
      }
    },
  };
}
