import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** All of a user's clones share it. It can be deleted whenever no build runs. */
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'argoexec-ts');

/** A folder that is slow to fill. It is filled again only when a file of `recipe` changes. */
export function cached(label: string, recipe: string[], fill: (folder: string) => void): string {
  const folder = folderOf(label, recipe);
  if (existsSync(folder)) return folder;
  mkdirSync(CACHE, { recursive: true });
  const draft = mkdtempSync(`${folder}.draft-`);
  try {
    fill(draft);
    renameSync(draft, folder);
  } catch (error) {
    // Another build may have been sooner.
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}

export function isCached(label: string, recipe: string[]): boolean {
  return existsSync(folderOf(label, recipe));
}

function folderOf(label: string, recipe: string[]): string {
  const hash = createHash('sha256');
  for (const file of recipe) hash.update(readFileSync(file));
  return join(CACHE, `${label}-${hash.digest('hex').slice(0, 12)}`);
}
