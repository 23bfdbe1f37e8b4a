import { existsSync, statSync } from 'node:fs';
import { quote } from '../../base/errors.ts';
import type { Files } from '../../osspecific/host.ts';
import { isAtOrUnder } from '../../pod/paths.ts';
import type { Selection } from '../../tree/selection.ts';
import { selecting } from '../../tree/selection.ts';
import { Walk } from '../../tree/walk.ts';
import { realPath } from '../checkpoint/area.ts';

/** The files that name a cache's entry, sorted. Those in the cache itself don't count. Throws if a glob matches none. */
export function findKeyFiles(files: Files, globs: string[], cachePath: string): string[] {
  const found = new Set<string>();
  for (const glob of globs) {
    const matches = matchesOf(files, glob, realPath(cachePath));
    if (matches.length === 0) throw new Error(`cache-files: ${quote(glob)} matches no file`);
    for (const path of matches) found.add(path);
  }
  const paths: string[] = [];
  found.forEach((path) => {
    paths.push(path);
  });
  return paths.sort((first, second) => (first < second ? -1 : 1));
}

function matchesOf(files: Files, glob: string, cache: string): string[] {
  const parts = glob.split('/');
  const wild = parts.findIndex(
    (part) => part.includes('*') || part.includes('?') || part.includes('['),
  );
  const fixed = wild < 0 ? glob : parts.slice(0, wild).join('/');
  const root = fixed !== '' ? fixed : glob.startsWith('/') ? '/' : '.';
  if (!existsSync(root)) return [];
  if (!statSync(root).isDirectory()) return wild < 0 && isFile(root) ? [root] : [];
  const top = realPath(root);
  const selection: Selection = {
    include: wild < 0 ? [] : [parts.slice(wild).join('/')],
    exclude:
      cache !== top && isAtOrUnder(cache, top)
        ? [cache.slice(top.length + (top === '/' ? 0 : 1))]
        : [],
  };
  const matches: string[] = [];
  const walk = new Walk(selecting(files, root, selection), root);
  for (let visit = walk.next(); visit !== undefined; visit = walk.next()) {
    // The names in a ConfigMap's own folders differ from pod to pod.
    const isHidden = `/${visit.name.toString()}`.includes('/..');
    if (!isHidden && visit.kind !== 'folder' && isFile(visit.path.toString()))
      matches.push(visit.path.toString());
  }
  return matches;
}

/** A link counts as the file that it leads to. */
function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}
