import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Paths } from '../pod/paths.ts';

/** A folder for the files that another program or a library needs. Disposal deletes it. */
export function privateFolder(paths: Paths): Disposable & { path: string } {
  let path: string;
  try {
    path = mkdtempSync(join(paths.temporary, 'argoexec-'));
  } catch {
    // Only `init` has no volume at /tmp, which may then be read-only. No step runs beside `init`.
    path = mkdtempSync(join(paths.shared, 'argoexec-'));
  }
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true, force: true }) };
}
