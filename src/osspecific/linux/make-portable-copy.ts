import { chmodSync, copyFileSync } from 'node:fs';
import { basename, isAbsolute, join } from 'node:path';
import { reasonOf } from '../../base/errors.ts';
import { makeFolder } from '../../base/files.ts';
import { field, itemsOf, textOf } from '../../base/json.ts';
import type { Paths } from '../../pod/paths.ts';
import { portableCopy } from './portable-copy.ts';

/** For `artifact-plugin-init`, which runs in the plugin's image, whatever libc that has. */
export function makePortableCopy(paths: Paths): void {
  const { folder, loader, program } = portableCopy(paths);
  // Otherwise the report looks up the name of each socket's peer.
  Object.assign(process.report, { excludeNetwork: true });
  const report = { value: process.report.getReport(), at: 'the process report' };
  const libraries = itemsOf(field(report, 'sharedObjects')).map(textOf).filter(isAbsolute);
  makeFolder(folder);
  for (const library of libraries) {
    copy(
      library,
      basename(library).startsWith('ld-linux') ? loader : join(folder, basename(library)),
    );
  }
  copy(process.execPath, program);
}

function copy(from: string, to: string): void {
  try {
    copyFileSync(from, to);
    chmodSync(to, 0o755);
  } catch (cause) {
    throw new Error(`failed to write ${to}: ${reasonOf(cause)}`, { cause });
  }
}
