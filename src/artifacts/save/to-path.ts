import { renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unpack } from '../../archive/unpack.ts';
import { writeBytes } from '../../tree/blocks.ts';
import { removeTree } from '../../tree/move.ts';
import { scratchFolder } from '../load/place.ts';
import type { Destination } from './destination.ts';

/** Another user, such as a plugin's, may have to read it. */
const READABLE = { files: 0o444, folders: 0o555 };

/** A path of this machine. Whatever is there is replaced, once the new content is whole. */
export function pathDestination(path: string): Destination {
  async function replace(make: (scratch: string) => Promise<string>): Promise<void> {
    using scratch = scratchFolder(dirname(path));
    const made = await make(scratch.path);
    removeTree(path);
    renameSync(made, path);
  }
  return {
    description: path,
    writeFile: (bytes) =>
      replace(async (scratch) => {
        await writeBytes(join(scratch, 'file'), bytes);
        return join(scratch, 'file');
      }),
    writeFolder: (items) =>
      replace(async (scratch) => {
        await unpack(items, join(scratch, 'folder'), READABLE, new AbortController().signal);
        return join(scratch, 'folder');
      }),
  };
}
