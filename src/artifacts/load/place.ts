import { chmodSync, mkdirSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { quote } from '../../base/errors.ts';
import { makeFolder } from '../../base/files.ts';
import { moveContent, moveTree, removeTree } from '../../tree/move.ts';
import type { Pinned } from '../../tree/pinned.ts';
import { pinEntry, pinFolder, setMode, splitName, statusOf } from '../../tree/pinned.ts';
import type { Selection } from '../../tree/selection.ts';
import { asMeant, describeGlobs, judge, selectsAll } from '../../tree/selection.ts';
import type { ArtifactSpec } from '../spec.ts';

export { removeTree };

export class NothingSelected extends Error {}

/**
 * Has `make` build the input in a scratch folder on the destination's file system, and then moves
 * it there. So a failed load leaves nothing. A folder that is there already keeps its other files.
 * No link below `root` is followed. `prepare` gets the input just before the move.
 */
export async function placeInput(
  {
    path,
    mode,
    recursesMode,
    options,
  }: Pick<ArtifactSpec, 'path' | 'mode' | 'recursesMode'> & { options: Selection },
  destination: string,
  make: (scratch: string) => Promise<Buffer>,
  root = dirname(destination),
  prepare?: (input: ReturnType<typeof pinEntry>) => void,
): Promise<void> {
  makeFolder(root);
  const [above, name] = splitUnder(root, Buffer.from(destination));
  using parent = pinFolder(root, above, true);
  const isFolder = name.length === 0 || statusOf(parent.entry(name))?.isDirectory();
  // A mount point's parent is on another file system.
  using existing = isFolder ? pinFolder(parent.path, name) : undefined;
  {
    using scratch = scratchFolder((existing ?? parent).path);
    const [within, madeName] = splitUnder(scratch.path, await make(scratch.path));
    using holder = pinFolder(scratch.path, within);
    using input = pinEntry(holder.entry(madeName));
    if (input.status.isSymbolicLink()) throw new Error("the archive's only entry is a symlink");
    if (existing && !input.status.isDirectory()) {
      throw new Error('it is a file, and its path is a folder; give it a path inside that folder');
    }
    if (input.status.isDirectory() && !selectsAll(options)) select(input, path, options);
    prepare?.(input);
    if (mode !== undefined && recursesMode && input.status.isDirectory())
      changeModesIn(input, () => mode);
    if (existing) moveContent(input, existing);
    else moveTree(holder.entry(madeName), parent.entry(name));
  }
  // Last, since it may shut us out of the scratch folder.
  if (mode === undefined) return;
  if (existing) chmodSync(existing.path, mode);
  else setMode(parent.entry(name), mode);
}

/** Open to other users as far as the umask allows, since a plugin may have to write there. */
export function scratchFolder(parent: string): Pinned {
  const name = `.argoexec-${Math.random().toString(36).slice(2)}`;
  makeFolder(parent);
  mkdirSync(`${parent}/${name}`);
  const folder = pinFolder(parent, Buffer.from(name));
  return {
    ...folder,
    [Symbol.dispose]() {
      folder[Symbol.dispose]();
      try {
        removeTree(`${parent}/${name}`);
      } catch {
        // A hidden folder that stays is no reason to fail, or to hide why the load failed.
      }
    },
  };
}

function splitUnder(root: string, path: Buffer): [folder: Buffer, own: Buffer] {
  return splitName(path.subarray(Buffer.byteLength(root.replace(/[/\\]$/, '')) + 1));
}

function select(input: Pinned, path: string, typed: Selection): void {
  const hadAny = readdirSync(input.path).length > 0;
  const meant = asMeant(typed, path, (name) => statusOf(input.entry(name)) !== undefined);
  if (prune(input, '', meant) || (!hadAny && typed.include.length === 0)) return;
  throw new NothingSelected(
    `nothing in it is selected by ${quote(describeGlobs(typed).join(', '))}`,
  );
}

/** For what had to be fetched whole, such as an archive. Says whether anything is left. */
function prune(folder: Pinned, name: string, selection: Selection): boolean {
  const kept = readdirSync(folder.path, 'buffer').filter((child) => {
    const verdict = judge(selection, `${name}/${child}`);
    using entry = pinEntry(folder.entry(child));
    const isEntered = verdict !== 'no' && entry.status.isDirectory();
    if ((isEntered && prune(entry, `${name}/${child}`, selection)) || verdict === 'yes')
      return true;
    removeTree(folder.entry(child));
    return false;
  });
  return kept.length > 0;
}

/** Each entry after what is in it, since its mode may shut us out. Links are passed over. */
export function changeModesIn(
  folder: Pinned,
  modeOf: (name: string, mode: number) => number,
  within = '',
): void {
  for (const name of readdirSync(folder.path, 'buffer')) {
    using entry = pinEntry(folder.entry(name));
    if (entry.status.isDirectory()) changeModesIn(entry, modeOf, `${within}/${name}`);
    if (entry.status.isSymbolicLink()) continue;
    const mode = modeOf(`${within}/${name}`, entry.status.mode & 0o777);
    if (mode !== (entry.status.mode & 0o7777)) chmodSync(entry.path, mode);
  }
}
